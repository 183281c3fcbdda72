/* From a request to its handler: route, caller, workspace, body, idempotency key, target. */
#include "request.h"

#include <string.h>

#include <deskd/memory.h>

static bool path_matches(const char *pattern, const char *path, Request *request)
{
    size_t arguments = 0;
    while (*pattern && *path) {
        if (*pattern == '{') {
            size_t length = strcspn(path, "/");
            TEXT_FORMAT(request->arguments[arguments], "%.*s", (int)length, path);
            arguments++;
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
    for (const Route *route = routes; route->method; route++) {
        if (!path_matches(route->path, path, request))
            continue;
        if (text_equal(route->method, method)) {
            request->route = route;
            return true;
        }
        size_t used = strlen(methods);
        text_format(methods + used, sizeof(methods) - used, "%s%s", used ? ", " : "", route->method);
    }
    if (*methods)
        return refuse(&request->refusal, REFUSAL_NOT_FOUND, "%.200s takes %s, not %.20s.", path, methods, method);
    return refuse(&request->refusal, REFUSAL_NOT_FOUND, "there is no route %.20s %.200s.", method, path);
}

static bool is_public(const Request *request)
{
    return request->route && request->route->flags & ROUTE_PUBLIC;
}

static bool authenticate(Request *request)
{
    if (is_public(request))
        return request_names_this_host(request) ||
               refuse(
                   &request->refusal, REFUSAL_FORBIDDEN,
                   "deskd does not go by the name in the Host header. Use its address, or set public_url under [api].");
    return request_authenticate(request);
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                      const char *value, size_t value_size)
{
    Fields *query = context;
    json_t *text = json_stringn(value ? value : "", value_size);
    if (!json_object_get(query->object, name))
        json_object_set_new(query->object, name, json_array());
    if (!json_plain_text(text) || json_array_append(json_object_get(query->object, name), text) < 0)
        field_refuse(query, name, "must be UTF-8 text");
    json_decref(text);
    return MHD_YES;
}

static bool read_query(Request *request)
{
    if (request_peer(request)->has_huge_url)
        return refuse(&request->refusal, REFUSAL_TOO_LARGE, "a URL may have at most %d bytes and %d parameters.",
                      URL_BYTES_MAX, PARAMETERS_MAX);
    Fields *query = &request->query;
    *query = (Fields){.object = json_object(), .is_query = true, .refusal = &request->refusal};
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, take_parameter, query);
    query->unread = json_copy(query->object);
    if (is_public(request))
        return !request->refusal.code;

    /* To a key, every other workspace is one that does not exist. */
    Workspace *own = request->workspace;
    const char *name = field_name(query, "workspace", own ? workspace_record(own)->name : DEFAULT_WORKSPACE);
    if (request->refusal.code)
        return false;
    Workspace *named = supervisor_find_workspace(request->supervisor, name);
    if (!named || (own && named != own))
        return refuse(&request->refusal, REFUSAL_NOT_FOUND, "there is no workspace \"%s\".", name);
    request->workspace = named;
    return true;
}

void request_route(Request *request, const char *method, const char *path)
{
    supervisor_catch_up(request->supervisor);
    /* Only a known caller learns that a route does not exist. */
    bool found = find_route(request, method, path);
    if (!authenticate(request) || !found || !request_authorize(request) || !read_query(request))
        respond_refusal(request, &request->refusal, NULL);
}

static bool read_body(Request *request)
{
    json_error_t problem = {0};
    json_auto_t *body = request->upload_size == 0
                            ? json_object()
                            : json_loadb(request->upload, request->upload_size,
                                         JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    request->body = fields_open(body, &request->refusal);
    if (!body)
        field_refuse(&request->body, "body", "is not valid JSON: %s, at line %d, column %d", problem.text, problem.line,
                     problem.column);
    else if (!json_is_object(body))
        field_refuse(&request->body, "body", "must be a JSON object");
    return !request->refusal.code;
}

void request_dispatch(Request *request)
{
    if (request->api->stopping)
        respond_error(request, REFUSAL_UNAVAILABLE, "deskd is stopping. Try again once it is back.");
    else if (!read_body(request))
        respond_refusal(request, &request->refusal, NULL);
    else if (request->route->flags & ROUTE_IDEMPOTENT)
        idempotency_check(request);
    else
        request_proceed(request);
}

void request_take_target(Request *request, Resource *target, bool uses, Handler handle)
{
    request->target = target;
    request->uses_target = uses;
    TEXT_COPY(request->target_id, resource_record(target)->id);
    if (uses)
        supervisor_begin_use(request->supervisor, target);
    handle(request);
    if (!uses)
        request->target = NULL;
}

static void handle_with_target(Request *request, Resource *target)
{
    unsigned flags = request->route->flags;
    bool uses = flags & ROUTE_MAY_NOT_TOUCH ? field_boolean(&request->query, "touch", true) : !(flags & ROUTE_REPORT);
    request_take_target(request, target, uses, request->route->handle);
}

void request_proceed(Request *request)
{
    supervisor_catch_up(request->supervisor);
    if (!request_key_holds(request))
        return;
    unsigned flags = request->route->flags;
    if (flags & (ROUTE_DESKTOP | ROUTE_STATE))
        request_look_up(request, flags & ROUTE_DESKTOP ? KIND_DESKTOP : KIND_STATE, request->arguments[0],
                        handle_with_target);
    else
        request->route->handle(request);
}

void request_release_target(Request *request)
{
    Resource *used = request->uses_target ? request->target : NULL;
    request->uses_target = false;
    request->target = NULL;
    if (used) {
        supervisor_catch_up(request->supervisor); /* the idle clock starts now, not when the request began */
        supervisor_end_use(request->supervisor, used);
    }
}

bool request_is_valid(Request *request)
{
    if (fields_finish(&request->query) && fields_finish(&request->body))
        return true;
    respond_refusal(request, &request->refusal, NULL);
    return false;
}

void *request_new_job(Request *request, size_t size, void (*clear)(void *job))
{
    request->clear_job = clear;
    return request->job = memory_zeroed(1, size);
}
