/* Reset: start a second machine, commit the swap, kill the first. Until the commit the old machine is untouched, so a
 * failure or a crash at any point leaves a working desktop. */
#include "start.h"

typedef struct Reset {
    Operation operation; /* its subject is the state, or the desktop itself; its result is the desktop */
    int tries;
} Reset;

static void swap_machines(Operation *operation)
{
    Resource *desktop = operation->results[0];
    if (!*desktop->other_machine)
        return;
    char outgoing[ID_SIZE];
    TEXT_COPY(outgoing, desktop->record.machine);
    TEXT_COPY(desktop->record.machine, desktop->other_machine);
    TEXT_COPY(desktop->other_machine, outgoing);
    resource_write(operation->supervisor, desktop);
}

/* The old episode has ended for good, and the new one must not be scored on the old contents. */
static void swap_back(Operation *operation)
{
    if (*operation->results[0]->other_machine)
        episode_end(operation->supervisor, operation->results[0], NULL, "its reset was undone");
    swap_machines(operation);
}

static void kill_other_machine(Operation *operation)
{
    resource_kill(operation->supervisor, operation->results[0]->other_machine);
}

static void start_machine(Operation *operation);

static void on_machine_started(void *context, const Error *error)
{
    Reset *reset = context;
    Operation *operation = &reset->operation;
    supervisor_catch_up(operation->supervisor);

    if (error && operation_is_intact(operation) && start_deserves_retry(operation->results[0], reset->tries, error)) {
        start_machine(operation);
        return;
    }
    if (error)
        operation_fail(operation, "reset the desktop, which runs on as it was", error);
    if (operation_is_intact(operation)) {
        Resource *desktop = operation->results[0];
        episode_end(operation->supervisor, desktop, NULL, "");
        episode_begin(operation->supervisor, desktop);
        event_about(operation->supervisor, &desktop->record, "reset", json_object());
        swap_machines(operation);
        operation->undo = swap_back;
    }
    operation_conclude(operation);
}

static void start_machine(Operation *operation)
{
    Hypervisor *hypervisor = operation->supervisor->hypervisor;
    Resource *desktop = operation->results[0];
    Source source = resource_source(operation->subject);
    ((Reset *)operation)->tries++;
    operation->finish = kill_other_machine;
    id_new(ID_MACHINE, desktop->other_machine);
    hypervisor->start(hypervisor, desktop->other_machine, &source, desktop->record.id, on_machine_started, operation);
}

static bool fits(const Record *origin, const Record *desktop, Refusal *refusal)
{
    return text_equal(origin->image_id, desktop->image_id) ||
           refuse(refusal, REFUSAL_CONFLICT,
                  "state %s was saved on image %s (%s) and desktop %s runs %s (%s). Fork the state instead.",
                  origin->id, origin->image, origin->image_id, desktop->id, desktop->image, desktop->image_id);
}

void supervisor_reset(Supervisor *supervisor, Resource *desktop, Resource *state, Reply reply)
{
    Resource *origin = state ? state : desktop;
    Refusal refusal;
    if (!record_is_ready(&desktop->record, &refusal)) {
        reply_refusal(reply, &refusal, desktop);
    } else if (!record_is_ready(&origin->record, &refusal) || !fits(&origin->record, &desktop->record, &refusal) ||
               !supervisor_is_available(supervisor, &refusal)) {
        reply_refusal(reply, &refusal, origin);
    } else {
        Operation *operation = operation_new(supervisor, sizeof(Reset), origin, reply);
        operation_add_result(operation, desktop);
        operation_take_turn(operation, desktop, start_machine);
    }
}
