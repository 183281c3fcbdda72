#include "call.h"

#include "grants.h"

static bool admit_step(void *context, const SessionStep *step, Refusal *refusal)
{
    Request *request = context;
    /* Any screenshot that a viewer takes counts as one of its frames. */
    if (request->route->flags & ROUTE_PUBLIC && !request_take_frames(request, step->screenshots, refusal))
        return false;
    supervisor_count_step(request->target);
    return true;
}

static bool is_current(void *context, const char *machine)
{
    const Request *request = context;
    const Resource *target = supervisor_find_resource(request->supervisor, request->target_id);
    return target && record_is_ready(resource_record(target), &(Refusal){0}) &&
           text_equal(resource_record(target)->machine, machine);
}

bool request_session(Request *request, Session *session)
{
    const char *machine = request_is_valid(request) ? request_machine(request) : NULL;
    *session = (Session){request->api->parts.sessions,
                         machine,
                         workspace_record(request->workspace)->name,
                         request,
                         admit_step,
                         is_current};
    return machine != NULL;
}

const Record *request_take_failure(Request *request, const SessionResult *result)
{
    const Resource *target = supervisor_find_resource(request->supervisor, request->target_id);
    if (result->error.code && target && !record_is_ready(resource_record(target), &request->refusal))
        return resource_record(target);
    request->refusal = result->refusal;
    return NULL;
}

bool respond_if_failed(Request *request, const SessionResult *result)
{
    if (result->refusal.code)
        respond_refusal(request, &request->refusal, request_take_failure(request, result));
    return result->refusal.code != REFUSAL_NONE;
}

void call_acknowledge_all(Request *request)
{
    session_acknowledge(request->call, SIZE_MAX);
}

void call_stop(Request *request, const Refusal *why)
{
}
