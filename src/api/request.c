#include "request.h"

typedef struct Owned {
    struct Owned *next;
    void *pointer;
    void (*release)(void *pointer);
} Owned;

void *request_own(Request *request, void *pointer, void (*release)(void *pointer))
{
    request->owned = memory_duplicate(&(Owned){request->owned, pointer, release}, sizeof(Owned));
    return pointer;
}

static void release_json(void *json)
{
    json_decref(json);
}

json_t *request_own_json(Request *request, json_t *json)
{
    return request_own(request, json, release_json);
}

void *request_allocate(Request *request, size_t size)
{
    return request_own(request, memory_zeroed(1, size), free);
}

static void untrack(void *tracked)
{
    index_remove(&((TrackedRequest *)tracked)->entry);
    free(tracked);
}

int64_t request_track(Request *request, Index *index, const char *name)
{
    TrackedRequest *tracked = request_own(request, NEW(TrackedRequest), untrack);
    tracked->request = request;
    index_add(index, name, &tracked->entry, tracked);
    return (int64_t)index_count(index, name) - 1;
}

const char *request_workspace(const Request *request)
{
    return workspace_record(request->caller.workspace)->name;
}

bool request_spans_host(const Request *request)
{
    return request->role == ROLE_OPERATOR && !field_is_given(&request->query, "workspace");
}

int64_t request_now_ms(const Request *request)
{
    return supervisor_now_ms(request->supervisor);
}

void request_release_target(Request *request)
{
    Lease *used = request->uses_target ? request->target : NULL;
    request->uses_target = false;
    request->target = NULL;
    if (used) {
        supervisor_catch_up(request->supervisor); /* the idle clock starts now, not when the request began */
        supervisor_end_use(request->supervisor, used);
    }
}

void request_finish(Request *request)
{
    Handler on_finish = request->on_finish;
    request->cancel = NULL;
    request->on_finish = NULL;
    index_remove(&request->as_viewer);
    request_release_target(request);
    if (on_finish)
        on_finish(request);
}

void request_free(void *owner)
{
    Request *request = owner;
    request_finish(request);
    while (request->owned) {
        AUTO_FREE Owned *owned = request->owned;
        request->owned = owned->next;
        owned->release(owned->pointer);
    }
    byte_queue_clear(&request->body_text);
    fields_clear(&request->body);
    fields_clear(&request->query);
    free(request->answer);
    charge_close(&request->charge);
    free(request);
}
