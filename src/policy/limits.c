#include <deskd/limits.h>

#include <deskd/text.h>

static const char *const ttl_over_max_words[] = {[TTL_OVER_MAX_CAP] = "cap", [TTL_OVER_MAX_REFUSE] = "refuse", NULL};
static const char *const period_words[] = {[PERIOD_MONTH] = "month", [PERIOD_DAY] = "day", NULL};

const LimitRow limit_rows[LIMIT_COUNT] = {
    [LIMIT_MAX_LIVE_COMPUTERS] = {.name = "max_live_computers", .initial = 10, .counts = "live desktops"},
    [LIMIT_MAX_STATES] = {.name = "max_states", .initial = UNLIMITED, .counts = "saved states"},
    [LIMIT_DEFAULT_TTL] = {.name = "default_ttl", .initial = 3600, .min = 1},
    [LIMIT_MAX_TTL] = {.name = "max_ttl", .initial = 14400},
    [LIMIT_TTL_OVER_MAX] = {.name = "ttl_over_max", .initial = TTL_OVER_MAX_CAP, .words = ttl_over_max_words},
    [LIMIT_SPEND_CAP_MICROS] = {.name = "spend_cap_micros", .initial = UNLIMITED, .counts = "measured cost"},
    [LIMIT_SPEND_PERIOD] = {.name = "spend_period", .initial = PERIOD_MONTH, .words = period_words},
};

Limits limits_initial(void)
{
    Limits limits;
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        limits.value[id] = limit_rows[id].initial;
    return limits;
}

bool limit_find(const char *name, LimitId *id)
{
    for (*id = 0; *id < LIMIT_COUNT; (*id)++)
        if (text_equal(limit_rows[*id].name, name))
            return true;
    return false;
}
