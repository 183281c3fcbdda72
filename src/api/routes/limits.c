/* A workspace's limits, and the host's switches. */
#include <string.h>

#include <deskd/cost.h>

#include "../respond.h"
#include "audit.h"
#include "limit_fields.h"
#include "queue.h"

static json_t *show_key_account(const Account *it)
{
    const Member members[] = {
        {"id", AS_TEXT(it->name)},
        {"limits", AS(show_key_limits, &it->limits)},
        {"used", .value = show_used(it, LIMITS_OF_KEY)},
    };
    return OBJECT("KeyStanding", NULL, members);
}

static json_t *render_resets(const Account *account)
{
    json_t *object = json_object();
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (account->resets_at_ms[id])
            json_object_set_new(object, limit_rows[id].name, render_time(account->resets_at_ms[id]));
    return object;
}

static json_t *show_spend_cap(const void *subject)
{
    const SpendCap *it = subject;
    const Member members[] = {
        {"period", AS_WORD(period_names[it->period], period_names)},
        {"max_micros", AS_INTEGER(it->max_micros)},
        {"used_micros", AS_INTEGER(it->used_micros)},
        {"resets_at", AS_TIME(it->resets_at_ms)},
        {"is_ceiling", AS_BOOLEAN(it->is_ceiling)},
    };
    return OBJECT("SpendCap", NULL, members);
}

static json_t *list_spend_caps(const Account *account)
{
    json_t *list = json_array();
    for (const SpendCap *cap = account->spend_caps; cap < account->spend_caps + PERIOD_COUNT; cap++)
        if (cap->max_micros != UNLIMITED)
            json_array_append_new(list, show_spend_cap(cap));
    return list;
}

static int64_t prices_changed_at_ms(const AdmissionFacts *facts)
{
    bool is_change = facts->prices.version > 1 && facts->prices.effective_at_ms >= facts->settings->created_at_ms;
    return is_change ? facts->prices.effective_at_ms : 0;
}

static json_t *show_account(const void *subject)
{
    const Request *it = subject;
    AdmissionFacts facts = it ? supervisor_admission_facts(it->supervisor, &it->caller) : (AdmissionFacts){0};
    Limits ceilings = it ? supervisor_ceilings(it->supervisor, it->caller.workspace) : (Limits){0};
    const Member members[] = {
        {"workspace", AS_TEXT(facts.settings->name)},
        {"tier", AS_TEXT(facts.settings->tier)},
        {"limits", AS(show_limits, &facts.settings->limits), "As the owners set them"},
        {"ceilings", AS(show_limits, &ceilings), "What owners cannot pass"},
        {"in_force", AS(show_limits, &facts.workspace.limits), "The lower of the two"},
        {"used", .value = show_used(it ? &facts.workspace : NULL, LIMITS_OF_WORKSPACE)},
        {"resets_at", AS_JSON(render_resets(&facts.workspace), schema_map(schema_time())),
         "By the name of each limit that has a window"},
        {"spend_caps", AS_LIST(list_spend_caps(&facts.workspace), show_spend_cap),
         "Two if the cap and its ceiling have different periods. Both hold, and `in_force` has the nearer"},
        {"credit_micros", AS_INTEGER(facts.credit_micros), "Pays for compute past the vCPU-second quotas"},
        {"waiting", AS_INTEGER(supervisor_waiting(it->supervisor, it->caller.workspace)), "Starts in the queue"},
        {"suspended_reason", TEXT_OR_NULL(facts.settings->suspended_reason)},
        {NULL, AS(show_stops, &facts)},
        {"prices_changed_at", TIME_OR_NULL(prices_changed_at_ms(&facts)),
         "Null if they have not since the workspace was made"},
        {"key", VIEW_IF(facts.key.name, show_key_account, &facts.key), "The calling key's own"},
        {COST_NOTE_MEMBER},
    };
    return OBJECT("Standing", NULL, members);
}

static void read_limits(Request *request, Fields *body, void *values)
{
    WorkspaceRecord *record = values;
    *record = *workspace_record(request->caller.workspace);
    limits_read_fields(body, LIMITS_OF_WORKSPACE, &record->limits);
}

static const Field limits_form[] = {
    {CUSTOM(read_limits, show_limits)}, {INCLUDE(optional_reason)}, {END, .title = "LimitChanges"}};

static void set_limits(Request *request)
{
    const Limits *before = &workspace_record(request->caller.workspace)->limits;
    const WorkspaceRecord *after = request->job;
    if (memcmp(before, &after->limits, sizeof(Limits)) == 0)
        respond(request, request);
    else
        supervisor_change_workspace(
            request->supervisor, request->role, after, NULL,
            audit_of(request, "limits.set", after->name, after->name, show_limits(before), show_limits(&after->limits)),
            reply_with(request, request));
}

const Route limit_routes[] = {
    {"GET", "/v1/limits", "getLimits", "The workspace's limits and its use of them", respond_with_request,
     MEMBER | REMEDY, .answer = show_account},
    {"PATCH", "/v1/limits", "setLimits", "Change limits, at once. Lowering a count closes nothing", set_limits,
     OWNER | REMEDY, JOB(WorkspaceRecord), .body = limits_form, .answer = show_account},
    {0},
};

#define ADMISSION_ABOUT "Which tiers may start desktops"
#define CAP_ABOUT "On measured cost plus unspent reservations; the tier `internal` is exempt"

static json_t *show_settings(const Switches *it)
{
    const Member members[] = {
        {"admission", AS_WORD(admission_names[it->admission], admission_names), ADMISSION_ABOUT},
        {"host_spend_cap_micros", AS(show_limit, &it->host_spend_cap_micros), CAP_ABOUT},
        {"host_spend_period", AS_WORD(period_names[it->host_spend_period], period_names)},
    };
    return OBJECT(NULL, NULL, members);
}

static json_t *show_switches(const void *subject)
{
    const Request *it = subject;
    AdmissionFacts facts = it ? supervisor_admission_facts(it->supervisor, &it->caller) : (AdmissionFacts){0};
    const Member members[] = {
        {NULL, AS(show_settings, &facts.switches)},
        {"admission_reason", TEXT_OR_NULL(facts.switches.admission_reason),
         "What the workspaces that it stops are told"},
        {"used",
         AS_JSON(json_pack("{sI}", "host_spend_cap_micros", (json_int_t)facts.host.spend_micros), schema_ref("Used"))},
        {"resets_at", AS_TIME(period_end_ms(facts.switches.host_spend_period, facts.now_ms))},
        {COST_NOTE_MEMBER},
    };
    return OBJECT("Switches", NULL, members);
}

/* A null cap is no cap. */
static void start_from_current(Request *request, Fields *body, void *values)
{
    Switches *switches = values;
    *switches = supervisor_admission_facts(request->supervisor, &request->caller).switches;
    if (field_is_given(body, "host_spend_cap_micros"))
        switches->host_spend_cap_micros = UNLIMITED;
}

static const Field switches_form[] = {
    {STEP(start_from_current)},
    {"admission", ADMISSION_ABOUT ". The others are told the `reason`", WORD(admission_names), AT(Switches, admission)},
    {"host_spend_cap_micros", CAP_ABOUT ". Null is no cap", INTEGER(0, LIMIT_VALUE_MAX),
     AT(Switches, host_spend_cap_micros)},
    {"host_spend_period", WORD(period_names), AT(Switches, host_spend_period)},
    {INCLUDE(required_reason)},
    {END},
};

static void set_switches(Request *request)
{
    Switches before = supervisor_admission_facts(request->supervisor, &request->caller).switches;
    Switches *after = request->job;
    if (field_json(&request->body, "admission"))
        TEXT_COPY(after->admission_reason, after->admission == ADMISSION_ALL ? "" : audit_reason(request));
    supervisor_set_switches(request->supervisor, after,
                            audit_of(request, "switches.set", "", "", show_settings(&before), show_settings(after)),
                            reply_with(request, request));
}

const Route switch_routes[] = {
    {"GET", "/v1/switches", "getSwitches", "The host's switches", respond_with_request, OPERATOR,
     .answer = show_switches},
    {"PATCH", "/v1/switches", "setSwitches", "Stop or allow new starts. Closes nothing", set_switches, OPERATOR,
     JOB(Switches), .body = switches_form, .answer = show_switches},
    {0},
};
