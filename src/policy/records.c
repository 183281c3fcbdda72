#include <deskd/records.h>

const char *const kind_names[] = {[KIND_DESKTOP] = "desktop", [KIND_STATE] = "state", NULL};

const char *const status_names[] = {
    [STATUS_RESERVED] = "reserved",
    [STATUS_PENDING] = "pending",
    [STATUS_READY] = "ready",
    [STATUS_CLOSED] = "closed",
    NULL,
};

const char *const close_cause_names[] = {
    [CLOSE_NONE] = "",         [CLOSE_CLIENT] = "client",       [CLOSE_TTL] = "ttl",         [CLOSE_IDLE] = "idle",
    [CLOSE_BUDGET] = "budget", [CLOSE_SUSPENDED] = "suspended", [CLOSE_FAILURE] = "failure", NULL,
};

bool record_is_live(const Record *record)
{
    return record->status == STATUS_PENDING || record->status == STATUS_READY;
}
