/* Start-up: read the records, then make the machines agree with them. There is no separate path for a clean stop, so
 * the one that a crash needs is tested by every start. */
#include "internal.h"

#include <deskd/memory.h>

static void load_clock(void *context, const LogicalClock *clock)
{
    Supervisor *supervisor = context;
    supervisor->logical_clock = *clock;
    supervisor->now_ms = logical_clock_ms(clock);
}

static void load_prices(void *context, const Prices *prices)
{
    prices_add(context, prices);
}

static void load_workspace(void *context, const WorkspaceRecord *record)
{
    workspace_add(context, record);
}

static void load_day_spend(void *context, const char *workspace, int64_t day_ms, int64_t micros)
{
    spend_add(&supervisor_find_workspace(context, workspace)->spend, day_ms, micros);
}

static void load_live(void *context, const Record *record, int64_t metered_until_ms)
{
    resource_add(context, record)->metered_until_ms = metered_until_ms;
}

static void on_machine_lost(void *listener, const char *machine, const char *cause)
{
    Supervisor *supervisor = listener;
    supervisor_catch_up(supervisor);
    FOR_EACH_LIVE (resource, supervisor) {
        if (text_equal(resource->record.machine, machine))
            resource_close(supervisor, resource, CLOSE_FAILURE, "failed: %s", cause);
        else if (text_equal(resource->other_machine, machine))
            *resource->other_machine = '\0';
    }
}

/* Runs while the clock still shows the last commit, the last moment that these were known to be alive. */
static void close_the_lost(Supervisor *supervisor)
{
    ClockReading reading;
    supervisor->clock->read(supervisor->clock, &reading);
    bool rebooted = !text_equal(reading.boot_id, supervisor->logical_clock.boot_id);

    FOR_EACH_LIVE (resource, supervisor) {
        const Record *record = &resource->record;
        if (record->status == STATUS_PENDING)
            resource_close(supervisor, resource, CLOSE_FAILURE, "failed: deskd stopped while it was %s",
                           record_status_name(record));
        else if (record->kind == KIND_DESKTOP &&
                 !supervisor->hypervisor->adopt(supervisor->hypervisor, record->machine))
            resource_close(supervisor, resource, CLOSE_FAILURE, "failed: %s",
                           rebooted ? "the host rebooted" : "QEMU ended while deskd was down");
    }
}

/* A request that was in progress when the daemon stopped counts as use until now. */
static void end_old_requests(Supervisor *supervisor)
{
    Resource *resource;
    TAILQ_FOREACH (resource, &supervisor->resources, link)
        while (resource->record.requests > 0)
            supervisor_end_use(supervisor, resource);
}

static void sweep(Supervisor *supervisor)
{
    AUTO_FREE const char **snapshots = NULL;
    size_t count = 0;
    const Resource *resource;
    TAILQ_FOREACH (resource, &supervisor->resources, link) {
        if (!*resource->record.snapshot)
            continue;
        snapshots = memory_grow(snapshots, count, sizeof(char *));
        snapshots[count++] = resource->record.snapshot;
    }
    supervisor->hypervisor->sweep(supervisor->hypervisor, snapshots, count);
}

static void furnish_new_database(Supervisor *supervisor)
{
    Prices prices = prices_initial();
    prices_publish(supervisor, &prices);
    WorkspaceRecord record = {DEFAULT_WORKSPACE, supervisor->now_ms, limits_initial(), ""};
    journal_write(supervisor, CHANGE_WORKSPACE, &workspace_add(supervisor, &record)->record, NULL);
}

int supervisor_new(const SupervisorParts *parts, Store *store, Supervisor **supervisor, Error *error)
{
    Supervisor *self = NEW(Supervisor);
    self->clock = parts->clock;
    self->hypervisor = parts->hypervisor;
    self->committer = parts->committer;
    self->caps = parts->caps;
    self->write_use_at_ms = NEVER_MS;
    TAILQ_INIT(&self->workspaces);
    TAILQ_INIT(&self->resources);
    TAILQ_INIT(&self->operations);
    TAILQ_INIT(&self->journal.waiters);

    const Loader loader = {load_clock, load_prices, load_workspace, load_day_spend, load_live};
    if (store_load(store, &loader, self, error) < 0) {
        supervisor_free(self);
        return -error->code;
    }

    close_the_lost(self);
    supervisor_read_clock(self);
    end_old_requests(self);
    sweep(self);
    if (self->price_count == 0)
        furnish_new_database(self);
    deadlines_enforce(self);
    journal_mark_alive(self);

    self->hypervisor->on_machine_lost = on_machine_lost;
    self->hypervisor->listener = self;
    *supervisor = self;
    return 0;
}
