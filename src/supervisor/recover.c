/* Start-up: read the records, then make the machines agree with them. There is no separate path for a clean stop, so
 * the one that a crash needs is tested by every start. */
#include "run.h"

#include <sys/param.h>

#include <deskd/memory.h>

static void load_tally(Supervisor *supervisor, const Tally *tally)
{
    Key *key = key_find(supervisor, tally->key);
    if (key)
        key->tally = *tally;
    else if (!*tally->key)
        supervisor_find_workspace(supervisor, tally->workspace)->tally = *tally;
}

static void load_ledger_row(Supervisor *supervisor, const LedgerRow *row)
{
    if (*row->resource) {
        supervisor_find_resource(supervisor, row->resource)->metered_until_ms = row->end_ms;
        return;
    }
    spend_add(&supervisor_find_workspace(supervisor, row->workspace)->spend, row->start_ms, row->amount_micros);
    spend_add(&supervisor->spend, row->start_ms, row->amount_micros);
}

static void load(void *context, const Change *change)
{
    Supervisor *supervisor = context;
    const void *record = change->record;
    switch (change->kind) {
    case CHANGE_SWITCHES:
        supervisor->switches = *(const Switches *)record;
        break;
    case CHANGE_PRICES:
        prices_add(supervisor, record);
        break;
    case CHANGE_WORKSPACE:
        workspace_add(supervisor, record);
        break;
    case CHANGE_KEY:
        key_add(supervisor, record);
        break;
    case CHANGE_TALLY:
        load_tally(supervisor, record);
        break;
    case CHANGE_WARNING:
        budget_load_warning(supervisor, record);
        break;
    case CHANGE_RUN:
        run_add(supervisor, record);
        break;
    case CHANGE_TASK:
        run_put_task(run_find(supervisor, ((const TaskRecord *)record)->run), record, change->text);
        break;
    case CHANGE_JOB:
        *run_job(run_find(supervisor, ((const Job *)record)->run), ((const Job *)record)->position) =
            *(const Job *)record;
        break;
    case CHANGE_RECORD:
        resource_add(supervisor, record)->metered_until_ms = ((const Record *)record)->created_at_ms;
        supervisor->last_episode_id = MAX(supervisor->last_episode_id, ((const Record *)record)->episode.id);
        break;
    case CHANGE_EPISODE:
        supervisor->last_episode_id = MAX(supervisor->last_episode_id, ((const EpisodeRow *)record)->episode.id);
        break;
    default:
        load_ledger_row(supervisor, record);
    }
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

/* What their scripts did meanwhile is unknown. They ran on until now, and are metered for it. */
static void close_the_driven(Supervisor *supervisor)
{
    FOR_EACH_LIVE (resource, supervisor)
        if (run_drives(supervisor, &resource->record))
            resource_close(supervisor, resource, CLOSE_FAILURE, "failed: " STOPPED_WHILE_DRIVEN);
}

/* A request that was in progress when the daemon stopped counts as use until now. */
static void end_old_requests(Supervisor *supervisor)
{
    Resource *resource;
    TAILQ_FOREACH (resource, &supervisor->resources, link)
        while (resource->record.requests > 0)
            supervisor_end_use(supervisor, resource);
}

static void furnish_new_database(Supervisor *supervisor)
{
    Prices prices = prices_initial();
    prices_publish(supervisor, &prices);
    WorkspaceRecord record = workspace_record_new(DEFAULT_WORKSPACE, supervisor->now_ms);
    journal_write(supervisor, CHANGE_WORKSPACE, &workspace_add(supervisor, &record)->record, NULL);
}

int supervisor_new(const SupervisorParts *parts, Store *store, Supervisor **supervisor, Error *error)
{
    Supervisor *self = NEW(Supervisor);
    self->clock = parts->clock;
    self->hypervisor = parts->hypervisor;
    self->shell = parts->shell;
    self->committer = parts->committer;
    self->caps = parts->caps;
    self->write_use_at_ms = NEVER_MS;
    TAILQ_INIT(&self->workspaces);
    TAILQ_INIT(&self->keys);
    TAILQ_INIT(&self->resources);
    TAILQ_INIT(&self->runs);
    TAILQ_INIT(&self->queue);
    TAILQ_INIT(&self->operations);
    TAILQ_INIT(&self->journal.waiters);

    if (store_load(store, &self->logical_clock, load, self, error) < 0) {
        supervisor_free(self);
        return -error->code;
    }

    self->now_ms = logical_clock_ms(&self->logical_clock);
    close_the_lost(self);
    supervisor_read_clock(self);
    close_the_driven(self);
    end_old_requests(self);
    snapshots_sweep(self);
    if (self->price_count == 0)
        furnish_new_database(self);
    deadlines_enforce(self);
    Workspace *workspace;
    TAILQ_FOREACH (workspace, &self->workspaces, link)
        supervisor_reset_window(self, workspace);
    /* No worker could claim while deskd was down. */
    FOR_EACH_RUNNING (run, self)
        run->record.last_used_at_ms = self->now_ms;
    journal_mark_alive(self);

    self->hypervisor->on_machine_lost = on_machine_lost;
    self->hypervisor->listener = self;
    *supervisor = self;
    return 0;
}
