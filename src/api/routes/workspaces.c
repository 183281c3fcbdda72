/* Workspaces and their tiers. */
#include <string.h>

#include "../paging.h"
#include "audit.h"
#include "limit_fields.h"

static json_t *show_terms(const WorkspaceRecord *it, const HostCaps *caps, int64_t credit_micros)
{
    Limits ceilings = it ? tier_ceilings(&caps->tiers, it->tier, &it->overrides) : (Limits){0};
    const Member members[] = {
        {"name", AS_TEXT(it->name)},
        {"tier", AS_TEXT(it->tier)},
        {"ceilings", AS(show_limits, &ceilings), "The tier's, with the overrides"},
        {"weight", AS_INTEGER(it->weight), "Its share in the queue"},
        {"credit_micros", AS_INTEGER(credit_micros)},
        {"suspended", AS_BOOLEAN(*it->suspended_reason)},
        {"suspended_reason", TEXT_OR_NULL(it->suspended_reason)},
    };
    return OBJECT(NULL, NULL, members);
}

typedef struct ShownWorkspace {
    AdmissionFacts facts;
    int64_t waiting;
} ShownWorkspace;

static ShownWorkspace shown_workspace(const Request *request, Workspace *workspace)
{
    return (ShownWorkspace){supervisor_admission_facts(request->supervisor, &(Caller){.workspace = workspace}),
                            supervisor_waiting(request->supervisor, workspace)};
}

static json_t *show_workspace(const void *subject)
{
    const ShownWorkspace *it = subject;
    AdmissionFacts facts = it ? it->facts : (AdmissionFacts){0};
    const Member members[] = {
        {NULL, .value = show_terms(facts.settings, facts.caps, facts.credit_micros)},
        {"overrides", AS(show_limits, &facts.settings->overrides), "The ceilings set for this workspace alone"},
        {"used", .value = show_used(it ? &facts.workspace : NULL, LIMITS_OF_WORKSPACE)},
        {"waiting", AS_INTEGER(it->waiting)},
        {"created_at", AS_TIME(facts.settings->created_at_ms)},
    };
    return OBJECT("Workspace", NULL, members);
}

static void list_workspaces(Request *request)
{
    for (Workspace *each = NULL; (each = supervisor_next_workspace(request->supervisor, each));) {
        ShownWorkspace shown = shown_workspace(request, each);
        if (!page_add_named(request, &shown, workspace_record(each)->name))
            break;
    }
    respond_page(request);
}

static json_t *show_tier(const void *subject)
{
    const Tier *it = subject;
    const Member members[] = {{"name", AS_TEXT(it->name)}, {"ceilings", AS(show_limits, &it->ceilings)}};
    return OBJECT("Tier", NULL, members);
}

static int compare_tiers(const void *a, const void *b)
{
    return strcmp(((const Tier *)a)->name, ((const Tier *)b)->name);
}

static void list_tiers(Request *request)
{
    Tiers tiers = supervisor_caps(request->supervisor)->tiers;
    qsort(tiers.items, tiers.count, sizeof(Tier), compare_tiers);
    for (const Tier *tier = tiers.items; tier < tiers.items + tiers.count; tier++)
        page_add_named(request, tier, tier->name);
    respond_page(request);
}

typedef struct WorkspaceChange {
    WorkspaceRecord record;
    int64_t credit_micros;
    bool suspends;
    json_t *before; /* for the audit */
} WorkspaceChange;

static void start_from_nothing(Request *request, Fields *body, void *values)
{
    ((WorkspaceChange *)values)->record = workspace_record_new("", request_now_ms(request));
}

static void start_from_current(Request *request, Fields *body, void *values)
{
    WorkspaceChange *change = values;
    Workspace *workspace = supervisor_find_workspace(request->supervisor, request->argument);
    if (!workspace) {
        refuse(body->refusal, REFUSAL_NOT_FOUND, "there is no workspace \"%.64s\".", request->argument);
        return;
    }
    AdmissionFacts facts = supervisor_admission_facts(request->supervisor, &(Caller){.workspace = workspace});
    change->record = *facts.settings;
    change->credit_micros = facts.credit_micros;
    change->before = request_own_json(request, show_terms(facts.settings, facts.caps, facts.credit_micros));
}

static void read_tier(Request *request, Fields *body, void *values)
{
    const Tiers *tiers = &supervisor_caps(request->supervisor)->tiers;
    const char *names[TIERS_MAX + 1] = {NULL};
    for (size_t i = 0; i < tiers->count; i++)
        names[i] = tiers->items[i].name;
    int tier = field_word(body, "tier", names, -1);
    if (tier >= 0)
        TEXT_COPY(((WorkspaceChange *)values)->record.tier, names[tier]);
}

static void read_ceilings(Request *request, Fields *body, void *values)
{
    limits_read_member(body, "ceilings", LIMITS_OF_CEILINGS, &((WorkspaceChange *)values)->record.overrides);
}

static const Field term_fields[] = {
    {"tier", "One of the host's tiers", STEP(read_tier), .schema = "{'type': 'string'}"},
    {"ceilings", "The value `tier` drops an override", CUSTOM(read_ceilings, show_ceiling_changes)},
    {"weight", INTEGER(1, WEIGHT_MAX), AT(WorkspaceChange, record.weight)},
    {"credit_micros", INTEGER(0, LIMIT_VALUE_MAX), AT(WorkspaceChange, credit_micros)},
    {END},
};
static const Field create_form[] = {
    {STEP(start_from_nothing)},
    {"name", NAME, AT(WorkspaceChange, record.name), REQUIRED},
    {INCLUDE(term_fields)},
    {INCLUDE(optional_reason)},
    {END},
};
static const Field amend_form[] = {
    {STEP(start_from_current)},
    {INCLUDE(term_fields)},
    {"suspended", "Suspending closes its desktops and cancels its runs", BOOLEAN, AT(WorkspaceChange, suspends)},
    {INCLUDE(required_reason)},
    {END},
};

static void on_workspace_changed(void *context, const Outcome *outcome)
{
    Request *request = context;
    const char *name = ((WorkspaceChange *)request->job)->record.name;
    if (respond_if_refused(request, outcome))
        return;
    ShownWorkspace shown = shown_workspace(request, supervisor_find_workspace(request->supervisor, name));
    respond(request, &shown);
}

static const Audit *audit_change(Request *request, const char *action)
{
    const WorkspaceChange *change = request->job;
    json_t *after = show_terms(&change->record, supervisor_caps(request->supervisor), change->credit_micros);
    return audit_of(request, action, change->record.name, change->record.name, json_incref(change->before), after);
}

static void create_workspace(Request *request)
{
    const WorkspaceChange *change = request->job;
    /* The answer goes into the receipt, before the supervisor has facts of the workspace. It has used nothing yet. */
    ShownWorkspace *shown = request_allocate(request, sizeof(ShownWorkspace));
    shown->facts = (AdmissionFacts){.settings = &change->record,
                                    .caps = supervisor_caps(request->supervisor),
                                    .credit_micros = change->credit_micros};
    supervisor_add_workspace(request->supervisor, &change->record, change->credit_micros,
                             audit_change(request, "workspace.create"), reply_with(request, shown));
}

static void amend_workspace(Request *request)
{
    WorkspaceChange *change = request->job;
    if (field_json(&request->body, "suspended"))
        TEXT_COPY(change->record.suspended_reason, change->suspends ? audit_reason(request) : "");
    supervisor_change_workspace(request->supervisor, request->role, &change->record,
                                field_json(&request->body, "credit_micros") ? &change->credit_micros : NULL,
                                audit_change(request, "workspace.set"),
                                (Reply){.done = on_workspace_changed, .context = request});
}

const Route workspace_routes[] = {
    {"POST", "/v1/workspaces", "createWorkspace", "Make a workspace", create_workspace, OPERATOR | IDEMPOTENT,
     JOB(WorkspaceChange), .body = create_form, .answer = show_workspace},
    {"GET", "/v1/workspaces", "listWorkspaces", "List workspaces", list_workspaces, OPERATOR, JOB(Paging), page_by_name,
     .item = show_workspace},
    {"PATCH", "/v1/workspaces/{name}", "updateWorkspace", "Change a workspace's terms", amend_workspace, OPERATOR,
     JOB(WorkspaceChange), .body = amend_form, .answer = show_workspace},
    {"GET", "/v1/tiers", "listTiers", "List tiers", list_tiers, OPERATOR, JOB(Paging), page_by_name, .item = show_tier},
    {0},
};
