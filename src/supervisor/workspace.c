#include "internal.h"

#include <string.h>

#include <deskd/memory.h>

Workspace *workspace_add(Supervisor *supervisor, const WorkspaceRecord *record)
{
    Workspace *workspace = NEW(Workspace);
    workspace->record = *record;

    Workspace *later = TAILQ_FIRST(&supervisor->workspaces);
    while (later && strcmp(later->record.name, record->name) < 0)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, workspace, link);
    else
        TAILQ_INSERT_TAIL(&supervisor->workspaces, workspace, link);
    return workspace;
}

Workspace *supervisor_next_workspace(const Supervisor *supervisor, const Workspace *previous)
{
    return previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&supervisor->workspaces);
}

Workspace *supervisor_find_workspace(const Supervisor *supervisor, const char *name)
{
    Workspace *workspace;
    TAILQ_FOREACH (workspace, &supervisor->workspaces, link)
        if (text_equal(workspace->record.name, name))
            break;
    return workspace;
}

const WorkspaceRecord *workspace_record(const Workspace *workspace)
{
    return &workspace->record;
}

Usage supervisor_usage(const Supervisor *supervisor, const Workspace *workspace)
{
    Period period = (Period)workspace->record.limits.value[LIMIT_SPEND_PERIOD];
    Usage usage = {
        .used[LIMIT_SPEND_CAP_MICROS] = spend_micros(&workspace->spend, period, supervisor->now_ms),
        .resets_at_ms[LIMIT_SPEND_CAP_MICROS] = period_end_ms(period, supervisor->now_ms),
        .now_ms = supervisor->now_ms,
    };
    FOR_EACH_LIVE (resource, supervisor) {
        if (resource->workspace != workspace)
            continue;
        usage.used[resource->record.kind == KIND_DESKTOP ? LIMIT_MAX_LIVE_COMPUTERS : LIMIT_MAX_STATES]++;
        usage.used[LIMIT_SPEND_CAP_MICROS] += meter_open_micros(supervisor, resource);
    }
    return usage;
}

void workspace_close_desktops(Supervisor *supervisor, const Workspace *workspace, CloseCause cause, const char *reason)
{
    FOR_EACH_LIVE (resource, supervisor)
        if (resource->workspace == workspace && resource->record.kind == KIND_DESKTOP)
            resource_close(supervisor, resource, cause, "%s", reason);
}
