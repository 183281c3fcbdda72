/* What a client may do to a record without touching its machine: change its terms, or close it. */
#include "operation.h"

#include <sys/param.h>

#include <deskd/lease.h>

typedef struct Amendment {
    Operation operation;
    Record before;
} Amendment;

static bool apply_desktop_ttl(const Limits *limits, int64_t asked, Record *record, Refusal *refusal)
{
    if (asked > 0 && asked <= record->ttl) {
        record->ttl = asked;
        return true;
    }
    int64_t granted;
    if (!lease_grant_ttl(limits, asked, record->shape.vcpus, &granted, refusal))
        return false;
    /* Asking for more never gives less, even after max_ttl was lowered. */
    record->ttl = asked > 0 ? MAX(granted, record->ttl) : granted;
    return true;
}

bool terms_apply(const Limits *limits, const Terms *terms, Record *record, Refusal *refusal)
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
        return apply_desktop_ttl(limits, *terms->ttl, record, refusal);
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

/* What a lease of that length needs beyond what the desktop holds. Shortening one gives nothing back before its close.
 */
static Demand extension_demand(const Standing *standing, const Record *record)
{
    Demand demand = {0};
    int64_t more = record->kind == KIND_DESKTOP ? record->ttl - record->reservation.ttl : 0;
    if (more > 0)
        demand_add_leases(&demand, &standing->prices, &record->shape, more, 1);
    demand.asks[LIMIT_STARTS_PER_DAY] = demand.asks[LIMIT_MAX_VCPUS] = 0;
    return demand;
}

void supervisor_amend(Supervisor *supervisor, Resource *resource, const Terms *terms, Reply reply)
{
    Caller holder = {.workspace = resource->workspace};
    TEXT_COPY(holder.key, resource->record.key);
    Standing standing = supervisor_standing(supervisor, &holder);
    Refusal refusal;
    Record amended = resource->record;
    bool allowed = record_is_ready(&amended, &refusal) && supervisor_takes_changes(supervisor, &refusal) &&
                   terms_apply(&standing.workspace.limits, terms, &amended, &refusal);
    Demand demand = extension_demand(&standing, &amended);
    bool extends = demand.asks[LIMIT_VCPU_SECONDS_PER_DAY] > 0;
    if (!allowed || (extends && !admission_allows(&standing, &demand, CHECK_QUOTAS, &refusal))) {
        reply_refusal(reply, &refusal, resource);
        return;
    }

    Amendment *amendment = operation_new(supervisor, sizeof(Amendment), NULL, reply);
    amendment->before = resource->record;
    amendment->operation.undo = restore_terms;
    resource->record = amended;
    Reservation more = admission_reservation(&standing, &demand);
    if (extends)
        quota_reserve(supervisor, resource, &more);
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
