#include "handlers.h"

static json_t *render_workspace(const WorkspaceRecord *record)
{
    const Member members[] = {
        {"name", render_text(record->name)},
        {"suspended", json_boolean(*record->suspended_reason)},
        {"suspended_reason", render_text(record->suspended_reason)},
        {"created_at", render_time(record->created_at_ms)},
    };
    return RENDER_OBJECT(members);
}

void list_workspaces(Request *request)
{
    int64_t limit = paging_read_limit(&request->query);
    const char *after = field_name(&request->query, "after", "");
    if (!request_is_valid(request))
        return;
    json_t *items = json_array();
    for (const Workspace *workspace = NULL; (workspace = supervisor_next_workspace(request->supervisor, workspace));)
        json_array_append_new(items, render_workspace(workspace_record(workspace)));
    respond_json(request, 200, paging_render_by_name(items, limit, after));
}

static void on_workspace_put(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (!respond_if_refused(request, outcome))
        respond_json(request, text_equal(request->route->method, "POST") ? 201 : 200, render_workspace(request->job));
}

static void put(Request *request, const WorkspaceRecord *record)
{
    *(WorkspaceRecord *)request_new_job(request, sizeof(*record), NULL) = *record;
    supervisor_put_workspace(request->supervisor, record, (Reply){.done = on_workspace_put, .context = request});
}

void create_workspace(Request *request)
{
    WorkspaceRecord record = {.created_at_ms = supervisor_now_ms(request->supervisor), .limits = limits_initial()};
    field_require(&request->body, "name");
    TEXT_COPY(record.name, field_name(&request->body, "name", ""));
    if (!request_is_valid(request))
        return;

    if (supervisor_find_workspace(request->supervisor, record.name))
        respond_error(request, REFUSAL_CONFLICT, "workspace \"%s\" exists already.", record.name);
    else
        put(request, &record);
}

void amend_workspace(Request *request)
{
    const Workspace *workspace = supervisor_find_workspace(request->supervisor, request->arguments[0]);
    if (!workspace) {
        respond_error(request, REFUSAL_NOT_FOUND, "there is no workspace \"%.64s\".", request->arguments[0]);
        return;
    }

    Fields *body = &request->body;
    WorkspaceRecord record = *workspace_record(workspace);
    const char *reason = field_text(body, "reason", sizeof(record.suspended_reason), "");
    if (field_json(body, "suspended")) {
        bool suspended = field_boolean(body, "suspended", false);
        if (suspended && !*reason)
            field_refuse(body, "reason", "is required: the workspace's users will see it");
        TEXT_COPY(record.suspended_reason, suspended ? reason : "");
    }
    if (request_is_valid(request))
        put(request, &record);
}
