/* A pause is a durable capture after which the machine ends, and a resume a start from that snapshot.
 *
 * The machine stands still from before the capture, so nothing that it does is lost with it. The status "pausing" and
 * the snapshot's name are committed first, so a start-up finishes a pause whose snapshot is whole. A resume keeps the
 * snapshot until the new machine is committed, and whatever goes wrong before then leaves the desktop paused. */
#include "queue.h"

#include <sys/param.h>

#include <deskd/log.h>

#define IDLE_RETRY_MS (10 * SECOND_MS)
#define SHUTDOWN_RETRY_MS (2 * SECOND_MS)

enum {
    SHUTDOWN_TRIES = 3
};

/* Of a resume that only waits for the pause or the resume that is under way. */
static const OperationKind waiting_kind = {sizeof(Operation), .succeeds_uncommitted = true, .takes_any_status = true};

static Operation *operation_on(Supervisor *supervisor, const OperationKind *kind, Lease *desktop, Reply reply)
{
    Operation *operation = operation_new(supervisor, kind, NULL, reply);
    operation->desktop = desktop;
    operation->keeps_turn = true;
    operation_add_result(operation, desktop);
    return operation;
}

static void change_status(Supervisor *supervisor, Lease *desktop, Status status)
{
    lease_set_status(supervisor, desktop, status, supervisor->now_ms);
    timer_set(supervisor, TIMER_QUEUE, 0); /* a slot may be free, and a start may wait for the old status in vain */
}

/* Its slot and what is left of its reservation go back. The caller writes the record. */
static void become_paused(Supervisor *supervisor, Lease *desktop)
{
    LeaseRecord *record = &desktop->record;
    lease_end_machine(supervisor, desktop);
    account_refund(supervisor, desktop->holdings->workspace, record);
    record->desktop.pause.ttl_from_ms = supervisor->now_ms;
    change_status(supervisor, desktop, STATUS_PAUSED);
    disk_replace_machine(supervisor, desktop);
    record->desktop.disk_bytes = desktop->pause->size_bytes;
}

/* Pausing */

typedef struct Pausing {
    Operation operation;
    PauseCause cause;
    bool has_begun;
} Pausing;

void pause_finish(Supervisor *supervisor, Lease *desktop)
{
    LeaseRecord *record = &desktop->record;
    const char *cause = pause_cause_names[record->desktop.pause.cause];
    become_paused(supervisor, desktop);
    /* Nobody asked for this pause, and nobody can end it while the host is off. */
    if (record->desktop.pause.cause == PAUSE_SHUTDOWN)
        record->desktop.pause.ttl_from_ms = 0;
    lease_write(supervisor, desktop);
    lease_write_event(supervisor, record, "paused", json_pack("{ss}", "pause_cause", cause));
    log_resource(LOG_INFO, record->workspace, record->id, "desktop %s of %s is paused (%s)", record->id,
                 record->workspace, cause);
}

void pause_give_up(Supervisor *supervisor, Lease *desktop)
{
    DesktopRecord *record = &desktop->record.desktop;
    supervisor->hypervisor->set_frozen(supervisor->hypervisor, record->machine, record->frozen_cause);
    desktop->pause->is_pause = false;
    stored_release(supervisor, &desktop->pause);
    change_status(supervisor, desktop, STATUS_READY);
    lease_write(supervisor, desktop);
}

static bool may_pause(const Supervisor *supervisor, const Lease *desktop, PauseCause cause, Refusal *refusal)
{
    if (!lease_is_ready(&desktop->record, refusal))
        return false;
    if (desktop->purpose != FOR_CLIENT)
        return refuse(refusal, REFUSAL_CONFLICT, "deskd is driving desktop %s for run %s, so it cannot be paused.",
                      desktop->record.id, desktop->record.run);
    AdmissionFacts facts = supervisor_admission_facts(supervisor, &(Caller){.workspace = desktop->holdings->workspace});
    Demand demand = {.asks = {[LIMIT_MAX_PAUSED] = 1, [LIMIT_STORAGE_BYTES] = 1}};
    /* At a shutdown deskd is stopping, which supervisor_admits would refuse. */
    return cause == PAUSE_SHUTDOWN ? admission_allows(&facts, &demand, CHECK_ALL, refusal)
                                   : supervisor_admits(supervisor, &facts, &demand, refusal);
}

static Progress admit_pause(Operation *operation)
{
    Pausing *pausing = (Pausing *)operation;
    Supervisor *supervisor = operation->supervisor;
    Lease *desktop = operation->desktop;
    LeaseRecord *record = &desktop->record;
    if (record->status == STATUS_PAUSED || !may_pause(supervisor, desktop, pausing->cause, &operation->refusal)) {
        operation->next_stage = NULL;
        return STAGE_DONE;
    }
    pausing->has_begun = true;
    record->desktop.pause.cause = pausing->cause;
    id_new(ID_SNAPSHOT, record->desktop.pause.snapshot);
    lease_hold_pause(supervisor, desktop);
    operation->capture =
        stored_hold(supervisor, desktop->holdings->workspace, desktop->pause->id, &record->image_files);
    operation->capture_kind = CAPTURE_DURABLE;
    change_status(supervisor, desktop, STATUS_PAUSING);
    lease_write(supervisor, desktop);
    return STAGE_DONE;
}

static void on_flushed(void *context, const Error *error)
{
    Operation *operation = context;
    supervisor_catch_up(operation->supervisor);
    /* No later try would mend one that is damaged, and at a shutdown the desktop would be lost for it. */
    if (error && error->code != ENOEXEC && ((Pausing *)operation)->cause != PAUSE_SHUTDOWN)
        operation_fail(operation, "store how the desktop began", error);
    operation_resume(operation);
}

/* A reset or a clean copy may need it after a reboot, and the moment of a fork was not made to last. */
static Progress flush_beginning(Operation *operation)
{
    Hypervisor *hypervisor = operation->supervisor->hypervisor;
    if (!operation->desktop->snapshot)
        return STAGE_DONE;
    hypervisor->flush(hypervisor, operation->desktop->snapshot->id, on_flushed, operation);
    return STAGE_WAITS;
}

static Progress stop_machine(Operation *operation)
{
    Hypervisor *hypervisor = operation->supervisor->hypervisor;
    hypervisor->set_frozen(hypervisor, operation->desktop->record.desktop.machine, true);
    return STAGE_DONE;
}

static Progress mark_paused(Operation *operation)
{
    static const OperationKind paused_kind = {sizeof(Pausing), .succeeds_uncommitted = true, .is_no_use = true};
    operation->kind = &paused_kind;
    pause_finish(operation->supervisor, operation->desktop);
    return STAGE_DONE;
}

/* Its owner chose a pause so as not to lose it, so it runs on. Its ttl still ends it. */
static void put_off_idle_pause(Supervisor *supervisor, Lease *desktop, const Refusal *why)
{
    const LeaseRecord *record = &desktop->record;
    if (!desktop->tries_pause_at_ms) {
        lease_write_event(supervisor, record, "pause_failed", json_pack("{so}", "message", event_text(why->message)));
        log_resource(LOG_WARNING, record->workspace, record->id, "idle desktop %s of %s runs on: %s", record->id,
                     record->workspace, why->message);
    }
    desktop->tries_pause_at_ms = supervisor->now_ms + IDLE_RETRY_MS;
    timer_set(supervisor, TIMER_IDLE_PAUSES, desktop->tries_pause_at_ms);
}

/* A capture may work at a later try: a QEMU that had stopped at its deadline, for one, may have yet to go on. */
static void fail_at_shutdown(Supervisor *supervisor, Lease *desktop, const Refusal *why)
{
    if (why->code == REFUSAL_UNAVAILABLE ||
        (why->code == REFUSAL_DESKTOP_FAILED && ++desktop->failed_pauses < SHUTDOWN_TRIES))
        desktop->tries_pause_at_ms = supervisor->now_ms + SHUTDOWN_RETRY_MS;
    else
        lease_close(supervisor, desktop, CLOSE_FAILURE, NOT_PAUSED_AT_SHUTDOWN, why->message);
}

static void undo_pause(Operation *operation)
{
    const Pausing *pausing = (Pausing *)operation;
    Supervisor *supervisor = operation->supervisor;
    Lease *desktop = operation->desktop;
    if (!lease_is_live(&desktop->record))
        return;
    if (pausing->has_begun)
        pause_give_up(supervisor, desktop);
    if (pausing->cause == PAUSE_IDLE)
        put_off_idle_pause(supervisor, desktop, &operation->refusal);
    else if (pausing->cause == PAUSE_SHUTDOWN)
        fail_at_shutdown(supervisor, desktop, &operation->refusal);
}

void pause_begin(Supervisor *supervisor, Lease *desktop, PauseCause cause, Reply reply)
{
    static const OperationKind kind = {sizeof(Pausing), undo_pause, .takes_any_status = true, .is_no_use = true};
    static const Stage stages[] = {
        stage_take_turn, admit_pause, stage_commit, flush_beginning, stop_machine, stage_capture, mark_paused, NULL,
    };
    Operation *operation = operation_on(supervisor, &kind, desktop, reply);
    ((Pausing *)operation)->cause = cause;
    operation_run(operation, stages);
}

/* From its request until it is committed. A pause meanwhile would be undone by a request that came before it. */
static bool is_being_woken(const Supervisor *supervisor, const Lease *desktop)
{
    const Waiting *waiting;
    TAILQ_FOREACH (waiting, &supervisor->queue->waiting, link)
        if (waiting->request.resumes && waiting->request.parent == desktop)
            return true;
    const Operation *operation;
    TAILQ_FOREACH (operation, &desktop->turns, turn_link)
        if (operation->kind == &waiting_kind)
            return true;
    return desktop->resumption;
}

void supervisor_pause(Supervisor *supervisor, Lease *desktop, Reply reply)
{
    Refusal refusal;
    bool is_starting = desktop->record.status == STATUS_PENDING;
    if (is_starting || is_being_woken(supervisor, desktop)) {
        refuse(&refusal, REFUSAL_CONFLICT, "desktop %s is still %s. Try again in a moment.", desktop->record.id,
               is_starting ? "starting" : "resuming");
        reply_refusal(reply, &refusal, NULL);
    } else {
        pause_begin(supervisor, desktop, PAUSE_CLIENT, reply);
    }
}

void idle_desktops_pause(Supervisor *supervisor)
{
    FOR_EACH_LIVE (desktop, supervisor, NULL) {
        int64_t at_ms = MAX(lease_idle_at_ms(&desktop->record), desktop->tries_pause_at_ms);
        if (desktop->record.desktop.on_idle != ON_IDLE_PAUSE || supervisor->stopping)
            continue;
        if (at_ms <= supervisor->now_ms)
            pause_begin(supervisor, desktop, PAUSE_IDLE, reply_to_nobody());
        else
            timer_set(supervisor, TIMER_IDLE_PAUSES, at_ms);
    }
}

/* Resuming */

typedef struct Resumption {
    Operation operation;
    Launch launch;
} Resumption;

void resume_give_up(Supervisor *supervisor, Lease *desktop, const Refusal *why)
{
    if (desktop->resumption && !desktop->resumption->refusal.code)
        desktop->resumption->refusal = *why;
    desktop->resumption = NULL;
    become_paused(supervisor, desktop);
    lease_write(supervisor, desktop);
}

static void undo_resume(Operation *operation)
{
    if (operation->desktop->resumption == operation)
        resume_give_up(operation->supervisor, operation->desktop, &operation->refusal);
}

static Progress launch_from_pause(Operation *operation)
{
    Lease *desktop = operation->desktop;
    Launch *launch = &((Resumption *)operation)->launch;
    *launch = (Launch){operation, desktop, desktop->record.desktop.machine, .source.is_pause = true,
                       .purpose = "resume the desktop, which stays paused"};
    launch_machine(launch, desktop->pause->id);
    return STAGE_WAITS;
}

static Progress mark_resumed(Operation *operation)
{
    Supervisor *supervisor = operation->supervisor;
    Lease *desktop = operation->desktop;
    change_status(supervisor, desktop, STATUS_READY);
    disk_take_machine(supervisor, desktop);
    lease_write(supervisor, desktop);
    lease_write_event(supervisor, &desktop->record, "resumed", json_object());
    journal_make_provisional(supervisor, 1);
    return STAGE_DONE;
}

static Progress forget_pause(Operation *operation)
{
    static const OperationKind resumed_kind = {sizeof(Resumption), .succeeds_uncommitted = true};
    Lease *desktop = operation->desktop;
    const LeaseRecord *record = &desktop->record;
    operation->kind = &resumed_kind;
    desktop->resumption = NULL;
    stored_release_committed(operation->supervisor, &desktop->pause);
    log_resource(LOG_INFO, record->workspace, record->id, "desktop %s of %s is resumed", record->id, record->workspace);
    return STAGE_DONE;
}

void resume_begin(Supervisor *supervisor, Lease *desktop, const Reservation *reservation, Reply reply)
{
    static const OperationKind kind = {sizeof(Resumption), undo_resume, .takes_any_status = true};
    static const Stage stages[] = {
        stage_take_turn, stage_commit, launch_from_pause, mark_resumed, stage_commit, forget_pause, NULL,
    };
    static const Stage waiting_stages[] = {stage_take_turn, NULL};
    if (desktop->record.status != STATUS_PAUSED) {
        operation_run(operation_on(supervisor, &waiting_kind, desktop, reply), waiting_stages);
        return;
    }
    change_status(supervisor, desktop, STATUS_RESUMING);
    account_reserve(supervisor, desktop->holdings->workspace, &desktop->record, reservation);
    desktop->resumption = operation_on(supervisor, &kind, desktop, reply);
    lease_write(supervisor, desktop);
    operation_run(desktop->resumption, stages);
}
