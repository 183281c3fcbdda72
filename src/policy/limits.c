#include <deskd/limits.h>

#include <sys/param.h>

#include <deskd/network.h>

static const char *const ttl_over_max_words[] = {[TTL_OVER_MAX_CAP] = "cap", [TTL_OVER_MAX_REFUSE] = "refuse", NULL};
const char *const period_names[] = {[PERIOD_MONTH] = "month", [PERIOD_DAY] = "day", NULL};
static const char *const day_window_words[] = {[DAY_WINDOW_UTC] = "utc", [DAY_WINDOW_FIRST_USE] = "first_use", NULL};
const char *const reach_names[] = {[REACH_NONE] = "none", [REACH_LISTED] = "listed", [REACH_PUBLIC] = "public", NULL};

#define ON_KEYS .on_keys = true

const LimitRow limit_rows[LIMIT_COUNT] = {
    [LIMIT_DEFAULT_TTL] = {"default_ttl", 3600, .min = 1, .title = "default lifetime", .measure = MEASURE_SECONDS},
    [LIMIT_MAX_TTL] = {"max_ttl", .initial = 14400, .title = "longest lifetime", .measure = MEASURE_SECONDS},
    [LIMIT_MAX_STATE_TTL] = {"max_state_ttl", UNLIMITED, .min = 1, .title = "longest life of a state",
                             .measure = MEASURE_SECONDS},
    [LIMIT_PAUSE_TTL] = {"pause_ttl", 86400, .min = 1, .title = "longest pause", .measure = MEASURE_SECONDS},
    [LIMIT_RECORDING_TTL] = {"recording_ttl", 604800, .min = 1, .title = "life of a recording",
                             .measure = MEASURE_SECONDS},
    [LIMIT_TTL_OVER_MAX] = {"ttl_over_max", TTL_OVER_MAX_CAP, .words = ttl_over_max_words,
                            .title = "rule for a longer lifetime"},
    [LIMIT_SPEND_CAP_MICROS] = {"spend_cap_micros", UNLIMITED, .rule = RULE_REACHED, "measured cost", "spend cap",
                                .measure = MEASURE_MICROS},
    [LIMIT_SPEND_PERIOD] = {"spend_period", PERIOD_MONTH, .words = period_names, .title = "spend period"},
    [LIMIT_MAX_VCPUS] = {"max_vcpus", UNLIMITED, .rule = RULE_SIZE, "vCPUs a desktop", .singular = "vCPU a desktop"},
    [LIMIT_MAX_NETWORK] = {"max_network", REACH_PUBLIC, .words = reach_names, .rule = RULE_SIZE,
                           .title = "widest network"},
    [LIMIT_MAX_RUN_PARALLELISM] = {"max_run_parallelism", 8, .rule = RULE_SIZE, "copies of a task or fork in a run",
                                   .singular = "copy of a task or fork in a run"},
    [LIMIT_MAX_RUN_EPISODES] = {"max_run_episodes", UNLIMITED, .rule = RULE_SIZE, "episodes a run",
                                .singular = "episode a run"},
    [LIMIT_MAX_PARALLEL_RUNS] = {"max_parallel_runs", 2, .rule = RULE_SUM, "active runs", .singular = "active run"},
    [LIMIT_MAX_LIVE_COMPUTERS] = {"max_live_computers", 10, .rule = RULE_SUM, "live desktops",
                                  .singular = "live desktop", ON_KEYS},
    [LIMIT_MAX_STATES] = {"max_states", UNLIMITED, .rule = RULE_SUM, "saved states", .singular = "saved state"},
    [LIMIT_MAX_PAUSED] = {"max_paused", UNLIMITED, .rule = RULE_SUM, "paused desktops", .singular = "paused desktop"},
    [LIMIT_MAX_READY] = {"max_ready", UNLIMITED, .rule = RULE_SUM, "ready copies", .singular = "ready copy"},
    [LIMIT_VCPU_SECONDS_PER_DAY] = {"vcpu_seconds_per_day", UNLIMITED, .rule = RULE_SUM, "vCPU-seconds a day", ON_KEYS},
    [LIMIT_VCPU_SECONDS_PER_MONTH] = {"vcpu_seconds_per_month", UNLIMITED, .rule = RULE_SUM, "vCPU-seconds a month",
                                      ON_KEYS},
    [LIMIT_STARTS_PER_DAY] = {"starts_per_day", UNLIMITED, .rule = RULE_SUM, "starts a day", .singular = "start a day",
                              ON_KEYS},
    [LIMIT_DAY_WINDOW] = {"day_window", DAY_WINDOW_UTC, .words = day_window_words, .title = "start of a day"},
    [LIMIT_STORAGE_BYTES] = {"storage_bytes", UNLIMITED, .rule = RULE_REACHED, "storage", .measure = MEASURE_BYTES},
    [LIMIT_DESKTOP_DISK_BYTES] = {"desktop_disk_bytes", UNLIMITED, .rule = RULE_REACHED, "disk for live desktops",
                                  .measure = MEASURE_BYTES},
    [LIMIT_EGRESS_BYTES_PER_MONTH] = {"egress_bytes_per_month", UNLIMITED, .rule = RULE_REACHED, "downloads a month",
                                      .measure = MEASURE_BYTES},
    [LIMIT_NETWORK_BYTES_PER_MONTH] = {"network_bytes_per_month", UNLIMITED, .rule = RULE_REACHED,
                                       "network traffic a month", .measure = MEASURE_BYTES},
    [LIMIT_REQUESTS_PER_MINUTE] = {"requests_per_minute", UNLIMITED, .noun = "requests a minute", ON_KEYS},
};

Limits limits_initial(void)
{
    Limits limits;
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        limits.value[id] = limit_rows[id].initial;
    return limits;
}

Limits limits_all(int64_t value)
{
    Limits limits;
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        limits.value[id] = value;
    return limits;
}

bool limit_find(const char *name, LimitId *id)
{
    for (*id = 0; *id < LIMIT_COUNT; (*id)++)
        if (text_equal(limit_rows[*id].name, name))
            return true;
    return false;
}

bool limit_is_metered(LimitId id)
{
    return limit_rows[id].rule == RULE_SUM || limit_rows[id].rule == RULE_REACHED;
}

bool limit_is_ordered(LimitId id)
{
    return !limit_rows[id].words || limit_rows[id].rule == RULE_SIZE;
}

Figure limit_title(LimitId id)
{
    const LimitRow *row = &limit_rows[id];
    Figure figure;
    TEXT_FORMAT(figure.text, "%s%s", row->title ? "" : "limit on ", row->title ? row->title : row->noun);
    return figure;
}

Figure limit_figure(LimitId id, int64_t value)
{
    static const char *const reaches[] = {
        [REACH_NONE] = "none", [REACH_LISTED] = "listed hosts", [REACH_PUBLIC] = "any public address"};
    const char *const *words = id == LIMIT_MAX_NETWORK ? reaches : limit_rows[id].words;
    Figure figure = figure_of(limit_rows[id].measure, value);
    if (words)
        TEXT_FORMAT(figure.text, "\"%s\"", words[value]);
    return figure;
}

Figure limit_amount(LimitId id, int64_t value)
{
    const LimitRow *row = &limit_rows[id];
    Figure figure;
    TEXT_FORMAT(figure.text, "%s %s%s", limit_figure(id, value).text, row->measure == MEASURE_COUNT ? "" : "of ",
                value == 1 && row->singular ? row->singular : row->noun);
    return figure;
}

Period limits_spend_period(const Limits *limits)
{
    return limits->value[LIMIT_SPEND_PERIOD] == PERIOD_DAY ? PERIOD_DAY : PERIOD_MONTH;
}

int64_t limits_spend_cap(const Limits *limits, Period period)
{
    return limits_spend_period(limits) == period ? limits->value[LIMIT_SPEND_CAP_MICROS] : UNLIMITED;
}

static int64_t left_to_spend(const Limits *limits, const int64_t spent_micros[PERIOD_COUNT])
{
    int64_t cap = limits->value[LIMIT_SPEND_CAP_MICROS];
    return cap == UNLIMITED ? UNLIMITED : cap - spent_micros[limits_spend_period(limits)];
}

Limits limits_in_force(const Limits *own, const Limits *ceilings, const int64_t spent_micros[PERIOD_COUNT])
{
    Limits limits;
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        bool is_pinned = !limit_is_ordered(id) && ceilings->value[id] != UNLIMITED;
        limits.value[id] = is_pinned ? ceilings->value[id] : MIN(own->value[id], ceilings->value[id]);
    }
    int64_t own_left = left_to_spend(own, spent_micros);
    int64_t ceiling_left = left_to_spend(ceilings, spent_micros);
    const Limits *budget = ceiling_left < own_left ? ceilings : own;
    if (own_left <= 0 && ceiling_left <= 0 && limits_spend_period(own) != limits_spend_period(ceilings))
        budget = limits_spend_period(own) == PERIOD_MONTH ? own : ceilings;
    limits.value[LIMIT_SPEND_CAP_MICROS] = budget->value[LIMIT_SPEND_CAP_MICROS];
    limits.value[LIMIT_SPEND_PERIOD] = limits_spend_period(budget);
    return limits;
}
