/* Reset: start a second machine, commit the swap, kill the first. Until the commit the old machine is untouched, so a
 * failure or a crash at any point leaves a working desktop.
 *
 * The operation's subject is the state, or the desktop itself; its result is the desktop. */
#include "start.h"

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
        episode_end_invalid(operation->supervisor, operation->results[0], INVALID_HOST, "its reset was undone");
    swap_machines(operation);
}

static void kill_other_machine(Operation *operation)
{
    resource_kill(operation->supervisor, operation->results[0]->other_machine);
}

static void on_machine_started(Operation *operation)
{
    Resource *desktop = operation->results[0];
    char former_origin[ID_SIZE];
    TEXT_COPY(former_origin, episode_snapshot(&desktop->record));
    episode_end(operation->supervisor, desktop, NULL);
    episode_begin(operation->supervisor, desktop, &operation->subject->record);
    event_about(operation->supervisor, &desktop->record, "reset", json_object());
    swap_machines(operation);
    snapshot_let_go(operation->supervisor, former_origin);
    operation->undo = swap_back;
    operation_conclude(operation);
}

static void start_machine(Operation *operation)
{
    Source source = resource_source(operation->subject);
    operation->finish = kill_other_machine;
    start_other_machine(operation, &source, "reset the desktop, which runs on as it was", on_machine_started);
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
        Operation *operation = operation_new(supervisor, sizeof(Operation), origin, reply);
        operation_add_result(operation, desktop);
        operation_take_turn(operation, desktop, start_machine);
    }
}
