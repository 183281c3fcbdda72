/* A workspace's limits, as rows of one table. Storing, parsing, showing and checking them all walk that table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNLIMITED INT64_MAX
/* The largest integer that every JSON reader keeps exact. */
#define LIMIT_VALUE_MAX ((INT64_C(1) << 53) - 1)

typedef enum LimitId {
    LIMIT_MAX_LIVE_COMPUTERS,
    LIMIT_MAX_STATES,
    LIMIT_DEFAULT_TTL,
    LIMIT_MAX_TTL,
    LIMIT_TTL_OVER_MAX,
    LIMIT_SPEND_CAP_MICROS,
    LIMIT_SPEND_PERIOD,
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

typedef struct LimitRow {
    const char *name;
    int64_t initial;
    int64_t min;
    const char *const *words; /* if set, the value is an index into this list, which ends with NULL */
    const char *counts;       /* if set, use is counted against the limit, and this names what is counted */
} LimitRow;

extern const LimitRow limit_rows[LIMIT_COUNT];

typedef struct Limits {
    int64_t value[LIMIT_COUNT];
} Limits;

Limits limits_initial(void);
bool limit_find(const char *name, LimitId *id);
