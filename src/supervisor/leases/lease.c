/* The life of a lease: reserved, opened, used, closed, and freed once the database has it. */
#include "internal.h"

#include <sys/param.h>

#include <deskd/log.h>

void lease_hold_pause(Supervisor *supervisor, Lease *desktop)
{
    const LeaseRecord *record = &desktop->record;
    desktop->pause =
        stored_hold(supervisor, desktop->holdings->workspace, record->desktop.pause.snapshot, &record->image_files);
    desktop->pause->is_pause = true;
}

Lease *lease_add(Supervisor *supervisor, const LeaseRecord *record)
{
    Lease *lease = NEW(Lease);
    lease->record = *record;
    lease->holdings = holdings_find(supervisor, record->workspace);
    lease->snapshot = stored_hold(supervisor, lease->holdings->workspace, record->snapshot, &record->image_files);
    lease->episode_origin =
        stored_hold(supervisor, lease->holdings->workspace, episode_snapshot(record), &record->image_files);
    if (lease_has_pause(record))
        lease_hold_pause(supervisor, lease);
    TAILQ_INIT(&lease->turns);
    TAILQ_INSERT_TAIL(&supervisor->leases->all, lease, link);
    TAILQ_INSERT_TAIL(&lease->holdings->leases, lease, holdings_link);
    index_add(&supervisor->leases->lease_ids, record->id, &lease->by_id, lease);
    return lease;
}

void lease_free(Supervisor *supervisor, Lease *lease)
{
    TAILQ_REMOVE(&supervisor->leases->all, lease, link);
    TAILQ_REMOVE(&lease->holdings->leases, lease, holdings_link);
    index_remove(&lease->by_id);
    index_remove(&lease->to_describe);
    free(lease);
}

LeaseRecord lease_model_from(const Lease *parent)
{
    const LeaseRecord *record = &parent->record;
    LeaseRecord model = {.image_files = record->image_files,
                         .shape = record->shape,
                         .has_network_device = record->has_network_device,
                         .captured_at = record->captured_at};
    TEXT_COPY(model.workspace, record->workspace);
    TEXT_COPY(model.parent, record->id);
    TEXT_COPY(model.run, record->run);
    TEXT_COPY(model.task, record->task);
    TEXT_COPY(model.labels, record->labels);
    TEXT_COPY(model.image, record->image);
    TEXT_COPY(model.image_id, record->image_id);
    if (record->kind == KIND_STATE)
        TEXT_COPY(model.snapshot, record->snapshot);
    else
        id_new(ID_SNAPSHOT, model.snapshot);
    return model;
}

Lease *lease_reserve(Supervisor *supervisor, const LeaseRecord *model)
{
    static const IdKind ids[] = {[KIND_DESKTOP] = ID_DESKTOP, [KIND_STATE] = ID_STATE, [KIND_IMAGE] = ID_IMAGE};
    LeaseRecord record = *model;
    id_new(ids[record.kind], record.id);
    if (record.kind == KIND_IMAGE)
        TEXT_COPY(record.image_id, record.id);
    record.status = STATUS_RESERVED;
    return lease_add(supervisor, &record);
}

Meter *lease_meter(Lease *lease)
{
    if (lease_status(&lease->record)->billing == BILLED_FOR_NOTHING)
        return NULL;
    return lease->record.kind == KIND_DESKTOP ? &lease->meter : &lease->snapshot->meter;
}

int64_t lease_running_ms(const Supervisor *supervisor, const Lease *desktop, int64_t from_ms)
{
    return lease_status(&desktop->record)->runs ? MAX(0, supervisor->now_ms - MAX(desktop->runs_since_ms, from_ms)) : 0;
}

/* Before its status changes to one that is billed otherwise. */
static void count_time(Supervisor *supervisor, Lease *lease, Status next, int64_t from_ms)
{
    Holdings *holdings = lease->holdings;
    DesktopRecord *desktop = &lease->record.desktop;
    holdings->counts.desktop_ms += lease_running_ms(supervisor, lease, supervisor->leases->counting_from_ms);
    lease->counted_ms += lease_running_ms(supervisor, lease, holdings->metrics_from_ms);
    lease->runs_since_ms = from_ms;
    if (lease->record.status == STATUS_PAUSED) {
        desktop->paused_ms += from_ms - desktop->pause.at_ms;
        desktop->pause.at_ms = 0;
    } else if (next == STATUS_PAUSED) {
        desktop->pause.at_ms = desktop->pause.at_ms ? desktop->pause.at_ms : from_ms; /* unless it is being loaded */
        desktop->pause.ttl = account_limit(supervisor, holdings->workspace, LIMIT_PAUSE_TTL);
    }
}

void lease_set_status(Supervisor *supervisor, Lease *lease, Status status, int64_t from_ms)
{
    LeaseRecord *record = &lease->record;
    bool is_billed_alike = status_row(record->kind, status)->billing == lease_status(record)->billing;
    holdings_review_by(supervisor, lease->holdings, 0);
    if (record->kind != KIND_DESKTOP)
        timer_set(supervisor, TIMER_READY, 0);
    if (is_billed_alike) {
        record->status = status;
        return;
    }
    count_time(supervisor, lease, status, from_ms);
    Meter *before = lease_meter(lease);
    record->status = status;
    if (before)
        meter_stop(supervisor, before);
    Meter *after = lease_meter(lease);
    if (after) {
        LedgerRow row = ledger_row_for(record, status == STATUS_PAUSED ? KIND_PAUSE : record->kind);
        meter_start(supervisor, after, lease->holdings, &row, from_ms);
        after->lease_began_at_ms = record->created_at_ms;
    }
}

void lease_open(Supervisor *supervisor, Lease *lease)
{
    LeaseRecord *record = &lease->record;
    record->created_at_ms = supervisor->now_ms;
    lease_set_status(supervisor, lease, STATUS_PENDING, supervisor->now_ms);
    if (record->kind == KIND_DESKTOP) {
        record->desktop.last_used_at_ms = supervisor->now_ms;
        account_reserve(supervisor, lease->holdings->workspace, record, &lease->promised);
        const Group *group = group_find(supervisor, record->run);
        if (group)
            group->listener->opened(supervisor, group->context, record);
    }
    lease_write(supervisor, lease);
    log_resource(LOG_INFO, record->workspace, record->id, "%s %s of %s is %s from %s", kind_names[record->kind],
                 record->id, record->workspace, lease_status(record)->name,
                 *record->parent ? record->parent : record->image);
}

void lease_write(Supervisor *supervisor, Lease *lease)
{
    journal_write(supervisor, CHANGE_LEASE, &lease->record, NULL);
    lease->written = journal_position(supervisor);
    lease->use_is_unwritten = false;
    description_update_soon(supervisor, lease);
}

void lease_write_event(Supervisor *supervisor, const LeaseRecord *record, const char *type, json_t *details)
{
    json_t *all = json_pack("{ss ss so so ss}", "resource", record->id, "kind", kind_names[record->kind], "key",
                            event_text(record->key), "run", event_text(record->run), "image", record->image);
    json_object_update_new(all, details);
    journal_write_event(supervisor, record->workspace, type, all);
}

/* Closing */

static void kill_machine(Supervisor *supervisor, char machine[ID_SIZE])
{
    if (*machine)
        supervisor->hypervisor->kill(supervisor->hypervisor, machine);
    *machine = '\0';
}

void lease_end_other_machine(Supervisor *supervisor, Lease *desktop)
{
    meter_take_network_bytes(supervisor, desktop);
    if (*desktop->other_machine && *desktop->record.desktop.network.rules)
        holdings_review_by(supervisor, desktop->holdings, 0); /* its share of the network bytes comes free */
    kill_machine(supervisor, desktop->other_machine);
    if (desktop->clean_copy.payer)
        timer_set(supervisor, TIMER_CLEAN_COPIES, 0);
    meter_stop(supervisor, &desktop->clean_copy);
}

void lease_end_machine(Supervisor *supervisor, Lease *desktop)
{
    meter_take_network_bytes(supervisor, desktop);
    kill_machine(supervisor, desktop->record.desktop.machine);
}

static void close_desktop(Supervisor *supervisor, Lease *desktop, bool was_running)
{
    LeaseRecord *record = &desktop->record;
    lease_end_other_machine(supervisor, desktop);
    desktop->holdings->counts.closed[record->close_cause]++;
    if (was_running)
        account_refund(supervisor, desktop->holdings->workspace, record);
    if (desktop->pause)
        desktop->pause->is_pause = false;
    desktop->resumption = NULL;
    episode_end_with_desktop(supervisor, desktop);
    record->desktop.frozen_cause = FROZEN_NONE;
    record->desktop.frozen_at_ms = 0;
    if (!TAILQ_EMPTY(&desktop->turns))
        timer_set(supervisor, TIMER_CLEAN_COPIES, 0); /* it may have been waiting for one */
}

void lease_close(Supervisor *supervisor, Lease *lease, CloseCause cause, const char *format, ...)
{
    LeaseRecord *record = &lease->record;
    bool was_live = lease_is_live(record);
    bool was_running = lease_status(record)->runs;
    if (record->status == STATUS_CLOSED)
        return;
    meter_take_network_bytes(supervisor, lease);
    lease_set_status(supervisor, lease, STATUS_CLOSED, supervisor->now_ms);
    TAILQ_INSERT_TAIL(&supervisor->leases->closed, lease, closed_link);
    /* Even one that is only reserved counts against its key, so someone may be waiting for it to go. */
    timer_set(supervisor, TIMER_QUEUE, 0);
    record->closed_at_ms = supervisor->now_ms;
    record->close_cause = cause;
    va_list list;
    va_start(list, format);
    text_vformat(record->closed_reason, sizeof(record->closed_reason), format, list);
    va_end(list);
    kill_machine(supervisor, record->desktop.machine);
    if (!was_live)
        return;

    if (record->kind == KIND_DESKTOP)
        close_desktop(supervisor, lease, was_running);
    lease_write(supervisor, lease);
    lease_write_event(supervisor, record, "closed",
                      json_pack("{ss so}", "close_cause", close_cause_names[cause], "closed_reason",
                                event_text(record->closed_reason)));
    log_resource(cause == CLOSE_FAILURE ? LOG_WARNING : LOG_INFO, record->workspace, record->id,
                 "%s %s of %s closed (%s)", kind_names[record->kind], record->id, record->workspace,
                 record->closed_reason);
}

void lease_reopen(Supervisor *supervisor, Lease *lease)
{
    LeaseRecord *record = &lease->record;
    TAILQ_REMOVE(&supervisor->leases->closed, lease, closed_link);
    lease_set_status(supervisor, lease, STATUS_READY, record->closed_at_ms);
    record->closed_at_ms = 0;
    record->close_cause = CLOSE_NONE;
    *record->closed_reason = '\0';
    lease_write(supervisor, lease);
    log_resource(LOG_WARNING, record->workspace, record->id, "%s %s of %s stays: its end could not be recorded",
                 kind_names[record->kind], record->id, record->workspace);
}

void leases_collect(Supervisor *supervisor)
{
    FOR_EACH_SAFELY (Lease, lease, &supervisor->leases->closed, closed_link) {
        if (!journal_has_committed(supervisor, lease->written))
            continue;
        kill_machine(supervisor, lease->kept_machine);
        if (lease->users > 0)
            continue;
        TAILQ_REMOVE(&supervisor->leases->closed, lease, closed_link);
        stored_release(supervisor, &lease->snapshot);
        stored_release(supervisor, &lease->episode_origin);
        stored_release(supervisor, &lease->pause);
        lease_free(supervisor, lease);
    }
    stored_collect(supervisor);
    descriptions_update(supervisor);
}

/* Use */

void lease_count_user(Supervisor *supervisor, Lease *lease, int change, bool is_use)
{
    LeaseRecord *record = &lease->record;
    lease->users += change;
    if (record->kind == KIND_DESKTOP)
        record->desktop.requests = lease->users;
    if (record->status == STATUS_CLOSED)
        timer_set(supervisor, TIMER_COLLECT, 0);
    /* A stored count of requests must not outlast them, even while it is paused. */
    if (record->kind != KIND_DESKTOP || !lease_is_live(record))
        return;
    if (is_use) {
        record->desktop.last_used_at_ms = supervisor->now_ms;
        lease->tries_pause_at_ms = 0;
    }
    lease->use_is_unwritten = true;
    write_use_soon(supervisor);
    holdings_review_by(supervisor, lease->holdings, MIN(lease_idle_at_ms(record), lease_expires_at_ms(record)));
}

void supervisor_begin_use(Supervisor *supervisor, Lease *lease)
{
    lease_count_user(supervisor, lease, +1, true);
}

void supervisor_end_use(Supervisor *supervisor, Lease *lease)
{
    lease_count_user(supervisor, lease, -1, true);
}

void leases_write_use(Supervisor *supervisor)
{
    FOR_EACH_LIVE (lease, supervisor, NULL)
        if (lease->use_is_unwritten)
            lease_write(supervisor, lease);
}

/* Questions */

const LeaseRecord *lease_record(const Lease *lease)
{
    return &lease->record;
}

bool desktop_is_awake(const Lease *desktop)
{
    return !desktop->pause;
}

Purpose lease_purpose(const Lease *desktop)
{
    return desktop->purpose;
}

Lease *supervisor_find_lease(const Supervisor *supervisor, const char *id)
{
    return index_first(&supervisor->leases->lease_ids, id);
}

Lease *lease_find_by_machine(const Supervisor *supervisor, const char *machine)
{
    Lease *lease;
    TAILQ_FOREACH (lease, &supervisor->leases->all, link)
        if (text_equal(lease->record.desktop.machine, machine) || text_equal(lease->other_machine, machine))
            break;
    return lease;
}

Lease *supervisor_next_live(const Supervisor *supervisor, const Workspace *workspace, const Lease *previous)
{
    Lease *lease = previous    ? workspace ? TAILQ_NEXT(previous, holdings_link) : TAILQ_NEXT(previous, link)
                      : workspace ? TAILQ_FIRST(&holdings_of(supervisor, workspace)->leases)
                               : TAILQ_FIRST(&supervisor->leases->all);
    while (lease && !lease_is_live(&lease->record))
        lease = workspace ? TAILQ_NEXT(lease, holdings_link) : TAILQ_NEXT(lease, link);
    return lease;
}
