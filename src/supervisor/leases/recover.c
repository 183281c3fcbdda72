/* Start-up: read the records, then make the machines agree with them. There is no separate path for a clean stop, so
 * the one that a crash needs is tested by every start. */
#include "queue.h"

#include <errno.h>
#include <sys/param.h>

void leases_open(Supervisor *supervisor)
{
    Leases *leases = supervisor->leases = NEW(Leases);
    leases->counting_from_ms = NEVER_MS;
    TAILQ_INIT(&leases->holdings);
    TAILQ_INIT(&leases->all);
    TAILQ_INIT(&leases->closed);
    TAILQ_INIT(&leases->released);
    TAILQ_INIT(&leases->operations);
    queue_open(supervisor);
}

void leases_close(Supervisor *supervisor)
{
    AUTO_FREE Leases *leases = supervisor->leases;
    supervisor->hypervisor->on_machine_ended = NULL;
    supervisor->hypervisor->on_disk_measured = NULL;
    supervisor->hypervisor->on_write_held = NULL;
    supervisor->hypervisor->on_network_used = NULL;
    queue_close(supervisor);
    asides_close(supervisor);
    FOR_EACH_SAFELY (Operation, operation, &leases->operations, link)
        operation_free(operation);
    FOR_EACH_SAFELY (Lease, lease, &leases->all, link)
        lease_free(supervisor, lease);
    FOR_EACH_SAFELY (Holdings, holdings, &leases->holdings, link) {
        FOR_EACH_SAFELY (Stored, stored, &holdings->stored, link)
            stored_free(stored);
        index_remove(&holdings->by_name);
        free(holdings->ready_images);
        free(holdings);
    }
}

bool leases_are_settled(const Supervisor *supervisor)
{
    return TAILQ_EMPTY(&supervisor->leases->operations) && TAILQ_EMPTY(&supervisor->queue->waiting) &&
           TAILQ_EMPTY(&supervisor->queue->refused) && asides_are_settled(supervisor) &&
           !supervisor->leases->shutdown_by_ms;
}

static void load_lease(Supervisor *supervisor, const LeaseRecord *record)
{
    Lease *lease = lease_add(supervisor, record);
    lease->users = record->desktop.requests;
    if (kind_is_stored(record->kind))
        lease->snapshot->size_bytes = record->state.size_bytes;
    lease->record.status = STATUS_RESERVED;
    lease_set_status(supervisor, lease, record->status, record->created_at_ms);
    lease->meter.row.network_bytes = record->desktop.network_bytes;
}

static void load_rows(Lease *lease, const LedgerRow *all)
{
    lease_meter(lease)->row.start_ms = all->end_ms;
    /* The record may be up to a second older than the last row. */
    DesktopRecord *desktop = &lease->record.desktop;
    desktop->network_bytes = MAX(desktop->network_bytes, all->network_bytes);
    lease->meter.row.network_bytes = desktop->network_bytes - all->network_bytes;
}

void leases_load(Supervisor *supervisor, const Change *change)
{
    int64_t *last_id = &supervisor->leases->last_episode_id;
    const WorkspaceRecord *workspace = change->record;
    const LeaseRecord *record = change->record;
    const EpisodeRow *ended = change->record;
    const LedgerRow *row = change->record;
    if (change->kind == CHANGE_WORKSPACE) {
        holdings_add(supervisor, supervisor_find_workspace(supervisor, workspace->name));
    } else if (change->kind == CHANGE_LEASE) {
        load_lease(supervisor, record);
        *last_id = MAX(*last_id, record->desktop.episode.id);
    } else if (change->kind == CHANGE_READY) {
        ready_image_put(supervisor, change->record);
    } else if (change->kind == CHANGE_EPISODE) {
        *last_id = MAX(*last_id, ended->episode.id);
    } else if (change->kind == CHANGE_LEDGER_ROW && *row->resource) {
        load_rows(supervisor_find_lease(supervisor, row->resource), row);
    }
}

void lease_restore_purpose(Lease *desktop, Purpose purpose)
{
    desktop->purpose = purpose;
    desktop->is_orphaned = purpose != FOR_CLIENT;
}

static void on_machine_ended(void *listener, const char *machine, const Error *cause)
{
    Supervisor *supervisor = listener;
    supervisor_catch_up(supervisor);
    Lease *lease = lease_find_by_machine(supervisor, machine);
    if (lease && text_equal(lease->other_machine, machine)) {
        meter_take_network_bytes(supervisor, lease);
        *lease->other_machine = '\0';
    } else if (lease && lease->resumption) {
        Refusal refusal;
        refuse(&refusal, REFUSAL_DESKTOP_FAILED, "could not resume the desktop, which stays paused: %s",
               cause->message);
        resume_give_up(supervisor, lease, &refusal);
    } else if (lease) {
        lease->has_powered_off = cause->code == ESHUTDOWN;
        lease_close(supervisor, lease, CLOSE_FAILURE, "failed: %s", cause->message);
    }
}

/* Runs while the clock still shows the last commit, the last moment that these were known to be alive. */
static void close_lost_leases(Supervisor *supervisor)
{
    Hypervisor *hypervisor = supervisor->hypervisor;
    ClockReading reading;
    supervisor->clock->read(supervisor->clock, &reading);
    bool rebooted = !text_equal(reading.boot_id, supervisor->logical_clock.boot_id);

    FOR_EACH_LIVE (lease, supervisor, NULL) {
        const LeaseRecord *record = &lease->record;
        const StatusRow *status = lease_status(record);
        if (record->status == STATUS_PENDING)
            lease_close(supervisor, lease, CLOSE_FAILURE, "failed: deskd stopped while it was %s", status->name);
        else if (*record->desktop.machine && hypervisor->is_disowned(hypervisor, record->desktop.machine))
            lease_close(supervisor, lease, CLOSE_FAILURE,
                        "failed: this data folder is a copy, and the desktop belongs to the original");
        else if (*record->desktop.machine &&
                 !hypervisor->adopt(hypervisor, record->desktop.machine, status->runs && !record->desktop.frozen_cause))
            lease_close(supervisor, lease, CLOSE_FAILURE, "failed: %s",
                        rebooted ? "the host rebooted" : "QEMU ended while deskd was down");
    }
}

void leases_recover(Supervisor *supervisor, Store *store)
{
    Hypervisor *hypervisor = supervisor->hypervisor;
    supervisor->now_ms = clock_present_ms(supervisor);
    asides_survey(supervisor);
    close_lost_leases(supervisor);
    supervisor_catch_up(supervisor);

    Lease *lease;
    TAILQ_FOREACH (lease, &supervisor->leases->all, link) {
        /* What its script did meanwhile is unknown. It ran on until now, and is metered for that. */
        if (lease->is_orphaned)
            lease_close(supervisor, lease, CLOSE_FAILURE, "failed: " STOPPED_WHILE_DRIVEN);
        /* A request that was in progress when the daemon stopped counts as use until now. */
        while (lease->users > 0)
            supervisor_end_use(supervisor, lease);
        lease->counted_ms = 0;
        if (lease->record.status == STATUS_PAUSED && !lease->record.desktop.pause.ttl_from_ms) {
            lease->record.desktop.pause.ttl_from_ms = supervisor->now_ms;
            lease_write(supervisor, lease);
            holdings_review_by(supervisor, lease->holdings, 0);
        }
        if (*lease->record.desktop.machine) {
            disk_take_machine(supervisor, lease);
            network_take_machine(supervisor, lease);
        }
    }
    asides_sweep(supervisor, store);
    timer_run_if_due(supervisor, TIMER_REVIEWS);

    supervisor->leases->counting_from_ms = supervisor->now_ms;
    Holdings *holdings;
    TAILQ_FOREACH (holdings, &supervisor->leases->holdings, link) {
        holdings->metrics_from_ms = supervisor->now_ms;
        holdings->score = (Score){0};
        Stored *stored;
        TAILQ_FOREACH (stored, &holdings->stored, link)
            if (!stored->size_bytes)
                stored_measure(supervisor, stored);
        FOR_EACH_LIVE (desktop, supervisor, holdings->workspace)
            if (desktop->pause)
                desktop->record.desktop.disk_bytes = desktop->pause->size_bytes;
    }
    hypervisor->on_machine_ended = on_machine_ended;
    hypervisor->on_disk_measured = disk_on_measured;
    hypervisor->on_write_held = disk_on_write_held;
    hypervisor->on_network_used = network_on_used;
    hypervisor->listener = supervisor;
    hypervisor->disk_reserve_mib = supervisor->caps.min_free_disk_mib;
}
