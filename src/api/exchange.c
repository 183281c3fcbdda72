/* A request on the wire. Its connection is suspended whenever deskd, not the client, is the one to move next. That is
 * also what keeps the request alive: libmicrohttpd frees no suspended connection. */
#include "request.h"

#include <string.h>

#include <deskd/memory.h>

enum {
    /* A client that is still sending cannot read its refusal, so this much of a body is read and dropped. */
    DISCARD_MAX = 32 << 20,
};

static const Refusal client_left = {.code = REFUSAL_UNAVAILABLE, .message = "the client hung up."};

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

int request_socket(const Request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool request_is_remote(const Request *request)
{
    return request->server == &request->api->remote;
}

/* Other work goes on, but a client that has gone no longer keeps its desktop from going idle. */
static int on_hangup(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    Request *request = userdata;
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    request->is_abandoned = true;
    if (request->stop)
        request_cut(request, &client_left);
    else
        supervisor_withdraw(request->supervisor, request, &client_left);
    request_release_target(request);
    return 0;
}

void exchange_suspend(Request *request)
{
    if (request->suspended)
        return;
    request->suspended = true;
    MHD_suspend_connection(request->connection);
    /* libmicrohttpd does not watch a suspended connection. With no events asked for, epoll reports only a hang-up,
     * which TCP cannot tell from a client that has merely finished sending. */
    sd_event_add_io(request->api->parts.event, &request->hangup_watch, request_socket(request),
                    request_is_remote(request) ? EPOLLRDHUP : 0, on_hangup, request);
}

void exchange_resume(Request *request)
{
    if (!request->suspended)
        return;
    request->suspended = false;
    request->hangup_watch = sd_event_source_disable_unref(request->hangup_watch);
    MHD_resume_connection(request->connection);
    server_wake(request->server);
}

void request_finish(Request *request)
{
    request->call = NULL;
    request->stop = NULL;
    request_release_target(request);
}

void request_send(Request *request, unsigned status, struct MHD_Response *response)
{
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    request->status = status;
    request->response = response;
    if (!request->outlasts_response)
        request_finish(request);
    idempotency_release(request);
    exchange_resume(request);
}

static void stop_work(Request *request, const Refusal *why)
{
    void (*stop)(Request *, const Refusal *) = request->stop;
    session_cancel(request->call);
    request_finish(request);
    if (stop)
        stop(request, why);
}

void request_cut(Request *request, const Refusal *why)
{
    if (request->is_dispatched && !request->call && !request->stop) {
        supervisor_withdraw(request->supervisor, request, why);
        return;
    }
    stop_work(request, why);
    request->upload_handlers = NULL;
    if (request->stream.is_open)
        stream_end(request, false);
    else if (!request->response)
        respond_refusal(request, why, NULL);
}

void upload_accept(Request *request, const UploadHandlers *handlers)
{
    request->upload_handlers = handlers;
    exchange_resume(request);
}

void upload_resume(Request *request)
{
    if (request->upload_handlers)
        exchange_resume(request);
}

static void dispatch(Request *request)
{
    if (request->response || request->is_dispatched)
        return;
    request->is_dispatched = request_peer(request)->is_at_work = true;
    request_dispatch(request);
}

static void refuse_size(Request *request)
{
    if (!request->response)
        respond_error(request, REFUSAL_TOO_LARGE, "the body is over the limit of %d bytes of JSON.", JSON_BODY_MAX);
}

static enum MHD_Result answer_or_wait(Request *request)
{
    if (request->response)
        return MHD_queue_response(request->connection, request->status, request->response);
    exchange_suspend(request);
    return MHD_YES;
}

/* Runs again if it suspends the connection. */
static enum MHD_Result take_headers(Request *request)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    int64_t size = 0;
    if (length && !text_to_integer(length, 0, INT64_MAX, &size))
        size = INT64_MAX;

    if (request->route && request->route->flags & ROUTE_UPLOAD) {
        dispatch(request);
        if (!request->response && !request->upload_handlers)
            return answer_or_wait(request);
    } else if (size > JSON_BODY_MAX) {
        refuse_size(request);
    }
    request->body_has_begun = true;

    /* Answering now closes the connection, so that is kept for bodies not worth waiting for. */
    bool skip_body = (size > DISCARD_MAX && !request->is_dispatched) || request_header(request, MHD_HTTP_HEADER_EXPECT);
    return request->response && skip_body ? answer_or_wait(request) : MHD_YES;
}

static enum MHD_Result take_body(Request *request, const char *bytes, size_t size)
{
    /* A known caller's upload is read to its end even after a failure, since only then can it be told why. */
    if (request->upload_handlers && !request->response && !request->upload_handlers->data(request, bytes, size))
        exchange_suspend(request);
    if (request->is_dispatched)
        return MHD_YES;

    size_t total = request->upload_size + size;
    if (total > JSON_BODY_MAX)
        refuse_size(request);
    if (!request->response) {
        request->upload = memory_resize(request->upload, total, 1);
        memcpy(request->upload + request->upload_size, bytes, size);
    }
    request->upload_size = total;
    return total <= DISCARD_MAX ? MHD_YES : MHD_NO;
}

static enum MHD_Result take_end(Request *request)
{
    const UploadHandlers *handlers = request->upload_handlers;
    request->upload_handlers = NULL;
    if (handlers && !request->response)
        handlers->end(request);
    dispatch(request);
    return answer_or_wait(request);
}

/* libmicrohttpd 0.9.75 never answers if its memory for a connection runs out while it splits the query. This runs just
 * before that, and takes away a query that could do so. */
void *exchange_bound_url(void *server, const char *url, struct MHD_Connection *connection)
{
    Peer *peer = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    char *query = strchr(url, '?');
    size_t parameters = 0;
    for (const char *at = query; at; at = strchr(at + 1, '&'))
        parameters++;
    peer->has_huge_url = parameters > PARAMETERS_MAX || strlen(url) > URL_BYTES_MAX;
    if (peer->has_huge_url && query)
        query[1] = '\0';
    return NULL;
}

enum MHD_Result exchange_advance(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                                 const char *version, const char *upload, size_t *upload_size, void **state)
{
    Request *request = *state;
    if (!request) {
        Api *api = ((Server *)server)->api;
        *state = request = NEW(Request);
        *request =
            (Request){.api = api, .supervisor = api->parts.supervisor, .server = server, .connection = connection};
        TAILQ_INSERT_TAIL(&api->requests, request, link);
        request_route(request, method, path);
    }
    if (!request->body_has_begun)
        return take_headers(request);

    size_t size = *upload_size;
    *upload_size = 0;
    return size > 0 ? take_body(request, upload, size) : take_end(request);
}

void exchange_free(void *server, struct MHD_Connection *connection, void **state, enum MHD_RequestTerminationCode how)
{
    Request *request = *state;
    if (!request)
        return;
    TAILQ_REMOVE(&request->api->requests, request, link);
    request_peer(request)->is_at_work = false;
    stop_work(request, &client_left);
    if (request->response)
        MHD_destroy_response(request->response);
    if (request->clear_job)
        request->clear_job(request->job);
    byte_queue_clear(&request->stream.backlog);
    fields_clear(&request->body);
    fields_clear(&request->query);
    free(request->job);
    json_decref(request->choices);
    free(request->audit.changes);
    free(request->answer);
    free(request->upload);
    free(request);
    *state = NULL;
}
