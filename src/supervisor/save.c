/* Save: admit, commit, capture, commit, reply. */
#include "operation.h"

static void mark_saved(Operation *operation)
{
    Resource *state = operation->results[0];
    state->record.status = STATUS_READY;
    state->record.size_bytes = operation->captured_bytes;
    resource_write(operation->supervisor, state);
    event_about(operation->supervisor, &state->record, "saved", json_pack("{ss}", "parent", state->record.parent));
    operation_conclude(operation);
}

void supervisor_save(Supervisor *supervisor, const Caller *caller, Resource *desktop, const Terms *terms, Reply reply)
{
    Refusal refusal;
    Record model = resource_offspring(desktop);
    model.kind = KIND_STATE;
    TEXT_COPY(model.key, caller->key);
    Standing standing = supervisor_standing(supervisor, caller);
    Demand demand = {.asks = {[LIMIT_SPEND_CAP_MICROS] = 1, [LIMIT_MAX_STATES] = 1, [LIMIT_STORAGE_BYTES] = 1}};
    if (!record_is_ready(&desktop->record, &refusal) ||
        !terms_apply(&standing.workspace.limits, terms, &model, &refusal) ||
        !supervisor_admits(supervisor, &standing, &demand, &refusal)) {
        reply_refusal(reply, &refusal, desktop);
        return;
    }

    Operation *operation = operation_new(supervisor, sizeof(Operation), desktop, reply);
    operation->undo = operation_close_results;
    operation_add_result(operation, resource_reserve(supervisor, &model));
    resource_open(supervisor, operation->results[0]);
    operation_capture(operation, model.snapshot, true, mark_saved);
}
