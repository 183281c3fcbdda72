#include "handlers.h"

static json_t *render_limit(LimitId id, int64_t value)
{
    if (value == UNLIMITED)
        return json_null();
    return limit_rows[id].words ? json_string(limit_rows[id].words[value]) : json_integer(value);
}

static void respond_limits(Request *request)
{
    const Limits *own = &workspace_record(request->workspace)->limits;
    Usage usage = supervisor_usage(request->supervisor, request->workspace);
    json_t *limits = json_object();
    json_t *ceilings = json_object();
    json_t *used = json_object();
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        const LimitRow *row = &limit_rows[id];
        json_object_set_new(limits, row->name, render_limit(id, own->value[id]));
        json_object_set_new(ceilings, row->name, json_null());
        if (row->counts)
            json_object_set_new(used, row->name, json_integer(usage.used[id]));
    }
    respond_json(request, 200,
                 json_pack("{so so so ss}", "limits", limits, "ceilings", ceilings, "used", used, "note", COST_NOTE));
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

void set_limits(Request *request)
{
    Fields *body = &request->body;
    WorkspaceRecord record = *workspace_record(request->workspace);
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        const LimitRow *row = &limit_rows[id];
        if (field_is_given(body, row->name))
            record.limits.value[id] = row->words ? field_word(body, row->name, row->words, (int)row->initial)
                                                 : field_integer(body, row->name, row->min, LIMIT_VALUE_MAX, UNLIMITED);
    }
    field_text(body, "reason", TITLE_SIZE, NULL);
    if (request_is_valid(request))
        supervisor_put_workspace(request->supervisor, &record, (Reply){.done = on_limits_set, .context = request});
}
