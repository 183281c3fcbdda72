/* Everything that happens because time passes. Deadlines are worked out from the records each time and never kept in a
 * queue, so there is none to drop or to leave stale. */
#include "internal.h"

#include <inttypes.h>
#include <sys/param.h>

#include <deskd/lease.h>

static void enforce_lease(Supervisor *supervisor, Resource *resource)
{
    const Record *record = &resource->record;
    CloseCause cause;
    if (lease_deadline_ms(record, &cause) <= supervisor->now_ms)
        resource_close(supervisor, resource, cause, "lease: %s %" PRId64 " s", close_cause_names[cause],
                       cause == CLOSE_IDLE ? record->idle_timeout : record->ttl);
}

void deadlines_write_use_soon(Supervisor *supervisor)
{
    int64_t due_ms = supervisor->now_ms + (supervisor->stopping ? 0 : SECOND_MS);
    supervisor->write_use_at_ms = MIN(supervisor->write_use_at_ms, due_ms);
    supervisor_poke(supervisor);
}

static void write_use(Supervisor *supervisor)
{
    supervisor->write_use_at_ms = NEVER_MS;
    FOR_EACH_LIVE (resource, supervisor)
        if (resource->use_unwritten)
            resource_write(supervisor, resource);
    Workspace *workspace;
    TAILQ_FOREACH (workspace, &supervisor->workspaces, link)
        if (workspace->tally_unwritten)
            quota_write(supervisor, workspace);
}

int64_t deadlines_enforce(Supervisor *supervisor)
{
    FOR_EACH_LIVE (resource, supervisor)
        meter_advance(supervisor, resource);
    FOR_EACH_LIVE (resource, supervisor)
        enforce_lease(supervisor, resource);
    int64_t next_ms = budgets_enforce(supervisor);
    /* While commits fail, a record a second would only pile up. */
    if (supervisor->write_use_at_ms <= supervisor->now_ms && !supervisor->journal.failure.code)
        write_use(supervisor);

    FOR_EACH_LIVE (resource, supervisor) {
        CloseCause cause;
        int64_t lease_ms = lease_deadline_ms(&resource->record, &cause);
        next_ms = MIN(next_ms, MIN(lease_ms, bucket_end_ms(supervisor->now_ms)));
    }
    return next_ms;
}
