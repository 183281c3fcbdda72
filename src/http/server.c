/* libmicrohttpd on sd-event. Connections are accepted here, since it has no room for a Unix peer's address. */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include <deskd/memory.h>

enum {
    SILENCE_SECONDS_MAX = 120,
    KEEPALIVE_IDLE_SECONDS = 30,
    KEEPALIVE_INTERVAL_SECONDS = 10,
    ACCEPT_PAUSE_USEC = 100 * 1000,
    HANGUPS_PER_TURN = 16,
};

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static int run(HttpServer *server)
{
    sd_event_source_set_enabled(server->timer, SD_EVENT_OFF);
    MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG ms = 0;
    if (sd_event_source_get_enabled(server->timer, NULL) == 0 && MHD_get_timeout(server->daemon, &ms) == MHD_YES)
        server_run_after(server, ms * 1000);
    return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    return run(userdata);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
    return run(userdata);
}

static int on_hangups(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    struct epoll_event hangups[HANGUPS_PER_TURN];
    int count = epoll_wait(fd, hangups, HANGUPS_PER_TURN, 0);
    for (int i = 0; i < count; i++)
        exchange_lose_client(hangups[i].data.ptr, http_phase(hangups[i].data.ptr));
    return 0;
}

int http_server_new(sd_event *event, const HttpSettings *settings, HttpServer **server, Error *error)
{
    HttpServer *self = NEW(HttpServer);
    *self = (HttpServer){.settings = *settings, .event = event, .hangups_fd = epoll_create1(EPOLL_CLOEXEC)};
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, settings->connections_max, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_SECONDS_MAX, NULL},
        {settings->certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)settings->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)settings->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_ALLOW_UPGRADE |
                     (settings->certificate ? MHD_USE_TLS : 0);
    self->daemon =
        MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, self, MHD_OPTION_NOTIFY_COMPLETED, exchange_free, self,
                         MHD_OPTION_NOTIFY_CONNECTION, connection_track, self, MHD_OPTION_URI_LOG_CALLBACK,
                         exchange_bound_url, self, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!self->daemon ||
        sd_event_add_io(event, &self->io, MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                        EPOLLIN, on_io, self) < 0 ||
        sd_event_add_io(event, &self->hangups, self->hangups_fd, EPOLLIN, on_hangups, self) < 0 ||
        sd_event_add_time(event, &self->timer, CLOCK_MONOTONIC, 0, 1, on_timer, self) < 0) {
        int code = !self->daemon && settings->certificate ? EINVAL : EIO;
        http_server_free(self);
        return error_set(error, code, "cannot start the HTTP server");
    }
    *server = self;
    return 0;
}

/* So that a client that has vanished does not keep its desktop in use. The kernel probes only while nothing that it
 * sent is unanswered, so it takes the user timeout to bound both cases. */
static void watch_for_dead_peer(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){true}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){SILENCE_SECONDS_MAX * 1000}, sizeof(int));
}

void http_server_add_connection(HttpServer *server, int fd, const struct sockaddr *address, socklen_t size)
{
    if (address->sa_family != AF_UNIX)
        watch_for_dead_peer(fd);
    MHD_add_connection(server->daemon, fd, address, address->sa_family == AF_UNIX ? sizeof(sa_family_t) : size);
    server_run_after(server, 0);
}

static int on_connection(sd_event_source *source, int listening_fd, uint32_t events, void *userdata)
{
    HttpServer *server = userdata;
    struct sockaddr_storage peer = {0};
    socklen_t size = sizeof(peer);
    int fd = accept4(listening_fd, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);

    /* Out of descriptors, the socket stays readable; without a pause the loop would spin. */
    bool is_out = fd < 0 && (errno == EMFILE || errno == ENFILE);
    if (is_out != server->is_out_of_descriptors)
        sd_event_source_set_ratelimit(source, is_out ? ACCEPT_PAUSE_USEC : 0, is_out ? 1 : 0);
    server->is_out_of_descriptors = is_out;
    if (fd >= 0)
        http_server_add_connection(server, fd, (struct sockaddr *)&peer, size);
    return 0;
}

int http_server_listen(HttpServer *server, int fd, Error *error)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    int result = sd_event_add_io(server->event, &server->listener, fd, EPOLLIN, on_connection, server);
    if (result < 0) {
        close(fd);
        return error_set(error, -result, "cannot watch the socket: %s", strerror(-result));
    }
    sd_event_source_set_io_fd_own(server->listener, true);
    return 0;
}

void http_server_stop_listening(HttpServer *server)
{
    if (server)
        server->listener = sd_event_source_disable_unref(server->listener);
}

bool http_server_is_settled(const HttpServer *server)
{
    return !server || server->suspended_count == 0;
}

void http_server_free(HttpServer *server)
{
    if (!server)
        return;
    http_server_stop_listening(server);
    sd_event_source_disable_unref(server->io);
    if (server->daemon) {
        MHD_run(server->daemon); /* sends the last answers */
        MHD_stop_daemon(server->daemon);
    }
    sd_event_source_disable_unref(server->timer);
    sd_event_source_disable_unref(server->hangups);
    cleanup_close(&server->hangups_fd);
    free(server);
}
