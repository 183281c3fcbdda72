/* What a client may do to a record without touching its machine: change its terms, or close it. */
#include "operation.h"

#include <sys/param.h>

#include <deskd/lease.h>

typedef struct Amendment {
    Operation operation;
    Record before;
} Amendment;

static bool apply_desktop_ttl(const Supervisor *supervisor, int64_t asked, Record *record, Refusal *refusal)
{
    if (asked > 0 && asked <= record->ttl) {
        record->ttl = asked;
        return true;
    }
    const Workspace *workspace = supervisor_find_workspace(supervisor, record->workspace);
    int64_t granted;
    if (!lease_grant_ttl(&workspace->record.limits, asked, record->shape.vcpus, &granted, refusal))
        return false;
    /* Asking for more never gives less, even after max_ttl was lowered. */
    record->ttl = asked > 0 ? MAX(granted, record->ttl) : granted;
    return true;
}

bool terms_apply(const Supervisor *supervisor, const Terms *terms, Record *record, Refusal *refusal)
{
    if (terms->name)
        TEXT_COPY(record->name, terms->name);
    if (terms->labels)
        TEXT_COPY(record->labels, terms->labels);
    if (terms->idle_timeout)
        record->idle_timeout = lease_grant_idle_timeout(*terms->idle_timeout);
    if (terms->ttl && record->kind == KIND_STATE)
        record->ttl = MAX(0, MIN(*terms->ttl, LEASE_SECONDS_MAX));
    else if (terms->ttl)
        return apply_desktop_ttl(supervisor, *terms->ttl, record, refusal);
    return true;
}

static void restore_terms(Operation *operation)
{
    const Record *before = &((Amendment *)operation)->before;
    Resource *resource = operation->results[0];
    if (!record_is_live(&resource->record))
        return;
    TEXT_COPY(resource->record.name, before->name);
    TEXT_COPY(resource->record.labels, before->labels);
    resource->record.idle_timeout = before->idle_timeout;
    resource->record.ttl = before->ttl;
    resource_write(operation->supervisor, resource);
}

void supervisor_amend(Supervisor *supervisor, Resource *resource, const Terms *terms, Reply reply)
{
    Refusal refusal;
    Record amended = resource->record;
    if (!record_is_ready(&amended, &refusal) || !terms_apply(supervisor, terms, &amended, &refusal) ||
        !supervisor_takes_changes(supervisor, &refusal)) {
        reply_refusal(reply, &refusal, resource);
        return;
    }

    Amendment *amendment = operation_new(supervisor, sizeof(Amendment), NULL, reply);
    amendment->before = resource->record;
    amendment->operation.undo = restore_terms;
    resource->record = amended;
    operation_add_result(&amendment->operation, resource);
    resource_write(supervisor, resource);
    operation_conclude(&amendment->operation);
}

void supervisor_close(Supervisor *supervisor, Resource *const *resources, size_t count, Reply reply)
{
    Operation *operation = operation_new(supervisor, sizeof(Operation), NULL, reply);
    for (size_t i = 0; i < count; i++) {
        operation_add_result(operation, resources[i]);
        resource_close(supervisor, resources[i], CLOSE_CLIENT, CLOSED_BY_CLIENT);
    }
    operation_conclude_regardless(operation);
}
