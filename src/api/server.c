/* libmicrohttpd on sd-event, and the Api's own life. */
#include "request.h"

#include <errno.h>

#include <deskd/memory.h>

enum {
    LOCAL_CONNECTIONS_MAX = 4096,
    REMOTE_CONNECTIONS_MAX = 2048,
    SILENCE_SECONDS_MAX = 120,
};

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static void run_after(Server *server, uint64_t usec)
{
    sd_event_source_set_time_relative(server->timer, usec);
    sd_event_source_set_enabled(server->timer, SD_EVENT_ONESHOT);
}

void server_wake(Server *server)
{
    run_after(server, 0);
}

static void run(Server *server)
{
    sd_event_source_set_enabled(server->timer, SD_EVENT_OFF);
    MHD_run(server->http);
    MHD_UNSIGNED_LONG_LONG ms;
    if (sd_event_source_get_enabled(server->timer, NULL) == 0 && MHD_get_timeout(server->http, &ms) == MHD_YES)
        run_after(server, ms * 1000);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    run(userdata);
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
    run(userdata);
    return 0;
}

void server_add_connection(Server *server, int fd, const struct sockaddr *address, socklen_t size)
{
    MHD_add_connection(server->http, fd, address, size);
    server_wake(server);
}

int server_open(Server *server, Api *api, const char *certificate, const char *key, Error *error)
{
    *server = (Server){.api = api, .has_tls = certificate != NULL};
    server->connections_max = server == &api->local ? LOCAL_CONNECTIONS_MAX : REMOTE_CONNECTIONS_MAX;
    TAILQ_INIT(&server->peers);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, server->connections_max, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_SECONDS_MAX, NULL},
        {certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_ALLOW_UPGRADE |
                     (certificate ? MHD_USE_TLS : 0);
    server->http =
        MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, server, MHD_OPTION_NOTIFY_COMPLETED, exchange_free,
                         server, MHD_OPTION_NOTIFY_CONNECTION, peers_track, server, MHD_OPTION_URI_LOG_CALLBACK,
                         exchange_bound_url, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!server->http && certificate)
        return error_set(error, EINVAL, "tls_certificate and tls_key are not a PEM certificate and its key");

    sd_event *event = api->parts.event;
    if (!server->http ||
        sd_event_add_io(event, &server->io, MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                        EPOLLIN, on_io, server) < 0 ||
        sd_event_add_time(event, &server->timer, CLOCK_MONOTONIC, 0, 1, on_timer, server) < 0)
        return error_set(error, EIO, "cannot start the HTTP server");
    return 0;
}

static void server_close(Server *server)
{
    if (!server->http)
        return;
    MHD_run(server->http); /* sends the last answers */
    sd_event_source_disable_unref(server->io);
    MHD_stop_daemon(server->http);
    sd_event_source_disable_unref(server->timer);
}

int api_new(const ApiParts *parts, Api **api, Error *error)
{
    Api *self = NEW(Api);
    self->parts = *parts;
    TAILQ_INIT(&self->requests);
    TAILQ_INIT(&self->grants);
    if (server_open(&self->local, self, NULL, NULL, error) < 0) {
        api_free(self);
        return -error->code;
    }
    supervisor_observe(parts->supervisor, (Observer){events_catch_up, auth_end_key, self});
    *api = self;
    return 0;
}

void api_stop(Api *api)
{
    api->stopping = true;
    listeners_close(api);
    Refusal why = {0};
    refuse(&why, REFUSAL_UNAVAILABLE, "deskd is stopping and has cut this request short.");
    Request *request;
    TAILQ_FOREACH (request, &api->requests, link)
        request_cut(request, &why);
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
    server_close(&api->local);
    server_close(&api->remote);
    supervisor_observe(api->parts.supervisor, (Observer){0});
    grants_drop(api, NULL);
    free(api);
}
