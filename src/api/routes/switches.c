#include "handlers.h"

#include <deskd/cost.h>

static json_t *render_switches(const Switches *switches)
{
    return json_pack("{ss so ss}", "admission", admission_names[switches->admission], "host_spend_cap_micros",
                     render_limit(switches->host_spend_cap_micros), "host_spend_period",
                     period_names[switches->host_spend_period]);
}

static void respond_switches(Request *request)
{
    Standing standing = supervisor_standing(request->supervisor, &(Caller){.workspace = request->workspace});
    json_t *body = render_switches(&standing.switches);
    json_object_update_new(
        body,
        json_pack("{s{sI} so ss}", "used", "host_spend_cap_micros", (json_int_t)standing.host.spend_micros, "resets_at",
                  render_time(period_end_ms(standing.switches.host_spend_period, standing.now_ms)), "note", COST_NOTE));
    respond_json(request, 200, body);
}

void get_switches(Request *request)
{
    if (request_is_valid(request))
        respond_switches(request);
}

static void on_switches_set(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        respond_switches(context);
}

void set_switches(Request *request)
{
    Fields *body = &request->body;
    Switches before = supervisor_standing(request->supervisor, &(Caller){.workspace = request->workspace}).switches;
    Switches after = {
        .admission = (Admission)field_word(body, "admission", admission_names, (int)before.admission),
        .host_spend_cap_micros = field_is_given(body, "host_spend_cap_micros")
                                     ? field_integer(body, "host_spend_cap_micros", 0, LIMIT_VALUE_MAX, UNLIMITED)
                                     : before.host_spend_cap_micros,
        .host_spend_period = (Period)field_word(body, "host_spend_period", period_names, (int)before.host_spend_period),
    };
    audit_read_reason(request, true);
    if (request_is_valid(request))
        supervisor_put_switches(
            request->supervisor, &after,
            audit_of(request, "switches.set", "", "", render_switches(&before), render_switches(&after)),
            (Reply){.done = on_switches_set, .context = request});
}
