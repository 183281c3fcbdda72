/* Create and fork, and quotes for them and for runs. */
#include "handlers.h"

#include <deskd/memory.h>

static void read_start(Request *request, StartRequest *start, bool takes_count)
{
    Fields *body = &request->body;
    start->caller = request_caller(request);
    start->count = takes_count ? field_integer(body, "count", 1, LIMIT_VALUE_MAX, 1) : 1;
    start->close_parent = takes_count && field_boolean(body, "close_parent", false);
    if (start->close_parent && !(start->parent && resource_record(start->parent)->kind == KIND_DESKTOP))
        field_refuse(body, "close_parent", "applies only to the fork of a desktop");
    start->ttl = field_integer(body, "ttl", INT64_MIN, INT64_MAX, 0);
    start->idle_timeout = field_integer(body, "idle_timeout", INT64_MIN, INT64_MAX, 0);
    labels_read(body, start->parent ? resource_record(start->parent)->labels : NO_LABELS, start->labels);
    field_word(body, "network", (const char *const[]){"none", NULL}, 0);
    start->priority = (Priority)field_word(
        body, "priority",
        (const char *const[]){[PRIORITY_INTERACTIVE] = "interactive", [PRIORITY_BATCH] = "batch", NULL},
        PRIORITY_INTERACTIVE);
    start->wait_ms = request_read_wait_ms(request);
    TEXT_COPY(start->run, field_text(body, "run", sizeof(start->run), ""));
}

int64_t request_read_wait_ms(Request *request)
{
    int64_t wait_ms = field_wait_ms(&request->body, "wait", 7 * DAY_MS, 0);
    return request->is_abandoned ? 0 : wait_ms;
}

static json_t *render_start_choices(Request *request, const StartRequest *start, const Choices *choices)
{
    const Record *parent = start->parent ? resource_record(start->parent) : NULL;
    bool is_quote = request->route->handle == give_quote;
    bool forks_image =
        !parent && (is_quote ? field_is_given(&request->body, "count") : request->route->handle == fork_source);
    json_t *list = json_array();
    for (const Choice *choice = choices->items; choice < choices->items + choices->count; choice++) {
        /* A choice in a refusal is a body for the very route that refused. */
        if (*choice->image && forks_image && !is_quote)
            continue;
        const Member changes[] = {
            {"image", *choice->image ? json_string(choice->image) : NULL},
            {"count", choice->count ? json_integer(choice->count) : NULL},
            {"ttl", choice->ttl ? json_integer(choice->ttl) : NULL},
        };
        json_t *body = json_copy(request->body.object);
        json_object_update_new(body, RENDER_OBJECT(changes));
        AUTO_FREE char *path = parent ? text_new("/v1/%ss/%s/fork", kind_names[parent->kind], parent->id)
                               : forks_image
                                   ? text_new("/v1/images/%s/fork", *choice->image ? choice->image : start->image)
                                   : text_new("/v1/desktops");
        json_array_append_new(list, render_choice(path, body, choice));
    }
    return list;
}

static void on_started(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (outcome->refusal && outcome->refusal->excess.limit) {
        Quote quote;
        supervisor_quote(request->supervisor, request->job, &quote);
        request->choices = render_start_choices(request, request->job, &quote.choices);
    }
    (request->route->handle == fork_source ? reply_with_items : reply_with_record)(request).done(request, outcome);
}

static void begin(Request *request, Reply reply)
{
    reply.done = on_started;
    if (request_is_valid(request))
        supervisor_start(request->supervisor, request->job, reply);
}

void create_desktop(Request *request)
{
    StartRequest *start = request_new_job(request, sizeof(StartRequest), NULL);
    TEXT_COPY(start->image, field_name(&request->body, "image", DEFAULT_IMAGE));
    read_start(request, start, false);
    begin(request, reply_with_record(request));
}

void fork_source(Request *request)
{
    StartRequest *start = request_new_job(request, sizeof(StartRequest), NULL);
    start->parent = request->target;
    TEXT_COPY(start->image, request->arguments[0]);

    /* A body that was quoted names its source, and may be sent as it is. */
    const char *name = start->parent ? kind_names[resource_record(start->parent)->kind] : "image";
    if (!text_equal(field_text(&request->body, name, TITLE_SIZE, request->arguments[0]), request->arguments[0]))
        field_refuse(&request->body, name, "must be left out, or be the one in the path");
    read_start(request, start, true);
    begin(request, reply_with_items(request));
}

void respond_quote(Request *request, const Quote *quote, json_t *choices)
{
    /* A mistake in the request is an error here as anywhere. */
    RefusalCode code = quote->refusal.code;
    request->choices = choices;
    if (code == REFUSAL_NOT_FOUND || code == REFUSAL_CONFLICT) {
        respond_refusal(request, &quote->refusal, NULL);
        return;
    }
    size_t price_version;
    supervisor_prices(request->supervisor, &price_version);
    const Member members[] = {
        {"allowed", json_boolean(!code)},
        {"refusal", code ? render_refusal(request, &quote->refusal, NULL) : json_null()},
        {"vcpu_seconds", json_integer(quote->vcpu_seconds)},
        {"estimate_micros", json_integer(quote->estimate_micros)},
        {"price_version", json_integer((json_int_t)price_version)},
        {"choices", json_incref(choices)},
        {"note", json_string(COST_NOTE)},
    };
    respond_json(request, 200, RENDER_OBJECT(members));
}

static void quote_start(Request *request, Resource *parent)
{
    StartRequest start = {.parent = parent};
    if (!parent)
        TEXT_COPY(start.image, field_name(&request->body, "image", DEFAULT_IMAGE));
    read_start(request, &start, true);
    if (!request_is_valid(request))
        return;
    Quote quote;
    supervisor_quote(request->supervisor, &start, &quote);
    respond_quote(request, &quote, render_start_choices(request, &start, &quote.choices));
}

void give_quote(Request *request)
{
    Fields *body = &request->body;
    if (field_is_given(body, "name") || field_is_given(body, "tasks") || field_is_given(body, "copies")) {
        quote_run(request);
        return;
    }
    Kind kind = field_json(body, "desktop") ? KIND_DESKTOP : KIND_STATE;
    const char *source = field_text(body, kind_names[kind], TITLE_SIZE, NULL);
    if (source)
        request_look_up(request, kind, source, quote_start);
    else
        quote_start(request, NULL);
}
