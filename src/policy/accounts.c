#include <deskd/accounts.h>

#include <deskd/figure.h>

enum {
    MONTH_DAYS_MAX = 31
};

const char *const role_names[] = {
    [ROLE_MEMBER] = "member", [ROLE_OWNER] = "owner", [ROLE_OPERATOR] = "operator", [ROLE_METRICS] = "metrics", NULL,
};

const char *const admission_names[] = {
    [ADMISSION_ALL] = "all",
    [ADMISSION_INTERNAL] = "internal",
    [ADMISSION_NONE] = "none",
    NULL,
};

bool switches_admit(const Switches *switches, const char *tier)
{
    return switches->admission == ADMISSION_ALL ||
           (switches->admission == ADMISSION_INTERNAL && text_equal(tier, INTERNAL_TIER));
}

Explanation switches_explain_stop(const Switches *switches)
{
    const char *why = switches->admission_reason;
    Explanation explanation;
    TEXT_FORMAT(explanation.text, "the operator has stopped new starts%s%s%s. Live desktops run on.", *why ? " (" : "",
                why, *why ? ")" : "");
    return explanation;
}

WorkspaceRecord workspace_record_new(const char *name, int64_t now_ms)
{
    WorkspaceRecord record = {
        .created_at_ms = now_ms,
        .limits = limits_initial(),
        .tier = DEFAULT_TIER,
        .overrides = limits_all(FROM_TIER),
        .weight = 1,
    };
    TEXT_COPY(record.name, name);
    return record;
}

bool key_is_valid(const KeyRecord *key, int64_t now_ms)
{
    return !key->revoked_at_ms && now_ms < key->expires_at_ms;
}

bool key_may_amend(const KeyRecord *key, const LeaseRecord *record, const Terms *terms, Refusal *refusal)
{
    bool asks_for_more = terms->ttl ? *terms->ttl <= 0 || *terms->ttl > record->ttl : terms->extend_by > 0;
    bool may_lengthen = record->kind == KIND_DESKTOP && asks_for_more;
    bool has_quota = key->limits.value[LIMIT_VCPU_SECONDS_PER_DAY] != UNLIMITED ||
                     key->limits.value[LIMIT_VCPU_SECONDS_PER_MONTH] != UNLIMITED;
    return !may_lengthen || !has_quota || text_equal(key->id, record->key) ||
           refuse(refusal, REFUSAL_FORBIDDEN,
                  "a key with a vCPU-second quota may extend only the desktops that it started.");
}

static bool refuse_over_ceiling(LimitId id, Excess excess, Figure asked, Figure allowed, Refusal *refusal)
{
    /* Sizes are rounded, so two that differ can read alike. */
    if (text_equal(asked.text, allowed.text))
        TEXT_FORMAT(asked.text, "%s B", figure_count(excess.requested).text);
    return refuse_excess(refusal, REFUSAL_FORBIDDEN, excess,
                         "the %s cannot be %s: its ceiling is %s. Only the operator can raise that.",
                         limit_title(id).text, asked.text, allowed.text);
}

/* A cap is refused only if its ceiling would always come first. Short of that both hold, each over its own period. */
static bool cap_stays_under(const Limits *ceilings, const Limits *before, const Limits *after, Refusal *refusal)
{
    const LimitId id = LIMIT_SPEND_CAP_MICROS;
    int64_t cap = after->value[id];
    int64_t ceiling = ceilings->value[id];
    Period period = limits_spend_period(after);
    Period ceiling_period = limits_spend_period(ceilings);
    if (cap == UNLIMITED || ceiling == UNLIMITED || (cap == before->value[id] && period == limits_spend_period(before)))
        return true;
    int64_t most = period == PERIOD_MONTH && ceiling_period == PERIOD_DAY ? ceiling * MONTH_DAYS_MAX : ceiling;
    if (cap <= most)
        return true;

    Excess excess = {LEVEL_WORKSPACE, limit_rows[id].name, most, 0, cap, 0};
    if (period == ceiling_period)
        return refuse_over_ceiling(id, excess, figure_money(cap), figure_money(ceiling), refusal);
    Figure asked, allowed;
    TEXT_FORMAT(asked.text, "%s a %s", figure_money(cap).text, period_names[period]);
    if (ceiling_period == PERIOD_MONTH)
        TEXT_FORMAT(allowed.text, "%s a month", figure_money(ceiling).text);
    else
        TEXT_FORMAT(allowed.text, "%s a day, or %s in %d days", figure_money(ceiling).text, figure_money(most).text,
                    MONTH_DAYS_MAX);
    return refuse_over_ceiling(id, excess, asked, allowed, refusal);
}

bool limits_stay_under(const Limits *ceilings, const Limits *before, const Limits *after, Refusal *refusal)
{
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        int64_t value = after->value[id];
        int64_t ceiling = ceilings->value[id];
        if (value != before->value[id] && value != UNLIMITED && value > ceiling && limit_is_ordered(id) &&
            id != LIMIT_SPEND_CAP_MICROS)
            return refuse_over_ceiling(id, (Excess){LEVEL_WORKSPACE, limit_rows[id].name, ceiling, 0, value, 0},
                                       limit_figure(id, value), limit_figure(id, ceiling), refusal);
    }
    return cap_stays_under(ceilings, before, after, refusal);
}
