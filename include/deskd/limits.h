/* Limits, as rows of one table. Storing, parsing, showing and checking them all walk that table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <deskd/figure.h>
#include <deskd/text.h>

#define UNLIMITED INT64_MAX
/* A ceiling that the operator has left to the workspace's tier. */
#define FROM_TIER INT64_C(-1)
/* The largest integer that every JSON reader keeps exact. */
#define LIMIT_VALUE_MAX ((INT64_C(1) << 53) - 1)

/* In the order in which they are checked. */
typedef enum LimitId {
    LIMIT_DEFAULT_TTL,
    LIMIT_MAX_TTL,
    LIMIT_MAX_STATE_TTL,
    LIMIT_PAUSE_TTL,
    LIMIT_RECORDING_TTL,
    LIMIT_TTL_OVER_MAX,
    LIMIT_SPEND_CAP_MICROS,
    LIMIT_SPEND_PERIOD,
    LIMIT_MAX_VCPUS,
    LIMIT_MAX_NETWORK, /* a Reach */
    LIMIT_MAX_RUN_PARALLELISM,
    LIMIT_MAX_RUN_EPISODES,
    LIMIT_MAX_PARALLEL_RUNS,
    LIMIT_MAX_LIVE_COMPUTERS,
    LIMIT_MAX_STATES,
    LIMIT_MAX_PAUSED,
    LIMIT_MAX_READY,
    LIMIT_VCPU_SECONDS_PER_DAY,
    LIMIT_VCPU_SECONDS_PER_MONTH,
    LIMIT_STARTS_PER_DAY,
    LIMIT_DAY_WINDOW,
    LIMIT_STORAGE_BYTES,
    LIMIT_DESKTOP_DISK_BYTES,
    LIMIT_EGRESS_BYTES_PER_MONTH,
    LIMIT_NETWORK_BYTES_PER_MONTH,
    LIMIT_REQUESTS_PER_MINUTE,
    LIMIT_COUNT,
} LimitId;

typedef enum TtlOverMax {
    TTL_OVER_MAX_CAP,
    TTL_OVER_MAX_REFUSE,
} TtlOverMax;

typedef enum Period {
    PERIOD_MONTH,
    PERIOD_DAY,
    PERIOD_COUNT,
} Period;

extern const char *const period_names[];

typedef enum DayWindow {
    DAY_WINDOW_UTC,
    DAY_WINDOW_FIRST_USE,
} DayWindow;

typedef enum LimitRule {
    RULE_SETTING, /* admission does not look at it */
    RULE_SIZE,    /* bounds one request */
    RULE_SUM,     /* bounds what is used plus what is asked for */
    RULE_REACHED, /* what a request will take is not known: it passes while anything is left */
} LimitRule;

typedef struct LimitRow {
    const char *name;
    int64_t initial;
    int64_t min;
    const char *const *words; /* if set, the value is an index into this list, which ends with NULL */
    LimitRule rule;
    const char *noun;  /* what it counts, for messages */
    const char *title; /* what messages call it, if not "limit on" that noun */
    bool on_keys;      /* a key can have one of its own */
    Measure measure;
    const char *singular; /* of `noun`, where 1 is a likely value */
} LimitRow;

extern const LimitRow limit_rows[LIMIT_COUNT];

/* As ceilings or on a key, UNLIMITED also stands for a word that is not set. */
typedef struct Limits {
    int64_t value[LIMIT_COUNT];
} Limits;

Limits limits_initial(void);
Limits limits_all(int64_t value);
bool limit_find(const char *name, LimitId *id);
/* Whether use is counted against it. */
bool limit_is_metered(LimitId id);
/* Whether a higher value allows more. Other words are alternatives. */
bool limit_is_ordered(LimitId id);

/* Messages never show a limit's name or its bare number, but these. */
Figure limit_title(LimitId id);                 /* spend cap, limit on live desktops */
Figure limit_figure(LimitId id, int64_t value); /* $50.00, 4 h, 10 */
Figure limit_amount(LimitId id, int64_t value); /* 10 live desktops, 8 GiB of storage */

/* The period of their spend cap. A ceiling that names none is for a month. */
Period limits_spend_period(const Limits *limits);
/* Their spend cap if it is for that period, and otherwise UNLIMITED. */
int64_t limits_spend_cap(const Limits *limits, Period period);

/* What holds: the lower of each ordered pair, and of the others the ceiling's word if it has one. Each spend cap keeps
 * its own period, so that an owner cannot turn a month's ceiling into a day's; the one with less left of it is the one
 * that holds, or if both are used up, the one that takes longer to renew. */
Limits limits_in_force(const Limits *own, const Limits *ceilings, const int64_t spent_micros[PERIOD_COUNT]);

#define DEFAULT_TIER "trusted"
#define INTERNAL_TIER "internal"

enum {
    TIERS_MAX = 32
};

typedef struct Tier {
    char name[NAME_SIZE];
    Limits ceilings;
} Tier;

typedef struct Tiers {
    Tier items[TIERS_MAX];
    size_t count;
} Tiers;

Tiers tiers_initial(void);
/* NULL if there is none of that name. */
const Tier *tier_find(const Tiers *tiers, const char *name);
/* Whether its workspaces are the operator's own people: it is the default or the internal one. */
bool tier_is_trusted(const char *name);
/* A tier's ceilings under the operator's overrides. A tier that has left the config counts as "public", the lowest. */
Limits tier_ceilings(const Tiers *tiers, const char *name, const Limits *overrides);
