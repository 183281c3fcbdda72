/* Save: admit, commit, capture, commit, reply. */
#include "operation.h"

static void mark_saved(Operation *operation)
{
    Resource *state = operation->results[0];
    state->record.status = STATUS_READY;
    state->record.size_bytes = operation->captured_bytes;
    resource_write(operation->supervisor, state);
    operation_conclude(operation);
}

void supervisor_save(Supervisor *supervisor, Resource *desktop, const Terms *terms, Reply reply)
{
    Refusal refusal;
    Record model = resource_offspring(desktop);
    model.kind = KIND_STATE;
    if (!record_is_ready(&desktop->record, &refusal) || !terms_apply(supervisor, terms, &model, &refusal) ||
        !supervisor_admits(supervisor, desktop->workspace, &(Demand){.states = 1}, &refusal)) {
        reply_refusal(reply, &refusal, desktop);
        return;
    }

    Operation *operation = operation_new(supervisor, sizeof(Operation), desktop, reply);
    operation->undo = operation_close_results;
    operation_add_result(operation, resource_reserve(supervisor, &model));
    resource_open(supervisor, operation->results[0]);
    operation_capture(operation, mark_saved);
}
