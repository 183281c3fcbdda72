/* Measured cost: prices, ledger rows and spend, in exact integers. */
#pragma once

#include <stddef.h>

#include <deskd/records.h>

/* These keep a year of the largest desktops within 64 bits. */
#define PRICE_NANOS_MAX INT64_C(1000000000)
#define PRICE_MICROS_MAX INT64_C(10000000000)

Prices prices_initial(void);

/* The version in force at `at_ms`, among `count` >= 1 in order. */
const Prices *prices_at(const Prices *versions, size_t count, int64_t at_ms);

int64_t prices_standard_hour_micros(const Prices *prices);

/* Sets the three desktop rates so that an hour of a standard desktop costs exactly `hour_micros`. */
void prices_set_standard_hour(Prices *prices, int64_t hour_micros);

/* What `ms` of that kind cost, rounded half up. */
int64_t cost_micros(const Prices *prices, Kind kind, const Shape *shape, int64_t ms);

/* `amount` x `part` / `whole`, rounded half up; 0 of a `whole` of 0. None of them is negative. */
int64_t share_of(int64_t amount, int64_t part, int64_t whole);

/* The next UTC minute after `at_ms`. No ledger row reaches past one. */
int64_t minute_end_ms(int64_t at_ms);
/* A row that charges `record` at the rate of `kind`, without its times and its price. */
LedgerRow ledger_row_for(const LeaseRecord *record, Kind kind);
/* Sets its price version and amount from its length. */
void ledger_row_price(LedgerRow *row, const Prices *prices);

int64_t period_start_ms(Period period, int64_t at_ms);
int64_t period_end_ms(Period period, int64_t at_ms);

/* Running totals for the newest UTC day and month that have any cost. */
typedef struct Spend {
    int64_t period_start_ms[PERIOD_COUNT];
    int64_t micros[PERIOD_COUNT];
} Spend;

void spend_add(Spend *spend, int64_t at_ms, int64_t micros);
int64_t spend_micros(const Spend *spend, Period period, int64_t now_ms);

/* How long `micros` lasts at `hour_micros` an hour: at least 1 ms, at most a day. */
int64_t spend_lasts_ms(int64_t micros, int64_t hour_micros);

/* A part of what a workspace spends from now on. */
typedef struct Outlay {
    int64_t hour_micros; /* negative for a discount */
    int64_t until_ms;
} Outlay;

/* When the spend cap of `limits` will be reached if nothing changes, or NEVER_MS. Sorts `outlays`. */
int64_t spend_reaches_cap_at_ms(const Limits *limits, const Spend *spend, Outlay *outlays, size_t count,
                                int64_t now_ms);
