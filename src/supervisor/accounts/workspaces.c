/* Finding the workspaces, the switches and the prices. */
#include "internal.h"

#include <string.h>

Workspace *workspace_add(Supervisor *supervisor, const WorkspaceRecord *record)
{
    Accounts *accounts = supervisor->accounts;
    Workspace *workspace = NEW(Workspace);
    workspace->record = *record;
    TEXT_COPY(workspace->use.workspace, record->name);
    index_add(&accounts->workspace_names, record->name, &workspace->by_name, workspace);

    /* From the end, since a start-up adds them in order. */
    Workspace *earlier = TAILQ_LAST(&accounts->workspaces, Workspaces);
    while (earlier && strcmp(earlier->record.name, record->name) > 0)
        earlier = TAILQ_PREV(earlier, Workspaces, link);
    if (earlier)
        TAILQ_INSERT_AFTER(&accounts->workspaces, earlier, workspace, link);
    else
        TAILQ_INSERT_HEAD(&accounts->workspaces, workspace, link);
    return workspace;
}

void workspace_free(Supervisor *supervisor, Workspace *workspace)
{
    TAILQ_REMOVE(&supervisor->accounts->workspaces, workspace, link);
    index_remove(&workspace->by_name);
    free(workspace);
}

Workspace *supervisor_next_workspace(const Supervisor *supervisor, const Workspace *previous)
{
    Workspace *workspace = previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&supervisor->accounts->workspaces);
    while (workspace && workspace->is_uncommitted)
        workspace = TAILQ_NEXT(workspace, link);
    return workspace;
}

Workspace *supervisor_find_workspace(const Supervisor *supervisor, const char *name)
{
    Workspace *workspace = index_first(&supervisor->accounts->workspace_names, name);
    return workspace && !workspace->is_uncommitted ? workspace : NULL;
}

const WorkspaceRecord *workspace_record(const Workspace *workspace)
{
    return &workspace->record;
}

int64_t workspace_credit_micros(const Workspace *workspace)
{
    return workspace->use.credit_micros;
}

Limits supervisor_ceilings(const Supervisor *supervisor, const Workspace *workspace)
{
    return tier_ceilings(&supervisor->caps.tiers, workspace->record.tier, &workspace->record.overrides);
}

const Switches *accounts_switches(const Supervisor *supervisor)
{
    return &supervisor->accounts->switches;
}

const Prices *supervisor_prices(const Supervisor *supervisor, size_t *count)
{
    *count = supervisor->accounts->price_count;
    return supervisor->accounts->prices;
}

const Prices *accounts_prices_at(const Supervisor *supervisor, int64_t at_ms)
{
    return prices_at(supervisor->accounts->prices, supervisor->accounts->price_count, at_ms);
}
