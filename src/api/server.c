/* libmicrohttpd on sd-event. A connection is suspended from the moment its handler returns without an answer until
 * request_send. */
#include "request.h"

#include <errno.h>
#include <string.h>

#include <deskd/memory.h>

enum {
    CONNECTIONS_MAX = 4096,
    SILENCE_SECONDS_MAX = 120,
    /* A client that is still sending cannot read its refusal, so this much of a body is read and dropped. */
    DISCARD_MAX = 32 << 20,
};

static void run_after(Api *api, uint64_t usec)
{
    sd_event_source_set_time_relative(api->http_timer, usec);
    sd_event_source_set_enabled(api->http_timer, SD_EVENT_ONESHOT);
}

static void run(Api *api)
{
    sd_event_source_set_enabled(api->http_timer, SD_EVENT_OFF);
    MHD_run(api->http);
    MHD_UNSIGNED_LONG_LONG ms;
    if (sd_event_source_get_enabled(api->http_timer, NULL) == 0 && MHD_get_timeout(api->http, &ms) == MHD_YES)
        run_after(api, ms * 1000);
}

static int on_http_io(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    run(userdata);
    return 0;
}

static int on_http_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
    run(userdata);
    return 0;
}

void server_add_connection(Api *api, int fd, const struct sockaddr *address, socklen_t size)
{
    MHD_add_connection(api->http, fd, address, size);
    run_after(api, 0);
}

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

int request_socket(const Request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* The work goes on, but a client that has gone no longer keeps its desktop from going idle. */
static int on_hangup(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    request_release_target(userdata);
    return 0;
}

static void suspend(Request *request)
{
    request->suspended = true;
    MHD_suspend_connection(request->connection);
    /* libmicrohttpd does not watch a suspended connection. With no events asked for, epoll reports only a hang-up. */
    sd_event_add_io(request->api->parts.event, &request->hangup_watch, request_socket(request), 0, on_hangup, request);
}

void request_send(Request *request, unsigned status, struct MHD_Response *response)
{
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    request->status = status;
    request->response = response;
    request->guest_call = NULL;
    request_release_target(request);
    idempotency_release(request);

    if (request->suspended) {
        request->suspended = false;
        request->hangup_watch = sd_event_source_disable_unref(request->hangup_watch);
        MHD_resume_connection(request->connection);
        run_after(request->api, 0); /* resuming wakes nothing */
    }
}

static void refuse_size(Request *request)
{
    if (!request->response)
        respond_error(request, REFUSAL_TOO_LARGE, "the body is over the limit of %d bytes of JSON.", JSON_BODY_MAX);
}

static enum MHD_Result queue_response(Request *request)
{
    return MHD_queue_response(request->connection, request->status, request->response);
}

static enum MHD_Result begin(Request *request, const char *method, const char *path)
{
    request_route(request, method, path);
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    int64_t size = 0;
    if (length && (!text_to_integer(length, 0, INT64_MAX, &size) || size > JSON_BODY_MAX))
        refuse_size(request);

    /* Answering now closes the connection, so that is kept for bodies not worth waiting for. */
    bool skip_body = size > DISCARD_MAX || request_header(request, MHD_HTTP_HEADER_EXPECT);
    return request->response && skip_body ? queue_response(request) : MHD_YES;
}

static enum MHD_Result take_upload(Request *request, const char *bytes, size_t size)
{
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

static enum MHD_Result on_request(void *userdata, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload, size_t *upload_size,
                                  void **state)
{
    Api *api = userdata;
    Request *request = *state;
    if (!request) {
        *state = request = NEW(Request);
        *request = (Request){.api = api, .supervisor = api->parts.supervisor, .connection = connection};
        TAILQ_INSERT_TAIL(&api->requests, request, link);
        return begin(request, method, path);
    }
    if (*upload_size > 0) {
        size_t size = *upload_size;
        *upload_size = 0;
        return take_upload(request, upload, size);
    }

    if (!request->response)
        request_dispatch(request);
    if (request->response)
        return queue_response(request);
    suspend(request);
    return MHD_YES;
}

static void on_request_over(void *userdata, struct MHD_Connection *connection, void **state,
                            enum MHD_RequestTerminationCode how)
{
    Request *request = *state;
    if (!request)
        return;
    TAILQ_REMOVE(&request->api->requests, request, link);
    if (request->response)
        MHD_destroy_response(request->response);
    if (request->clear_job)
        request->clear_job(request->job);
    fields_clear(&request->body);
    fields_clear(&request->query);
    free(request->job);
    free(request->answer);
    free(request->upload);
    free(request);
    *state = NULL;
}

int api_new(const ApiParts *parts, Api **api, Error *error)
{
    Api *self = NEW(Api);
    self->parts = *parts;
    TAILQ_INIT(&self->requests);
    self->http =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request,
                         self, MHD_OPTION_NOTIFY_COMPLETED, on_request_over, self, MHD_OPTION_CONNECTION_LIMIT,
                         CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_SECONDS_MAX, MHD_OPTION_END);
    if (!self->http ||
        sd_event_add_io(parts->event, &self->http_io,
                        MHD_get_daemon_info(self->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EPOLLIN, on_http_io,
                        self) < 0 ||
        sd_event_add_time(parts->event, &self->http_timer, CLOCK_MONOTONIC, 0, 1, on_http_timer, self) < 0) {
        api_free(self);
        return error_set(error, EIO, "cannot start the HTTP server");
    }
    *api = self;
    return 0;
}

void api_stop(Api *api)
{
    api->stopping = true;
    listeners_close(api);
    Request *request;
    TAILQ_FOREACH (request, &api->requests, link) {
        if (request->guest_call) {
            guest_cancel(request->guest_call);
            respond_error(request, REFUSAL_UNAVAILABLE, "deskd is stopping and has cut this request short.");
        }
    }
}

bool api_is_settled(const Api *api)
{
    const Request *request;
    TAILQ_FOREACH (request, &api->requests, link)
        if (request->suspended)
            return false;
    return true;
}

void api_free(Api *api)
{
    if (!api)
        return;
    listeners_close(api);
    if (api->http)
        MHD_run(api->http); /* sends the last answers */
    sd_event_source_disable_unref(api->http_io);
    if (api->http)
        MHD_stop_daemon(api->http);
    sd_event_source_disable_unref(api->http_timer);
    free(api);
}
