#include "dispatch.h"

#include <string.h>

#include "auth/auth.h"
#include "body.h"
#include "idempotency.h"
#include "lookup.h"

enum {
    JSON_BODY_MAX = 1 << 20
};

typedef struct CommonParameters {
    const char *workspace;
    bool touches;
} CommonParameters;

const Field workspace_parameter[] = {
    {"workspace", "For the operator: the workspace to act in", NAME, AT(CommonParameters, workspace)},
    {END},
};
const Field touch_parameter[] = {
    {"touch", "False does not count as use of the desktop", BOOLEAN, AT(CommonParameters, touches), DEFAULT(true)},
    {END},
};

/* The last step. A request that names a desktop uses it, even if its fields then turn out to be bad. */
static void call_handler(Request *request, Lease *target)
{
    const Route *route = request->route;
    CommonParameters common = {.touches = !(route->flags & NEVER_TOUCHES)};
    if (route->flags & MAY_NOT_TOUCH)
        form_read(request, &request->query, touch_parameter, &common);
    request->target = target;
    TEXT_COPY(request->target_id, target ? lease_record(target)->id : "");
    request->uses_target = target && common.touches;
    if (request->uses_target)
        supervisor_begin_use(request->supervisor, target);

    request->job = request_allocate(request, route->job_size);
    form_read(request, &request->query, route->parameters, request->job);
    form_read(request, &request->body, route->body, request->job);
    if (!(route->flags & LENIENT || (fields_finish(&request->query) && fields_finish(&request->body))))
        respond_refusal(request, &request->refusal);
    else if (request->uses_target && !(route->flags & NEVER_WAKES))
        request_wake(request, 0, PRIORITY_INTERACTIVE, route->handle);
    else
        route->handle(request);
    if (!request->uses_target)
        request->target = NULL;
}

static void find_target(void *context, const Error *error)
{
    Request *request = context;
    supervisor_catch_up(request->supervisor);
    if (!auth_key_holds(request))
        return;
    if (request->route->find)
        request->route->find(request, call_handler);
    else
        call_handler(request, NULL);
}

static void await_images(Request *request)
{
    Hypervisor *hypervisor = request->api->parts.hypervisor;
    if (request->route->flags & NEEDS_IMAGES)
        hypervisor->sync_images(hypervisor, find_target, request);
    else
        find_target(request, NULL);
}

static void on_body_end(void *owner)
{
    Request *request = owner;
    http_trust(request->http);
    if (!request_may_begin(request))
        return;
    if (!body_parse(request)) {
        respond_refusal(request, &request->refusal);
        return;
    }
    if (request->route->variant && request->route->variant->applies(request))
        request->route = request->route->variant;
    if (request->route->flags & IDEMPOTENT)
        idempotency_check(request, await_images);
    else
        await_images(request);
}

static bool body_fits(Request *request, int64_t size)
{
    if (size > JSON_BODY_MAX)
        respond_error(request, REFUSAL_TOO_LARGE, "the body is over the limit of %s of JSON.",
                      figure_bytes(JSON_BODY_MAX).text);
    return size <= JSON_BODY_MAX;
}

static bool on_body(void *owner, const void *bytes, size_t size)
{
    Request *request = owner;
    size_t total = request->body_text.size + size;
    if (!body_fits(request, (int64_t)total))
        return true;
    if (charge_try(&request->charge, &request->body_bytes, total, &request->refusal))
        byte_queue_append(&request->body_text, bytes, size);
    else
        respond_refusal(request, &request->refusal);
    return true;
}

static void take_parameter(void *context, const char *name, const char *value, size_t size)
{
    Fields *query = context;
    json_auto_t *text = json_stringn(value, size);
    if (!json_object_get(query->object, name))
        json_object_set_new(query->object, name, json_array());
    if (!json_plain_text(text) || json_array_append(json_object_get(query->object, name), text) < 0)
        field_refuse(query, name, "must be UTF-8 text");
}

static bool read_query(Request *request)
{
    Fields *query = &request->query;
    *query = (Fields){.object = json_object(), .is_query = true, .refusal = &request->refusal};
    if (!http_parameters(request->http, take_parameter, query))
        return refuse(&request->refusal, REFUSAL_TOO_LARGE, "a URL may have at most %d bytes and %d parameters.",
                      HTTP_URL_BYTES_MAX, HTTP_PARAMETERS_MAX);
    query->unread = json_copy(query->object);
    if (request->route->flags & PUBLIC)
        return !request->refusal.code;
    CommonParameters common = {0};
    form_read(request, query, workspace_parameter, &common);
    if (request->refusal.code || !auth_enter_workspace(request, common.workspace))
        return false;
    request->charge.is_never_refused = !*request->caller.key;
    return charge_move(&request->charge, request_workspace(request), &request->refusal);
}

static bool path_matches(const char *pattern, const char *path, Request *request)
{
    for (bool is_first = true; *pattern && *path;) {
        if (*pattern == '{') {
            size_t length = strcspn(path, "/");
            TEXT_FORMAT(request->last_argument, "%.*s", (int)length, path);
            if (is_first)
                TEXT_COPY(request->argument, request->last_argument);
            is_first = false;
            path += length;
            pattern = strchr(pattern, '}') + 1;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return !*pattern && !*path;
}

static bool find_route(Request *request, const char *method, const char *path)
{
    char methods[64] = "";
    for (const RouteTable *table = route_tables; table->tag; table++) {
        for (const Route *route = table->routes; route->method; route++) {
            if (!path_matches(route->path, path, request))
                continue;
            if (text_equal(route->method, method)) {
                request->route = route;
                return true;
            }
            size_t used = strlen(methods);
            text_format(methods + used, sizeof(methods) - used, "%s%s", used ? ", " : "", route->method);
        }
    }
    if (*methods)
        return refuse(&request->refusal, REFUSAL_NOT_FOUND, "%.200s takes %s, not %.20s.", path, methods, method);
    return refuse(&request->refusal, REFUSAL_NOT_FOUND, "there is no route %.20s %.200s.", method, path);
}

void *dispatch_begin(void *context, HttpRequest *http, const char *method, const char *path)
{
    static const HttpReceiver json_body = {on_body, on_body_end};
    Api *api = context;
    Request *request = NEW(Request);
    *request = (Request){.api = api, .supervisor = api->parts.supervisor, .http = http};
    supervisor_catch_up(request->supervisor);
    request_track(request, &api->requests, "");
    charge_open(&request->charge, api->parts.buffers, "");

    /* Only a known caller learns that a route does not exist. */
    bool is_found = find_route(request, method, path);
    if (!auth_identify(request) || !is_found || !auth_allows(request) || !read_query(request))
        respond_refusal(request, &request->refusal);
    else if (request->route->flags & UPLOADS)
        on_body_end(request);
    else if (body_fits(request, http_body_size(http)))
        http_receive(http, &json_body);
    return request;
}

/* Work that cannot be stopped goes on, but a client that has gone no longer keeps its desktop from going idle. */
void dispatch_cancel(void *owner)
{
    static const Refusal client_left = {.code = REFUSAL_UNAVAILABLE, .message = "the client hung up."};
    Request *request = owner;
    request->is_abandoned = true;
    if (!request->outlives_client)
        request_cut(request, &client_left);
    else if (request->cancel)
        session_drop_output(request->call);
    request_release_target(request);
}
