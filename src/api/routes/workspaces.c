#include "handlers.h"

#include <stdlib.h>
#include <string.h>

static json_t *render_terms(const Supervisor *supervisor, const WorkspaceRecord *record, int64_t credit_micros)
{
    Limits ceilings = tier_ceilings(&supervisor_caps(supervisor)->tiers, record->tier, &record->overrides);
    const Member members[] = {
        {"name", render_text(record->name)},
        {"tier", render_text(record->tier)},
        {"ceilings", render_limits(&ceilings, LIMITS_OF_CEILINGS)},
        {"weight", json_integer(record->weight)},
        {"credit_micros", json_integer(credit_micros)},
        {"suspended", json_boolean(*record->suspended_reason)},
        {"suspended_reason", render_text(record->suspended_reason)},
    };
    return RENDER_OBJECT(members);
}

static json_t *render_workspace(const Supervisor *supervisor, Workspace *workspace)
{
    Standing standing = supervisor_standing(supervisor, &(Caller){.workspace = workspace});
    const Member members[] = {
        {"overrides", render_limits(&standing.terms->overrides, LIMITS_OF_CEILINGS)},
        {"used", render_used(&standing.workspace, LIMITS_OF_WORKSPACE)},
        {"waiting", json_integer(supervisor_waiting(supervisor, workspace))},
        {"created_at", render_time(standing.terms->created_at_ms)},
    };
    json_t *object = render_terms(supervisor, standing.terms, standing.credit_micros);
    json_object_update_new(object, RENDER_OBJECT(members));
    return object;
}

void list_workspaces(Request *request)
{
    int64_t limit = paging_read_limit(&request->query);
    const char *after = field_name(&request->query, "after", "");
    if (!request_is_valid(request))
        return;
    json_t *items = json_array();
    for (Workspace *workspace = NULL; (workspace = supervisor_next_workspace(request->supervisor, workspace));)
        json_array_append_new(items, render_workspace(request->supervisor, workspace));
    respond_json(request, 200, paging_render_by_name(items, limit, after));
}

static int compare_tiers(const void *a, const void *b)
{
    return strcmp(((const Tier *)a)->name, ((const Tier *)b)->name);
}

void list_tiers(Request *request)
{
    int64_t limit = paging_read_limit(&request->query);
    const char *after = field_name(&request->query, "after", "");
    if (!request_is_valid(request))
        return;
    Tiers tiers = supervisor_caps(request->supervisor)->tiers;
    qsort(tiers.items, tiers.count, sizeof(Tier), compare_tiers);
    json_t *items = json_array();
    for (const Tier *tier = tiers.items; tier < tiers.items + tiers.count; tier++)
        json_array_append_new(items, json_pack("{ss so}", "name", tier->name, "ceilings",
                                               render_limits(&tier->ceilings, LIMITS_OF_CEILINGS)));
    respond_json(request, 200, paging_render_by_name(items, limit, after));
}

static void on_workspace_put(void *context, const Outcome *outcome)
{
    Request *request = context;
    Workspace *workspace = supervisor_find_workspace(request->supervisor, request->audit.entry.workspace);
    if (!respond_if_refused(request, outcome))
        respond_json(request, text_equal(request->route->method, "POST") ? 201 : 200,
                     render_workspace(request->supervisor, workspace));
}

/* Returns whether the credit was given. */
static bool read_terms(Request *request, WorkspaceRecord *record, int64_t *credit_micros)
{
    Fields *body = &request->body;
    const Tiers *tiers = &supervisor_caps(request->supervisor)->tiers;
    const char *names[TIERS_MAX + 1] = {NULL};
    for (size_t i = 0; i < tiers->count; i++)
        names[i] = tiers->items[i].name;
    int tier = field_word(body, "tier", names, -1);
    if (tier >= 0)
        TEXT_COPY(record->tier, names[tier]);
    limits_read_member(body, "ceilings", LIMITS_OF_CEILINGS, &record->overrides);
    record->weight = field_integer(body, "weight", 1, WEIGHT_MAX, record->weight);
    *credit_micros = field_integer(body, "credit_micros", 0, LIMIT_VALUE_MAX, *credit_micros);
    return field_json(body, "credit_micros");
}

void create_workspace(Request *request)
{
    field_require(&request->body, "name");
    WorkspaceRecord record =
        workspace_record_new(field_name(&request->body, "name", ""), supervisor_now_ms(request->supervisor));
    int64_t credit_micros = 0;
    read_terms(request, &record, &credit_micros);
    audit_read_reason(request, false);
    if (!request_is_valid(request))
        return;

    if (supervisor_find_workspace(request->supervisor, record.name))
        respond_error(request, REFUSAL_CONFLICT, "workspace \"%s\" exists already.", record.name);
    else
        supervisor_put_workspace(request->supervisor, &record, &credit_micros,
                                 audit_of(request, "workspace.create", record.name, record.name, NULL,
                                          render_terms(request->supervisor, &record, credit_micros)),
                                 (Reply){.done = on_workspace_put, .context = request});
}

void amend_workspace(Request *request)
{
    Supervisor *supervisor = request->supervisor;
    Workspace *workspace = supervisor_find_workspace(supervisor, request->arguments[0]);
    if (!workspace) {
        respond_error(request, REFUSAL_NOT_FOUND, "there is no workspace \"%.64s\".", request->arguments[0]);
        return;
    }

    Standing before = supervisor_standing(supervisor, &(Caller){.workspace = workspace});
    WorkspaceRecord record = *before.terms;
    int64_t credit_micros = before.credit_micros;
    bool sets_credit = read_terms(request, &record, &credit_micros);
    bool suspended = field_boolean(&request->body, "suspended", *record.suspended_reason);
    const char *reason = audit_read_reason(request, true);
    if (field_json(&request->body, "suspended"))
        TEXT_COPY(record.suspended_reason, suspended ? reason : "");
    if (!request_is_valid(request))
        return;

    const Audit *audit = audit_of(request, "workspace.set", record.name, record.name,
                                  render_terms(supervisor, before.terms, before.credit_micros),
                                  render_terms(supervisor, &record, credit_micros));
    supervisor_put_workspace(supervisor, &record, sets_credit ? &credit_micros : NULL, audit,
                             (Reply){.done = on_workspace_put, .context = request});
}
