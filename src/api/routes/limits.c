#include "handlers.h"

#include <string.h>

#include <deskd/figure.h>

static void respond_limits(Request *request)
{
    Caller caller = request_caller(request);
    Standing standing = supervisor_standing(request->supervisor, &caller);
    Limits ceilings = supervisor_ceilings(request->supervisor, request->workspace);
    const Account *key = &standing.key;
    const Member members[] = {
        {"workspace", render_text(standing.terms->name)},
        {"tier", render_text(standing.terms->tier)},
        {"limits", render_limits(&standing.terms->limits, LIMITS_OF_WORKSPACE)},
        {"ceilings", render_limits(&ceilings, LIMITS_OF_CEILINGS)},
        {"in_force", render_limits(&standing.workspace.limits, LIMITS_OF_WORKSPACE)},
        {"used", render_used(&standing.workspace, LIMITS_OF_WORKSPACE)},
        {"resets_at", render_resets(&standing.workspace)},
        {"credit_micros", json_integer(standing.credit_micros)},
        {"waiting", json_integer(supervisor_waiting(request->supervisor, request->workspace))},
        {"suspended_reason", render_text(standing.terms->suspended_reason)},
        {"key", key->name
                    ? json_pack("{ss so so}", "id", key->name, "limits", render_limits(&key->limits, LIMITS_OF_KEY),
                                "used", render_used(key, LIMITS_OF_KEY))
                    : json_null()},
        {"note", json_string(COST_NOTE)},
    };
    respond_json(request, 200, RENDER_OBJECT(members));
}

void get_limits(Request *request)
{
    if (request_is_valid(request))
        respond_limits(request);
}

static void on_limits_set(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        respond_limits(context);
}

/* A null passes, since it only leaves the matter to the ceiling. */
static bool stays_under_ceilings(Request *request, const Limits *before, const Limits *after)
{
    Limits ceilings = supervisor_ceilings(request->supervisor, request->workspace);
    for (LimitId id = 0; id < LIMIT_COUNT && request->role != ROLE_OPERATOR; id++) {
        int64_t value = after->value[id];
        int64_t ceiling = ceilings.value[id];
        if (value != before->value[id] && value != UNLIMITED && value > ceiling && !limit_rows[id].words)
            return refuse_excess(&request->refusal, REFUSAL_FORBIDDEN,
                                 (Excess){LEVEL_WORKSPACE, limit_rows[id].name, ceiling, 0, value, 0},
                                 "%s cannot be %s: its ceiling is %s, and only the operator can raise that.",
                                 limit_rows[id].name, figure_count(value).text, figure_count(ceiling).text);
    }
    return true;
}

void set_limits(Request *request)
{
    const WorkspaceRecord *before = workspace_record(request->workspace);
    WorkspaceRecord after = *before;
    limits_read_fields(&request->body, LIMITS_OF_WORKSPACE, &after.limits);
    audit_read_reason(request, false);
    if (!request_is_valid(request))
        return;
    if (!stays_under_ceilings(request, &before->limits, &after.limits)) {
        respond_refusal(request, &request->refusal, NULL);
        return;
    }
    if (memcmp(&before->limits, &after.limits, sizeof(Limits)) == 0) {
        respond_limits(request);
        return;
    }
    const Audit *audit =
        audit_of(request, "limits.set", after.name, after.name, render_limits(&before->limits, LIMITS_OF_WORKSPACE),
                 render_limits(&after.limits, LIMITS_OF_WORKSPACE));
    supervisor_put_workspace(request->supervisor, &after, NULL, audit,
                             (Reply){.done = on_limits_set, .context = request});
}
