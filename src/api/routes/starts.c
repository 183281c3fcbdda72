/* Create and fork, and quotes for them. Each route's job is a StartRequest. */
#include "starts.h"

#include "../lookup.h"
#include "labels.h"
#include "network.h"

static void name_caller(Request *request, Fields *body, void *values)
{
    StartRequest *start = values;
    start->caller = request->caller;
    start->parent = request->target;
    start->count = start->count ? start->count : 1;
}

static void note_given(Request *request, Fields *body, void *values)
{
    ((StartRequest *)values)->sets_network = field_json(body, "network") != NULL;
    ((StartRequest *)values)->sets_records = field_json(body, "record") != NULL;
}

const char *const priority_words[] = {[PRIORITY_INTERACTIVE] = "interactive", [PRIORITY_BATCH] = "batch", NULL};

static const Field start_fields[] = {
    {STEP(name_caller)},
    {TTL_FIELD, AT(StartRequest, ttl)},
    {IDLE_TIMEOUT_FIELD, AT(StartRequest, idle_timeout)},
    {ON_IDLE_FIELD, AT(StartRequest, on_idle), DEFAULT(ON_IDLE_CLOSE)},
    {"labels", "Added to the source's", CUSTOM(labels_read_additions, show_labels), AT(StartRequest, labels)},
    {"network", "Without it, a copy of a desktop gets its parent's, and any other start `none`", NETWORK,
     AT(StartRequest, network)},
    {"record", "Keep the steps of its episodes. Without it, it does if its run or its parent desktop does", BOOLEAN,
     AT(StartRequest, records)},
    {STEP(note_given)},
    {PRIORITY_FIELD, AT(StartRequest, priority)},
    {WAIT_FIELD, AT(StartRequest, wait_ms)},
    {"run", "The run to join. Copies inherit it", TEXT(TITLE_SIZE), AT(StartRequest, run)},
    {END},
};

static const Field create_form[] = {
    {"image", NAME, AT(StartRequest, image), DEFAULT_TEXT(DEFAULT_IMAGE)},
    {INCLUDE(start_fields)},
    {END, .title = "CreateRequest"},
};

/* "desktop", "state" or "image". */
static const char *source_kind(const Request *request)
{
    return request->target ? kind_names[lease_record(request->target)->kind] : "image";
}

static void check_close_parent(Request *request, Fields *body, void *values)
{
    if (((StartRequest *)values)->close_parent && !text_equal(source_kind(request), "desktop"))
        field_refuse(body, "close_parent", "applies only to the fork of a desktop");
}

static const Field fork_fields[] = {
    {"count", "All the copies start, or none", INTEGER(1, LIMIT_VALUE_MAX), AT(StartRequest, count), DEFAULT(1)},
    {"close_parent", "Gives a parent desktop's slot to a copy", BOOLEAN, AT(StartRequest, close_parent), DEFAULT(false),
     .then = check_close_parent},
    {INCLUDE(start_fields)},
    {END},
};

/* A body that was quoted names its source, and may be sent as it is. */
static void check_source(Request *request, Fields *body, void *values)
{
    const char *given = json_string_value(field_json(body, source_kind(request)));
    if (given && !text_equal(given, request->argument))
        field_refuse(body, source_kind(request), "must be left out, or be the one in the path");
    TEXT_COPY(((StartRequest *)values)->image, request->argument);
}

#define SOURCE "Only the one in the path", TEXT(TITLE_SIZE), .then = check_source

static const Field desktop_fork_form[] = {{"desktop", SOURCE}, {INCLUDE(fork_fields)}, {END}};
static const Field state_fork_form[] = {{"state", SOURCE}, {INCLUDE(fork_fields)}, {END}};
static const Field image_fork_form[] = {{"image", SOURCE}, {INCLUDE(fork_fields)}, {END}};

static void find_quoted_source(Request *request, TargetFound found)
{
    Kind kind = field_json(&request->body, "desktop") ? KIND_DESKTOP : KIND_STATE;
    const char *id = field_text(&request->body, kind_names[kind], TITLE_SIZE, NULL);
    if (id)
        request_look_up(request, kind, id, found);
    else
        found(request, NULL);
}

static void check_one_source(Request *request, Fields *body, void *values)
{
    for (const char *const *name = WORDS("state", "image"); *name; name++)
        if (field_json(body, *name) && !text_equal(*name, source_kind(request)))
            field_refuse(body, *name, "is not a field of this request");
}

static const Field quote_form[] = {
    {"desktop", "The source. Give at most one of these three", TEXT(TITLE_SIZE)},
    {"state", TEXT(TITLE_SIZE), .then = check_one_source},
    {"image", NAME, AT(StartRequest, image), .text = DEFAULT_IMAGE},
    {INCLUDE(fork_fields)},
    {END, .title = "ForkRequest"},
};

/* A choice in a refusal is a body for the very route that refused, so there a fork cannot change its image. */
static json_t *render_choices(Request *request, const Choices *choices, bool forks, bool may_change_route)
{
    const StartRequest *start = request->job;
    json_t *list = request_own_json(request, json_array());
    for (const Choice *choice = choices->items; choice < choices->items + choices->count; choice++) {
        if (*choice->image && forks && !start->parent && !may_change_route)
            continue;
        json_t *body = json_copy(request->body.object);
        json_object_update_new(body, json_pack("{ss* so* so*}", "image", *choice->image ? choice->image : NULL, "count",
                                               choice->count ? json_integer(choice->count) : NULL, "ttl",
                                               choice->ttl ? json_integer(choice->ttl) : NULL));
        const char *source = start->parent    ? lease_record(start->parent)->id
                             : *choice->image ? choice->image
                                              : start->image;
        AUTO_FREE char *path = start->parent || forks ? text_new("/v1/%ss/%s/fork", source_kind(request), source)
                                                      : text_new("/v1/desktops");
        json_array_append_new(list, show_choice(&(Alternative){path, body, choice->estimate_micros}));
    }
    return list;
}

static void on_started(void *context, const Outcome *outcome)
{
    Request *request = context;
    const Refusal *refusal = outcome->refusal;
    /* Once the client has gone, nothing keeps the parent in memory, so there can be no choices. */
    if (!refusal || !refusal->excess.limit || refusal->code == REFUSAL_GONE || request->is_abandoned) {
        send_outcome(request, outcome);
        return;
    }
    Quote quote;
    supervisor_quote(request->supervisor, request->job, &quote);
    json_t *choices = render_choices(request, &quote.choices, request->route->item != NULL, false);
    respond_problem(request, (Problem){refusal, .choices = choices});
}

static void start(Request *request)
{
    StartRequest *wanted = request->job;
    wanted->wait_ms = request->is_abandoned ? 0 : wanted->wait_ms;
    supervisor_start(request->supervisor, wanted, (Reply){on_started, request, request->receipt, render_outcome});
}

typedef struct Quoted {
    const Quote *quote;
    json_t *choices;
    size_t price_version;
} Quoted;

json_t *show_quote(const void *subject)
{
    const Quoted *it = subject;
    const Problem problem = {.refusal = it ? &it->quote->refusal : NULL, .choices = it ? it->choices : NULL};
    const Member members[] = {
        {"allowed", AS_BOOLEAN(!problem.refusal->code)},
        {"refusal", VIEW_IF(problem.refusal->code, show_problem, &problem), "What the request itself would get"},
        {"vcpu_seconds", AS_INTEGER(it->quote->vcpu_seconds), "What it would reserve"},
        {"estimate_micros", AS_INTEGER(it->quote->estimate_micros), "The cost if it ran its whole lifetime"},
        {"price_version", AS_INTEGER((json_int_t)it->price_version)},
        {"choices", AS_LIST(json_incref(it->choices), show_choice)},
        {COST_NOTE_MEMBER},
    };
    return OBJECT("Quote", NULL, members);
}

void respond_quote(Request *request, const Quote *quote, json_t *choices)
{
    Quoted quoted = {.quote = quote, .choices = choices};
    supervisor_prices(request->supervisor, &quoted.price_version);
    /* A mistake in the request is an error here as anywhere. */
    if (quote->refusal.code == REFUSAL_NOT_FOUND || quote->refusal.code == REFUSAL_CONFLICT)
        respond_problem(request, (Problem){.refusal = &quote->refusal, .choices = choices});
    else
        respond(request, &quoted);
}

static void quote_start(Request *request)
{
    Quote quote;
    supervisor_quote(request->supervisor, request->job, &quote);
    respond_quote(request, &quote,
                  render_choices(request, &quote.choices, field_is_given(&request->body, "count"), true));
}

static bool is_about_a_start(const Request *request)
{
    const Fields *body = &request->body;
    return !field_is_given(body, "name") && !field_is_given(body, "tasks") && !field_is_given(body, "copies");
}

#define FORK JOB(StartRequest), .item = show_desktop, .answer = show_desktops

const Route start_routes[] = {
    {"POST", "/v1/desktops", "createDesktop", "Start a desktop, and answer once it takes commands", start,
     MEMBER | IDEMPOTENT | NEEDS_IMAGES, JOB(StartRequest), .body = create_form, .answer = show_desktop},
    {"POST", "/v1/desktops/{id}/fork", "forkDesktop", "Start copies of a running desktop", start, MEMBER | IDEMPOTENT,
     find_desktop, FORK, .body = desktop_fork_form},
    {"POST", "/v1/states/{id}/fork", "forkState", "Start desktops from a state", start, MEMBER | IDEMPOTENT, find_state,
     FORK, .body = state_fork_form},
    {"POST", "/v1/images/{name}/fork", "forkImage", "Start several desktops from an image", start,
     MEMBER | IDEMPOTENT | NEEDS_IMAGES, FORK, .body = image_fork_form},
    {0},
};

const Route start_quote_route = {"POST",
                                 "/v1/quote",
                                 .handle = quote_start,
                                 MEMBER | NEVER_TOUCHES | NEEDS_IMAGES,
                                 find_quoted_source,
                                 JOB(StartRequest),
                                 .body = quote_form,
                                 .answer = show_quote,
                                 .applies = is_about_a_start};
