#include <deskd/accounts.h>

#include <deskd/figure.h>

const char *const role_names[] = {
    [ROLE_MEMBER] = "member", [ROLE_OWNER] = "owner", [ROLE_OPERATOR] = "operator", [ROLE_METRICS] = "metrics", NULL,
};

const char *const admission_names[] = {
    [ADMISSION_ALL] = "all",
    [ADMISSION_INTERNAL] = "internal",
    [ADMISSION_NONE] = "none",
    NULL,
};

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

static Figure figure_limit(LimitId id, int64_t value)
{
    Figure figure = figure_count(value);
    if (limit_rows[id].words)
        TEXT_FORMAT(figure.text, "\"%s\"", limit_rows[id].words[value]);
    return figure;
}

bool limits_stay_under(const Limits *ceilings, const Limits *before, const Limits *after, Refusal *refusal)
{
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        int64_t value = after->value[id];
        int64_t ceiling = ceilings->value[id];
        if (value != before->value[id] && value != UNLIMITED && value > ceiling && limit_is_ordered(id))
            return refuse_excess(refusal, REFUSAL_FORBIDDEN,
                                 (Excess){LEVEL_WORKSPACE, limit_rows[id].name, ceiling, 0, value, 0},
                                 "%s cannot be %s: its ceiling is %s, and only the operator can raise that.",
                                 limit_rows[id].name, figure_limit(id, value).text, figure_limit(id, ceiling).text);
    }
    return true;
}
