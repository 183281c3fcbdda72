/* Pausing every desktop before the host shuts down. */
#include "internal.h"

#define LOOK_AGAIN_MS 50

enum {
    /* All at once would share the disk, so that none might be done when the time is up. */
    PAUSES_AT_ONCE = 4
};

void shutdown_begin(Supervisor *supervisor, int64_t within_ms)
{
    supervisor->leases->shutdown_by_ms = supervisor->now_ms + within_ms;
    timer_set(supervisor, TIMER_SHUTDOWN, 0);
}

/* Why no pause can begin now, or NULL. */
static const char *find_obstacle(const Supervisor *supervisor)
{
    if (!supervisor->hypervisor->available(supervisor->hypervisor))
        return "libvirt could not be reached";
    return supervisor_commit_failure(supervisor) ? "the database could not be written" : NULL;
}

void shutdown_advance(Supervisor *supervisor)
{
    Leases *leases = supervisor->leases;
    if (!leases->shutdown_by_ms)
        return;
    const char *obstacle = find_obstacle(supervisor);
    int under_way = 0;
    FOR_EACH_LIVE (desktop, supervisor, NULL)
        under_way += desktop->record.status == STATUS_PAUSING;

    bool is_done = true;
    FOR_EACH_LIVE (desktop, supervisor, NULL) {
        const LeaseRecord *record = &desktop->record;
        if (!lease_status(record)->runs)
            continue;
        /* Its run starts it afresh. Paused, it would hold the run up for a worker that may never come back. */
        if (record->desktop.job)
            lease_close(supervisor, desktop, CLOSE_FAILURE, "failed: the host shut down");
        else if (supervisor->now_ms >= leases->shutdown_by_ms)
            lease_close(supervisor, desktop, CLOSE_FAILURE, NOT_PAUSED_AT_SHUTDOWN,
                        obstacle ? obstacle : "the time to stop ran out");
        else if (!obstacle && TAILQ_EMPTY(&desktop->turns) && record->status == STATUS_READY &&
                 desktop->tries_pause_at_ms <= supervisor->now_ms && under_way++ < PAUSES_AT_ONCE)
            pause_begin(supervisor, desktop, PAUSE_SHUTDOWN, reply_to_nobody());
        is_done &= !lease_status(record)->runs;
    }
    if (is_done)
        leases->shutdown_by_ms = 0;
    else
        timer_set(supervisor, TIMER_SHUTDOWN, supervisor->now_ms + LOOK_AGAIN_MS);
}
