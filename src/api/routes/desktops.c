#include "handlers.h"

#include <deskd/memory.h>

#define DEFAULT_IMAGE "default"

/* Reads the fields that create and fork share, and starts. */
static void start(Request *request, StartRequest *start, Reply reply)
{
    Fields *body = &request->body;
    char labels[LABELS_SIZE];
    start->ttl = field_integer(body, "ttl", INT64_MIN, INT64_MAX, 0);
    start->idle_timeout = field_integer(body, "idle_timeout", INT64_MIN, INT64_MAX, 0);
    start->labels = labels_read(body, start->parent ? resource_record(start->parent)->labels : NO_LABELS, labels);
    field_word(body, "network", (const char *const[]){"none", NULL}, 0);
    field_word(body, "priority", (const char *const[]){"interactive", "batch", NULL}, 0);
    if (field_integer(body, "wait", 0, LIMIT_VALUE_MAX, 0) > 0)
        field_refuse(body, "wait", "must be 0: this deskd has no queue. Retry after a 429 instead");
    const char *run = field_text(body, "run", TITLE_SIZE, NULL);
    if (!request_is_valid(request))
        return;

    if (run)
        respond_error(request, REFUSAL_NOT_FOUND, "there is no run \"%s\".", run);
    else
        supervisor_start(request->supervisor, request->workspace, start, reply);
}

void create_desktop(Request *request)
{
    StartRequest create = {.image = field_name(&request->body, "image", DEFAULT_IMAGE), .count = 1};
    start(request, &create, reply_with_record(request));
}

void fork_source(Request *request)
{
    StartRequest fork = {
        .parent = request->target,
        .image = request->arguments[0],
        .count = field_integer(&request->body, "count", 1, LIMIT_VALUE_MAX, 1),
        .close_parent = field_boolean(&request->body, "close_parent", false),
    };
    if (fork.close_parent && !(request->route->flags & ROUTE_DESKTOP))
        field_refuse(&request->body, "close_parent", "applies only to the fork of a desktop");
    start(request, &fork, reply_with_items(request));
}

static void reset_to(Request *request, Resource *state)
{
    supervisor_reset(request->supervisor, request->target, state, reply_with_record(request));
}

void reset_desktop(Request *request)
{
    const char *state = field_text(&request->body, "state", TITLE_SIZE, NULL);
    if (!request_is_valid(request))
        return;
    if (state)
        request_look_up(request, KIND_STATE, state, reset_to);
    else
        reset_to(request, NULL);
}

void close_matching_desktops(Request *request)
{
    RecordFilter filter = listing_read_filter(request, KIND_DESKTOP);
    if (text_equal(filter.labels, NO_LABELS) && !*filter.run)
        field_refuse(&request->query, "label", "is required, so that one slip cannot close every desktop");
    if (!request_is_valid(request))
        return;

    size_t count;
    AUTO_FREE Resource **desktops = listing_find_live(request->supervisor, &filter, &count);
    supervisor_close(request->supervisor, desktops, count, reply_with_items(request));
}
