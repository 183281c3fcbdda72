/* An upgraded connection: plain bytes in both directions, on a socket that libmicrohttpd has handed over. */
#include "internal.h"

#include <errno.h>

enum {
    READ_SIZE = 64 * 1024,
    /* What a client sent just before it left has this long to reach the owner. */
    LINGER_USEC = 10 * 1000 * 1000,
};

static void close_socket(HttpRequest *request)
{
    request->pump = NULL;
    request->io = sd_event_source_disable_unref(request->io);
    request->linger = sd_event_source_disable_unref(request->linger);
    MHD_upgrade_action(request->upgrade, MHD_UPGRADE_ACTION_CLOSE);
    server_run_after(request->server, 0);
    exchange_lose_client(request, HTTP_ANSWERED);
}

static bool wants_to_read(const HttpRequest *request)
{
    return request->phase == HTTP_STREAMING && request->receiver && !request->is_paused;
}

/* Closes the socket or says what to wait for. */
static void pump(HttpRequest *request)
{
    if (request->phase == HTTP_ANSWERED && (request->is_broken_off || request->backlog.size == 0)) {
        close_socket(request);
        return;
    }
    /* A hang-up is reported whatever is asked for. While paused it must wait behind the data that came before it. */
    uint32_t events = (wants_to_read(request) ? EPOLLIN : 0) | (request->backlog.size > 0 ? EPOLLOUT : 0);
    sd_event_source_set_io_events(request->io, events);
    sd_event_source_set_enabled(request->io,
                                events || !(request->is_paused || request->linger) ? SD_EVENT_ON : SD_EVENT_OFF);
}

static void receive(HttpRequest *request, int fd)
{
    char bytes[READ_SIZE];
    const HttpReceiver *receiver = request->receiver;
    ssize_t size = recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT);
    if (size > 0) {
        request->is_paused = !receiver->data(request->owner, bytes, (size_t)size);
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
        request->receiver = NULL;
        receiver->end(request->owner);
    }
}

static void send_backlog(HttpRequest *request, int fd)
{
    ByteQueue *backlog = &request->backlog;
    ssize_t sent = send(fd, byte_queue_front(backlog), backlog->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0)
        byte_queue_drop(backlog, (size_t)sent);
    else if (errno != EAGAIN && errno != EINTR)
        close_socket(request);
    if (backlog->size == 0 && request->phase == HTTP_STREAMING)
        request->drained(request->owner);
}

static int on_lingered(sd_event_source *source, uint64_t usec, void *userdata)
{
    close_socket(userdata);
    return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    HttpRequest *request = userdata;
    if (wants_to_read(request))
        receive(request, fd);
    else if (events & (EPOLLHUP | EPOLLERR) && !request->linger)
        sd_event_add_time_relative(request->server->event, &request->linger, CLOCK_MONOTONIC, LINGER_USEC, 0,
                                   on_lingered, request);
    if (request->pump && request->backlog.size > 0)
        send_backlog(request, fd);
    if (request->pump)
        pump(request);
    return 0;
}

static void on_upgraded(void *context, struct MHD_Connection *handle, void *state, const char *early_bytes,
                        size_t early_size, MHD_socket fd, struct MHD_UpgradeResponseHandle *upgrade)
{
    HttpRequest *request = context;
    request->upgrade = upgrade;
    if (request->phase == HTTP_STREAMING && early_size > 0)
        request->is_paused = !request->receiver->data(request->owner, early_bytes, early_size);
    request->pump = pump;
    if (sd_event_add_io(request->server->event, &request->io, fd, 0, on_io, request) < 0)
        close_socket(request);
    else
        pump(request);
}

void http_upgrade(HttpRequest *request, const char *protocol, const HttpReceiver *receiver,
                  void (*drained)(void *owner))
{
    request->receiver = receiver;
    request->drained = drained;
    exchange_set_response(request, HTTP_STREAMING, 101, NULL, MHD_create_response_for_upgrade(on_upgraded, request));
    http_add_header(request, "Upgrade", protocol);
}
