/* Create and fork: once admitted, commit, capture the parent if it is a desktop, start every copy, commit, reply. */
#include "start.h"

#include <errno.h>

#include <deskd/log.h>

#include "run.h"

typedef struct Start Start;

typedef struct Copy {
    Start *start;
    Resource *desktop;
    int tries;
} Copy;

struct Start {
    Operation operation;
    size_t starting; /* machines that the hypervisor has yet to report on */
    Copy copies[];
};

static void start_machine(Copy *copy);

static bool deserves_retry(const Resource *desktop, int tries, const Error *error)
{
    if (tries > 1 || error->code == ENOEXEC || error->code == ENOSPC || error->code == ENOTCONN)
        return false;
    log_resource(LOG_WARNING, desktop->record.workspace, desktop->record.id, "desktop %s gets a second try: %s",
                 desktop->record.id, error->message);
    return true;
}

static void mark_running(Supervisor *supervisor, Resource *desktop)
{
    Record *record = &desktop->record;
    record->status = STATUS_READY;
    episode_begin(supervisor, desktop, record);
    resource_write(supervisor, desktop);
    desktop->workspace->counts.started++;
    desktop->workspace->counts.start_ms += supervisor->now_ms - record->created_at_ms;
    event_about(supervisor, record, "started", json_pack("{so}", "parent", event_text(record->parent)));
    supervisor_stir(supervisor, 0);
}

static void finish_starting(Operation *operation)
{
    for (size_t i = 0; i < operation->result_count && operation_is_intact(operation); i++)
        mark_running(operation->supervisor, operation->results[i]);
    operation_conclude(operation);
}

static void on_machine_started(void *context, const Error *error)
{
    Copy *copy = context;
    Operation *operation = &copy->start->operation;
    supervisor_catch_up(operation->supervisor);
    copy->start->starting--;
    if (error && error->code != ECANCELED && error->code != ENOSPC && error->code != ENOTCONN)
        plan_note_failed_image(operation->supervisor, copy->desktop->record.image_id);

    if (error && operation_is_intact(operation) && deserves_retry(copy->desktop, copy->tries, error))
        start_machine(copy);
    else if (error)
        operation_fail(operation, "start the desktop", error);

    /* All or none: closing the others also cuts their starts short. */
    if (!operation_is_intact(operation))
        operation_close_results(operation);
    if (copy->start->starting == 0)
        finish_starting(operation);
}

static void start_machine(Copy *copy)
{
    Hypervisor *hypervisor = copy->start->operation.supervisor->hypervisor;
    Record *record = &copy->desktop->record;
    Source source = resource_source(copy->desktop);
    id_new(ID_MACHINE, record->machine);
    copy->tries++;
    copy->start->starting++;
    hypervisor->start(hypervisor, record->machine, &source, record->id, on_machine_started, copy);
}

static void start_machines(Operation *operation)
{
    Start *start = (Start *)operation;
    for (size_t i = 0; i < operation->result_count; i++) {
        start->copies[i] = (Copy){start, operation->results[i], 0};
        start_machine(&start->copies[i]);
    }
}

/* The parent is spared if its heir could only fail: things may have changed during the capture. */
static bool can_inherit(const Supervisor *supervisor, const Record *heir, Refusal *refusal)
{
    const Run *run = run_find(supervisor, heir->run);
    if (*heir->run && (!run || run->record.status != RUN_RUNNING))
        return refuse(refusal, REFUSAL_NOT_FOUND, "run %s has ended. Nothing was started.", heir->run);
    return supervisor_is_available(supervisor, refusal);
}

/* The slot passes within one callback, so no other request can take it and no count is ever over. */
static void succeed_parent(Operation *operation)
{
    Resource *heir = operation->results[operation->result_count - 1];
    if (!can_inherit(operation->supervisor, &heir->record, &operation->refusal)) {
        operation_conclude(operation);
        return;
    }
    resource_close(operation->supervisor, operation->subject, CLOSE_CLIENT, CLOSED_BY_CLIENT);
    resource_open(operation->supervisor, heir);
    operation_commit(operation, start_machines);
}

/* The part of `whole` that falls to one of `count`; the parts add up exactly. */
static int64_t part_of(int64_t whole, size_t index, size_t count)
{
    return share_of(whole, (int64_t)index + 1, (int64_t)count) - share_of(whole, (int64_t)index, (int64_t)count);
}

void start_begin(Supervisor *supervisor, const StartRequest *request, const Plan *plan, Reply reply)
{
    size_t count = (size_t)request->count;
    Reservation all = admission_reservation(&plan->standing, &plan->demand);
    Operation *operation = operation_new(supervisor, sizeof(Start) + count * sizeof(Copy), plan->parent, reply);
    operation->undo = operation_close_results;
    for (size_t i = 0; i < count; i++) {
        Resource *desktop = resource_reserve(supervisor, &plan->model);
        desktop->promised = (Reservation){
            .day_vcpu_seconds = all.day_vcpu_seconds / request->count,
            .month_vcpu_seconds = all.month_vcpu_seconds / request->count,
            .credit_vcpu_seconds = part_of(all.credit_vcpu_seconds, i, count),
            .credit_micros = part_of(all.credit_micros, i, count),
        };
        operation_add_result(operation, desktop);
        if (i < count - request->close_parent)
            resource_open(supervisor, desktop);
    }

    /* The moment of a fork need not be durable: it matters only to its copies, and none outlives the host's uptime. */
    if (plan->parent && plan->parent->record.kind == KIND_DESKTOP)
        operation_capture(operation, plan->model.snapshot, false,
                          request->close_parent ? succeed_parent : start_machines);
    else
        operation_commit(operation, start_machines);
}

static void on_other_machine_started(void *context, const Error *error)
{
    Operation *operation = context;
    supervisor_catch_up(operation->supervisor);
    if (error && operation_is_intact(operation) && deserves_retry(operation->results[0], operation->tries, error)) {
        start_other_machine(operation, &operation->source, operation->purpose, operation->next);
        return;
    }
    if (error)
        operation_fail(operation, operation->purpose, error);
    (operation_is_intact(operation) ? operation->next : operation_conclude)(operation);
}

void start_other_machine(Operation *operation, const Source *source, const char *purpose, Step next)
{
    Hypervisor *hypervisor = operation->supervisor->hypervisor;
    Resource *desktop = operation->results[0];
    operation->source = *source;
    operation->purpose = purpose;
    operation->next = next;
    operation->tries++;
    id_new(ID_MACHINE, desktop->other_machine);
    hypervisor->start(hypervisor, desktop->other_machine, source, desktop->record.id, on_other_machine_started,
                      operation);
}
