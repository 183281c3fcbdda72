/* Everything that happens because time passes. Deadlines are worked out from the records each time and never kept in a
 * queue, so there is none to drop or to leave stale. */
#include "internal.h"

#include <inttypes.h>
#include <sys/param.h>

#include <deskd/figure.h>
#include <deskd/lease.h>

static void enforce_lease(Supervisor *supervisor, Resource *resource)
{
    const Record *record = &resource->record;
    CloseCause cause;
    if (lease_deadline_ms(record, &cause) <= supervisor->now_ms)
        resource_close(supervisor, resource, cause, "lease: %s %" PRId64 " s", close_cause_names[cause],
                       cause == CLOSE_IDLE ? record->idle_timeout : record->ttl);
}

/* What the workspace of a live desktop may still spend. */
static int64_t budget_left_micros(const Supervisor *supervisor, const Resource *resource)
{
    int64_t cap = resource->workspace->record.limits.value[LIMIT_SPEND_CAP_MICROS];
    if (cap == UNLIMITED || resource->record.kind != KIND_DESKTOP)
        return UNLIMITED;
    return cap - supervisor_usage(supervisor, resource->workspace).used[LIMIT_SPEND_CAP_MICROS];
}

static void enforce_budget(Supervisor *supervisor, const Resource *resource)
{
    if (budget_left_micros(supervisor, resource) > 0)
        return;
    const int64_t *limits = resource->workspace->record.limits.value;
    char reason[REASON_SIZE];
    TEXT_FORMAT(reason, "budget: spend cap %s a %s reached", figure_money(limits[LIMIT_SPEND_CAP_MICROS]).text,
                limit_rows[LIMIT_SPEND_PERIOD].words[limits[LIMIT_SPEND_PERIOD]]);
    workspace_close_desktops(supervisor, resource->workspace, CLOSE_BUDGET, reason);
}

static void write_use(Supervisor *supervisor)
{
    supervisor->write_use_at_ms = NEVER_MS;
    FOR_EACH_LIVE (resource, supervisor)
        if (resource->use_unwritten)
            resource_write(supervisor, resource);
}

void deadlines_enforce(Supervisor *supervisor)
{
    FOR_EACH_LIVE (resource, supervisor) {
        meter_advance(supervisor, resource);
        enforce_lease(supervisor, resource);
    }
    FOR_EACH_LIVE (resource, supervisor)
        enforce_budget(supervisor, resource);
    /* While commits fail, a record a second would only pile up. */
    if (supervisor->write_use_at_ms <= supervisor->now_ms && !supervisor->journal.failure.code)
        write_use(supervisor);
}

/* The burn rate holds until the minute ends, when a new price may apply; that is a deadline already. */
static int64_t budget_deadline_ms(const Supervisor *supervisor, const Resource *resource)
{
    int64_t left_micros = budget_left_micros(supervisor, resource);
    if (left_micros == UNLIMITED)
        return NEVER_MS;
    int64_t hour_micros = 0;
    FOR_EACH_LIVE (other, supervisor)
        if (other->workspace == resource->workspace)
            hour_micros += meter_hour_micros(supervisor, other);
    return supervisor->now_ms + spend_lasts_ms(left_micros, hour_micros);
}

int64_t deadlines_next_ms(const Supervisor *supervisor)
{
    int64_t next_ms = supervisor->journal.failure.code ? NEVER_MS : supervisor->write_use_at_ms;
    FOR_EACH_LIVE (resource, supervisor) {
        CloseCause cause;
        int64_t lease_ms = lease_deadline_ms(&resource->record, &cause);
        int64_t budget_ms = budget_deadline_ms(supervisor, resource);
        next_ms = MIN(MIN(next_ms, bucket_end_ms(supervisor->now_ms)), MIN(lease_ms, budget_ms));
    }
    return next_ms;
}
