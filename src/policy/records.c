#include <deskd/records.h>

const char *const kind_names[] = {
    [KIND_DESKTOP] = "desktop",
    [KIND_STATE] = "state",
    [KIND_ADJUSTMENT] = "adjustment",
    [KIND_CLEAN_COPY] = "clean_copy",
    NULL,
};

const char *const invalid_cause_names[] = {
    [INVALID_NONE] = "", [INVALID_CHECKER] = "checker", [INVALID_GUEST] = "guest", [INVALID_HOST] = "host", NULL,
};

const char *const status_names[] = {
    [STATUS_RESERVED] = "reserved",
    [STATUS_PENDING] = "pending",
    [STATUS_READY] = "ready",
    [STATUS_CLOSED] = "closed",
    NULL,
};

const char *const close_cause_names[] = {
    [CLOSE_NONE] = "",     [CLOSE_CLIENT] = "client",   [CLOSE_TTL] = "ttl",
    [CLOSE_IDLE] = "idle", [CLOSE_BUDGET] = "budget",   [CLOSE_SUSPENDED] = "suspended",
    [CLOSE_RUN] = "run",   [CLOSE_FAILURE] = "failure", NULL,
};

bool record_is_live(const Record *record)
{
    return record->status == STATUS_PENDING || record->status == STATUS_READY;
}

const char *record_status_name(const Record *record)
{
    if (!record_is_live(record))
        return "closed";
    if (record->kind == KIND_DESKTOP)
        return record->status == STATUS_READY ? "running" : "starting";
    return record->status == STATUS_READY ? "saved" : "saving";
}

bool episode_is_open(const Episode *episode)
{
    return episode->number > 0 && !episode->ended_at_ms;
}

bool record_is_ready(const Record *record, Refusal *refusal)
{
    if (record->status == STATUS_READY)
        return true;
    if (record_is_live(record))
        return refuse(refusal, REFUSAL_CONFLICT, "%s %s is still %s. Try again in a moment.", kind_names[record->kind],
                      record->id, record_status_name(record));
    return refuse(refusal, REFUSAL_GONE, "%s %s is gone (%s).", kind_names[record->kind], record->id,
                  record->closed_reason);
}
