/* What the operator sets: workspaces and their limits, prices, caps, images. */
#include "operation.h"

#include <errno.h>

#include <deskd/memory.h>

typedef struct WorkspaceChange {
    Operation operation;
    Workspace *workspace;
    WorkspaceRecord before;
} WorkspaceChange;

typedef struct PriceChange {
    Operation operation;
    Prices before;
} PriceChange;

static void restore_workspace(Operation *operation)
{
    WorkspaceChange *change = (WorkspaceChange *)operation;
    change->workspace->record = change->before;
    journal_write(operation->supervisor, CHANGE_WORKSPACE, &change->before, NULL);
}

void supervisor_put_workspace(Supervisor *supervisor, const WorkspaceRecord *record, Reply reply)
{
    Refusal refusal;
    if (!supervisor_takes_changes(supervisor, &refusal)) {
        reply_refusal(reply, &refusal, NULL);
        return;
    }

    WorkspaceChange *change = operation_new(supervisor, sizeof(WorkspaceChange), NULL, reply);
    change->workspace = supervisor_find_workspace(supervisor, record->name);
    if (change->workspace) {
        change->before = change->workspace->record;
        change->operation.undo = restore_workspace;
        change->workspace->record = *record;
    } else {
        change->workspace = workspace_add(supervisor, record);
    }
    journal_write(supervisor, CHANGE_WORKSPACE, record, NULL);

    char reason[REASON_SIZE];
    if (*record->suspended_reason)
        workspace_close_desktops(supervisor, change->workspace, CLOSE_SUSPENDED,
                                 TEXT_FORMAT(reason, "workspace suspended: %s", record->suspended_reason));
    operation_conclude(&change->operation);
}

void prices_add(Supervisor *supervisor, const Prices *prices)
{
    supervisor->prices = memory_grow(supervisor->prices, supervisor->price_count, sizeof(Prices));
    supervisor->prices[supervisor->price_count++] = *prices;
}

void prices_publish(Supervisor *supervisor, const Prices *rates)
{
    Prices prices = *rates;
    prices.version = (int64_t)supervisor->price_count + 1;
    prices.effective_at_ms = supervisor->now_ms;
    prices_add(supervisor, &prices);
    journal_write(supervisor, CHANGE_PRICES, &prices, NULL);
}

/* A row may have used the version already, so it stays, and another one restores the rates. */
static void restore_prices(Operation *operation)
{
    prices_publish(operation->supervisor, &((PriceChange *)operation)->before);
}

void supervisor_put_prices(Supervisor *supervisor, const Prices *rates, Reply reply)
{
    Refusal refusal;
    if (!supervisor_takes_changes(supervisor, &refusal)) {
        reply_refusal(reply, &refusal, NULL);
        return;
    }
    PriceChange *change = operation_new(supervisor, sizeof(PriceChange), NULL, reply);
    change->before = supervisor->prices[supervisor->price_count - 1];
    change->operation.undo = restore_prices;
    prices_publish(supervisor, rates);
    operation_conclude(&change->operation);
}

const Prices *supervisor_prices(const Supervisor *supervisor, size_t *count)
{
    *count = supervisor->price_count;
    return supervisor->prices;
}

const HostCaps *supervisor_caps(const Supervisor *supervisor)
{
    return &supervisor->caps;
}

void supervisor_set_caps(Supervisor *supervisor, const HostCaps *caps)
{
    supervisor->caps = *caps;
}

bool supervisor_delete_image(Supervisor *supervisor, const char *name, Refusal *refusal)
{
    FOR_EACH_LIVE (resource, supervisor)
        if (text_equal(resource->record.image, name))
            return refuse(refusal, REFUSAL_CONFLICT, "image \"%s\" is in use by %s %s of workspace \"%s\".", name,
                          kind_names[resource->record.kind], resource->record.id, resource->record.workspace);

    Error error;
    int result = supervisor->hypervisor->delete_image(supervisor->hypervisor, name, &error);
    return result >= 0 ||
           refuse(refusal, result == -ENOENT ? REFUSAL_NOT_FOUND : REFUSAL_CONFLICT, "%s", error.message);
}
