#include "run.h"

#include <string.h>

#include <deskd/memory.h>

Workspace *workspace_add(Supervisor *supervisor, const WorkspaceRecord *record)
{
    Workspace *workspace = NEW(Workspace);
    workspace->record = *record;
    TEXT_COPY(workspace->tally.workspace, record->name);
    supervisor_reset_window(supervisor, workspace);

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

const Counts *workspace_counts(const Workspace *workspace)
{
    return &workspace->counts;
}

void workspace_halt(Supervisor *supervisor, const Workspace *workspace, CloseCause cause, const char *reason)
{
    FOR_EACH_LIVE (resource, supervisor)
        if (resource->workspace == workspace && resource->record.kind == KIND_DESKTOP)
            resource_close(supervisor, resource, cause, "%s", reason);
    FOR_EACH_RUNNING (run, supervisor)
        if (run->workspace == workspace)
            run_end(supervisor, run, RUN_CANCELLED, reason);
}
