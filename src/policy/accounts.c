#include <deskd/accounts.h>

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

bool key_may_extend(const KeyRecord *key, const Record *desktop)
{
    return text_equal(key->id, desktop->key) || (key->limits.value[LIMIT_VCPU_SECONDS_PER_DAY] == UNLIMITED &&
                                                 key->limits.value[LIMIT_VCPU_SECONDS_PER_MONTH] == UNLIMITED);
}
