/* What the operator and the owners set. Each change is committed with its audit entry. */
#include "run.h"

#include <errno.h>

#include <deskd/memory.h>

static void conclude(Supervisor *supervisor, const Audit *audit, Reply reply)
{
    AuditEntry entry = audit->entry;
    entry.at_ms = supervisor->now_ms;
    journal_write(supervisor, CHANGE_AUDIT, &entry, audit->changes);
    event_write(supervisor, entry.workspace, "changed", json_pack("{ss}", "action", entry.action));
    supervisor_stir(supervisor, 0);
    reply_once_committed(supervisor, reply);
}

void supervisor_put_workspace(Supervisor *supervisor, const WorkspaceRecord *record, const int64_t *credit_micros,
                              const Audit *audit, Reply reply)
{
    if (reply_unless_changeable(supervisor, reply))
        return;
    Workspace *workspace = supervisor_find_workspace(supervisor, record->name);
    if (!workspace)
        workspace = workspace_add(supervisor, record);
    workspace->record = *record;
    journal_write(supervisor, CHANGE_WORKSPACE, record, NULL);
    if (credit_micros) {
        workspace->tally.credit_micros = *credit_micros;
        quota_write(supervisor, workspace);
    }

    char reason[REASON_SIZE];
    if (*record->suspended_reason)
        workspace_halt(supervisor, workspace, CLOSE_SUSPENDED,
                       TEXT_FORMAT(reason, "workspace suspended: %s", record->suspended_reason));
    budget_enforce(supervisor, workspace);
    conclude(supervisor, audit, reply);
}

void supervisor_put_key(Supervisor *supervisor, const KeyRecord *record, const Audit *audit, Reply reply)
{
    /* Like a close, a revocation acts even while the database cannot be written. */
    if (!record->revoked_at_ms && reply_unless_changeable(supervisor, reply))
        return;
    Key *key = key_find(supervisor, record->id);
    if (!key)
        key = key_add(supervisor, record);
    key->record = *record;
    journal_write(supervisor, CHANGE_KEY, record, NULL);
    supervisor->sweep_keys_at_ms = 0;

    FOR_EACH_RUNNING (run, supervisor)
        if (record->revoked_at_ms && text_equal(run->record.key, record->id))
            run_end(supervisor, run, RUN_CANCELLED, "its key was revoked");
    conclude(supervisor, audit, reply);
}

void supervisor_put_switches(Supervisor *supervisor, const Switches *switches, const Audit *audit, Reply reply)
{
    if (reply_unless_changeable(supervisor, reply))
        return;
    supervisor->switches = *switches;
    journal_write(supervisor, CHANGE_SWITCHES, switches, NULL);
    conclude(supervisor, audit, reply);
}

void supervisor_adjust(Supervisor *supervisor, const LedgerRow *row, const Audit *audit, Reply reply)
{
    if (reply_unless_changeable(supervisor, reply))
        return;
    Workspace *workspace = supervisor_find_workspace(supervisor, row->workspace);
    meter_append(supervisor, workspace, row);
    budget_enforce(supervisor, workspace);
    conclude(supervisor, audit, reply);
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

void supervisor_put_prices(Supervisor *supervisor, const Prices *rates, const Audit *audit, Reply reply)
{
    if (reply_unless_changeable(supervisor, reply))
        return;
    prices_publish(supervisor, rates);
    conclude(supervisor, audit, reply);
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
    supervisor_stir(supervisor, 0);
}

bool supervisor_delete_image(Supervisor *supervisor, const char *name, Refusal *refusal)
{
    FOR_EACH_LIVE (resource, supervisor)
        if (text_equal(resource->record.image, name))
            return refuse(refusal, REFUSAL_CONFLICT, "image \"%s\" is in use by %s %s of workspace \"%s\".", name,
                          kind_names[resource->record.kind], resource->record.id, resource->record.workspace);
    FOR_EACH_RUNNING (run, supervisor)
        for (int64_t i = 0; i < run->record.task_count; i++)
            if (text_equal(run->tasks[i].record.image, name))
                return refuse(refusal, REFUSAL_CONFLICT, "image \"%s\" is in use by run %s of workspace \"%s\".", name,
                              run->record.id, run->record.workspace);

    Error error;
    int result = supervisor->hypervisor->delete_image(supervisor->hypervisor, name, &error);
    return result >= 0 ||
           refuse(refusal, result == -ENOENT ? REFUSAL_NOT_FOUND : REFUSAL_CONFLICT, "%s", error.message);
}
