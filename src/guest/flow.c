/* The verbs that move bytes: files and ports. Their pace is the client's, so they have no time limit. */
#include <errno.h>

#include <deskd/timestamp.h>

#include "channel.h"

typedef struct FlowState {
    GuestFlowHandlers handlers;
    void *context;
    GuestCall *call;
    int64_t size; /* promised, or -1 */
    int64_t received;
} FlowState;

static void on_begin(void *state, json_t *opening)
{
    FlowState *flow = state;
    json_int_t size = json_integer_value(json_object_get(opening, "size"));
    flow->size = size > 0 ? size : -1;
    flow->handlers.opened(flow->context, &(GuestOpening){json_is_true(json_object_get(opening, "folder")), flow->size});
}

static void on_data(void *state, unsigned stream, const void *bytes, size_t size)
{
    FlowState *flow = state;
    flow->received += (int64_t)size;
    if (!flow->call->has_begun || (flow->size >= 0 && flow->received > flow->size))
        call_reject(flow->call, "data that it had not announced");
    else
        flow->handlers.data(flow->context, bytes, size);
}

static void on_drained(void *state)
{
    const FlowState *flow = state;
    flow->handlers.drained(flow->context);
}

static void on_end(void *state, json_t *result, const Error *error)
{
    static const Error cut_short = {EPROTO, "the desktop's agent ended the transfer early"};
    const FlowState *flow = state;
    if (!error && (!flow->call->has_begun || flow->received < flow->size))
        error = &cut_short;
    flow->handlers.done(flow->context, error);
}

static GuestCall *start(Guest *guest, const char *verb, json_t *request, const GuestFlowHandlers *handlers,
                        void *context)
{
    CallSpec spec = {
        .verb = verb,
        .request = request,
        .timeout_ms = NEVER_MS,
        .names_causes = true,
        .state = &(FlowState){.handlers = *handlers, .context = context},
        .state_size = sizeof(FlowState),
        .begin = on_begin,
        .data = handlers->data ? on_data : NULL,
        .drained = handlers->drained ? on_drained : NULL,
        .end = on_end,
    };
    GuestCall *call = call_start(guest, &spec);
    return ((FlowState *)call->state)->call = call;
}

GuestCall *guest_read_file(Guest *guest, const GuestFile *file, const GuestFlowHandlers *handlers, void *context)
{
    json_t *request = json_pack("{ss ss? ss? si}", "path", file->path, "user", file->user, "after", file->after,
                                "limit", file->limit);
    return start(guest, "read", request, handlers, context);
}

GuestCall *guest_write_file(Guest *guest, const GuestFile *file, const GuestFlowHandlers *handlers, void *context)
{
    json_t *request = json_pack("{ss ss? si}", "path", file->path, "user", file->user, "mode", file->mode);
    return start(guest, "write", request, handlers, context);
}

GuestCall *guest_connect(Guest *guest, int port, const GuestFlowHandlers *handlers, void *context)
{
    return start(guest, "connect", json_pack("{si}", "port", port), handlers, context);
}
