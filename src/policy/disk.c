#include <deskd/disk.h>

#include <sys/param.h>

bool disk_is_roomy(const DiskFacts *facts)
{
    return facts->free_bytes - facts->reserve_bytes >= DISK_ROOMY_BYTES;
}

static int64_t host_left_bytes(const DiskFacts *facts)
{
    if (facts->written_bytes < DISK_LIGHT_BYTES)
        return facts->free_bytes - facts->reserve_bytes / 2;
    return facts->free_bytes - facts->reserve_bytes - MIN(facts->written_bytes, DISK_ROOMY_BYTES);
}

int64_t disk_slack_bytes(const DiskFacts *facts)
{
    /* Each byte written is one more behind it and one fewer free. */
    int64_t host_bytes = (facts->free_bytes - facts->reserve_bytes - facts->written_bytes) / 2;
    return MAX(0, MIN(host_bytes, facts->limit_left_bytes));
}

FrozenCause disk_frozen_cause(const DiskFacts *facts, bool is_frozen)
{
    if (facts->limit_left_bytes <= 0)
        return FROZEN_DISK_LIMIT;
    /* The margin keeps a desktop from stopping and going with every change in the free space. */
    return !disk_is_roomy(facts) && host_left_bytes(facts) < (is_frozen ? DISK_LIGHT_BYTES : 0) ? FROZEN_HOST_DISK
                                                                                                : FROZEN_NONE;
}

const char *frozen_reason(FrozenCause cause)
{
    static const char *const reasons[] = {
        [FROZEN_NONE] = "",
        [FROZEN_HOST_DISK] =
            "the host's disk has no room for its writes. Nothing is lost, and it goes on once there is "
            "room: close or reset desktops, or delete states",
        [FROZEN_DISK_LIMIT] =
            "its workspace has reached its limit on disk for live desktops. Nothing is lost, and it goes on once there "
            "is room: close or reset desktops, or have the limit raised",
    };
    return reasons[cause];
}

bool desktop_can_run(const LeaseRecord *record, Refusal *refusal)
{
    FrozenCause cause = record->desktop.frozen_cause;
    if (!lease_is_ready(record, refusal))
        return false;
    return !cause || refuse(refusal, cause == FROZEN_HOST_DISK ? REFUSAL_OVERLOADED : REFUSAL_CONFLICT,
                            "desktop %s is frozen: %s.", record->id, frozen_reason(cause));
}
