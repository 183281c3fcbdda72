/* A request on the wire. Its connection is suspended whenever the owner, not the client, is the one to move next. That
 * is also what keeps the request alive: libmicrohttpd frees no suspended connection. */
#include "internal.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    /* A client that is still sending cannot read its refusal, so this much of a stranger's body is read and dropped. */
    DISCARD_MAX = 32 << 20,
    STREAM_BLOCK_SIZE = 128 * 1024,
};

HttpPeer http_peer(const HttpRequest *request)
{
    return request->connection->peer;
}

HttpPhase http_phase(const HttpRequest *request)
{
    return request->phase;
}

size_t http_backlog(const HttpRequest *request)
{
    return request->backlog.size;
}

const char *http_header(const HttpRequest *request, const char *name)
{
    return MHD_lookup_connection_value(request->handle, MHD_HEADER_KIND, name);
}

int64_t http_body_size(const HttpRequest *request)
{
    const char *length = http_header(request, "Content-Length");
    int64_t size = 0;
    return !length || text_to_integer(length, 0, INT64_MAX, &size) ? size : INT64_MAX;
}

typedef struct Visitor {
    void (*visit)(void *context, const char *name, const char *value, size_t size);
    void *context;
} Visitor;

static enum MHD_Result visit_parameter(void *context, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                       const char *value, size_t value_size)
{
    const Visitor *visitor = context;
    visitor->visit(visitor->context, name, value ? value : "", value_size);
    return MHD_YES;
}

bool http_parameters(const HttpRequest *request,
                     void (*visit)(void *context, const char *name, const char *value, size_t size), void *context)
{
    if (request->connection->has_huge_url)
        return false;
    MHD_get_connection_values_n(request->handle, MHD_GET_ARGUMENT_KIND, visit_parameter, &(Visitor){visit, context});
    return true;
}

void http_trust(HttpRequest *request)
{
    request->is_trusted = true;
    connection_set_idle(request->server, request->connection, false);
}

static enum MHD_Result suspend(HttpRequest *request)
{
    if (request->is_suspended)
        return MHD_YES;
    request->is_suspended = true;
    request->server->suspended_count++;
    MHD_suspend_connection(request->handle);
    /* epoll always reports a hang-up. TCP cannot tell one from a client that has merely finished sending. */
    const Connection *connection = request->connection;
    struct epoll_event watch = {EPOLLONESHOT | (connection->peer.family == AF_UNIX ? 0 : EPOLLRDHUP), {request}};
    epoll_ctl(request->server->hangups_fd, EPOLL_CTL_ADD, connection->fd, &watch);
    return MHD_YES;
}

/* The owner has moved, so there may be something to send or to read. */
static void resume(HttpRequest *request)
{
    if (request->pump)
        request->pump(request);
    if (!request->is_suspended)
        return;
    request->is_suspended = false;
    request->server->suspended_count--;
    epoll_ctl(request->server->hangups_fd, EPOLL_CTL_DEL, request->connection->fd, NULL);
    MHD_resume_connection(request->handle);
    server_run_after(request->server, 0);
}

void exchange_lose_client(HttpRequest *request, HttpPhase phase)
{
    bool tells_owner = !request->has_gone && request->phase != HTTP_ANSWERED;
    request->has_gone = true;
    request->phase = phase;
    if (tells_owner)
        request->server->settings.cancel(request->owner);
}

void http_receive(HttpRequest *request, const HttpReceiver *receiver)
{
    request->phase = HTTP_RECEIVING;
    request->receiver = receiver;
    resume(request);
}

void http_receive_more(HttpRequest *request)
{
    if (!request->is_paused)
        return;
    request->is_paused = false;
    resume(request);
}

void http_add_header(HttpRequest *request, const char *name, const char *value)
{
    MHD_add_response_header(request->response, name, value);
}

void exchange_set_response(HttpRequest *request, HttpPhase phase, unsigned status, const char *content_type,
                           struct MHD_Response *response)
{
    request->phase = phase;
    request->status = status;
    request->response = memory_checked(response);
    if (content_type)
        http_add_header(request, "Content-Type", content_type);
    http_add_header(request, "Cache-Control", "no-store");
    http_add_header(request, "X-Content-Type-Options", "nosniff");
    resume(request);
}

void http_respond(HttpRequest *request, unsigned status, const char *content_type, const void *bytes, size_t size)
{
    exchange_set_response(request, HTTP_ANSWERED, status, content_type,
                          MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY));
}

void http_respond_static(HttpRequest *request, unsigned status, const char *content_type, const void *bytes,
                         size_t size)
{
    exchange_set_response(request, HTTP_ANSWERED, status, content_type,
                          MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_PERSISTENT));
}

static ssize_t supply(void *context, uint64_t position, char *buffer, size_t room)
{
    HttpRequest *request = context;
    size_t size = MIN(room, request->backlog.size);
    if (size == 0 && request->phase != HTTP_STREAMING)
        return request->is_broken_off ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
    if (size == 0) {
        suspend(request);
        return 0;
    }
    memcpy(buffer, byte_queue_front(&request->backlog), size);
    byte_queue_drop(&request->backlog, size);
    if (request->backlog.size == 0 && request->phase == HTTP_STREAMING)
        request->drained(request->owner);
    return (ssize_t)size;
}

void http_stream(HttpRequest *request, const char *content_type, int64_t size, void (*drained)(void *owner))
{
    request->drained = drained;
    exchange_set_response(request, HTTP_STREAMING, 200, content_type,
                          MHD_create_response_from_callback(size < 0 ? MHD_SIZE_UNKNOWN : (uint64_t)size,
                                                            STREAM_BLOCK_SIZE, supply, request, NULL));
    /* Or nginx, unless it is set up otherwise, holds back events and output until its buffer is full. */
    http_add_header(request, "X-Accel-Buffering", "no");
}

void http_push(HttpRequest *request, const void *bytes, size_t size)
{
    byte_queue_append(&request->backlog, bytes, size);
    resume(request);
}

void http_end(HttpRequest *request, bool whole)
{
    if (request->phase == HTTP_STREAMING || request->pump)
        request->is_broken_off |= !whole;
    request->phase = HTTP_ANSWERED;
    resume(request);
}

static enum MHD_Result answer_or_wait(HttpRequest *request)
{
    return request->response ? MHD_queue_response(request->handle, request->status, request->response)
                             : suspend(request);
}

/* Runs again if it suspends the connection. */
static enum MHD_Result take_headers(HttpRequest *request)
{
    if (request->phase == HTTP_WORKING)
        return suspend(request);
    request->body_has_begun = true;
    /* Answering now closes the connection, so that is kept for bodies not worth waiting for. */
    bool skips_body = (http_body_size(request) > DISCARD_MAX && !request->is_trusted) || http_header(request, "Expect");
    return request->response && skips_body ? answer_or_wait(request) : MHD_YES;
}

static enum MHD_Result take_body(HttpRequest *request, const char *bytes, size_t size)
{
    request->body_received += size;
    request->is_paused = request->phase == HTTP_RECEIVING && !request->receiver->data(request->owner, bytes, size);
    if (request->is_paused && request->phase == HTTP_RECEIVING)
        suspend(request);
    return request->is_trusted || request->body_received <= DISCARD_MAX ? MHD_YES : MHD_NO;
}

static enum MHD_Result take_end(HttpRequest *request)
{
    if (request->phase == HTTP_RECEIVING) {
        request->phase = HTTP_WORKING;
        request->is_paused = false;
        request->receiver->end(request->owner);
    }
    return answer_or_wait(request);
}

static Connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* libmicrohttpd 0.9.75 never answers if its memory for a connection runs out while it splits the query. This runs just
 * before that, and takes away a query that could do so. */
void *exchange_bound_url(void *context, const char *url, struct MHD_Connection *handle)
{
    char *query = strchr(url, '?');
    size_t parameters = 0;
    for (const char *at = query; at; at = strchr(at + 1, '&'))
        parameters++;
    bool is_huge = parameters > HTTP_PARAMETERS_MAX || strlen(url) > HTTP_URL_BYTES_MAX;
    connection_of(handle)->has_huge_url = is_huge;
    if (is_huge && query)
        query[1] = '\0';
    return NULL;
}

enum MHD_Result exchange_advance(void *context, struct MHD_Connection *handle, const char *path, const char *method,
                                 const char *version, const char *body, size_t *body_size, void **state)
{
    HttpServer *server = context;
    HttpRequest *request = *state;
    if (!request) {
        *state = request = NEW(HttpRequest);
        *request = (HttpRequest){.server = server, .handle = handle, .connection = connection_of(handle)};
        request->owner = server->settings.begin(server->settings.context, request, method, path);
    }
    if (!request->body_has_begun)
        return take_headers(request);
    size_t size = *body_size;
    *body_size = 0;
    return size > 0 ? take_body(request, body, size) : take_end(request);
}

void exchange_free(void *context, struct MHD_Connection *handle, void **state, enum MHD_RequestTerminationCode how)
{
    HttpRequest *request = *state;
    if (!request)
        return;
    request->pump = NULL;
    exchange_lose_client(request, HTTP_ANSWERED);
    request->server->settings.release(request->owner);
    if (request->is_trusted)
        connection_set_idle(request->server, request->connection, true);
    if (request->response)
        MHD_destroy_response(request->response);
    sd_event_source_disable_unref(request->io);
    sd_event_source_disable_unref(request->linger);
    byte_queue_clear(&request->backlog);
    free(request);
    *state = NULL;
}
