/* A byte stream between a client and a port in the guest. The client may finish sending and go on reading; the tunnel
 * ends when the guest's side has finished. */
#include "handlers.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include <deskd/memory.h>

#include "call.h"

enum {
    READ_SIZE = 64 * 1024,
    /* What a client sent just before it left has this long to arrive. */
    LINGER_USEC = 10 * 1000 * 1000,
};

typedef struct Tunnel {
    Request *request;
    struct MHD_UpgradeResponseHandle *handle; /* from the upgrade until the close */
    int fd;
    sd_event_source *io;
    sd_event_source *linger;
    ByteQueue to_client;
    bool is_paused; /* the guest has enough to take for now */
    bool client_has_finished;
    bool is_over; /* nothing more will come from the guest */
} Tunnel;

static void clear_tunnel(void *job)
{
    Tunnel *tunnel = job;
    tunnel->io = sd_event_source_disable_unref(tunnel->io);
    tunnel->linger = sd_event_source_disable_unref(tunnel->linger);
    byte_queue_clear(&tunnel->to_client);
}

static void close_tunnel(Tunnel *tunnel)
{
    Request *request = tunnel->request;
    session_cancel(request->call);
    request_finish(request);
    clear_tunnel(tunnel);
    tunnel->is_over = true;
    if (tunnel->handle)
        MHD_upgrade_action(tunnel->handle, MHD_UPGRADE_ACTION_CLOSE);
    tunnel->handle = NULL;
    server_wake(request->server);
}

static void on_stop(Request *request, const Refusal *why)
{
    close_tunnel(request->job);
}

static bool wants_to_read(const Tunnel *tunnel)
{
    return !tunnel->is_paused && !tunnel->client_has_finished && !tunnel->is_over;
}

/* Ends every handler: sends what it can, and closes the tunnel or says what to wait for. */
static void advance(Tunnel *tunnel)
{
    if (!tunnel->handle)
        return;
    ByteQueue *queue = &tunnel->to_client;
    ssize_t sent =
        queue->size ? send(tunnel->fd, byte_queue_front(queue), queue->size, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    bool is_broken = sent < 0 && errno != EAGAIN && errno != EINTR;
    if (sent > 0)
        byte_queue_drop(queue, (size_t)sent);
    if (sent > 0 && !tunnel->is_over)
        session_acknowledge(tunnel->request->call, (size_t)sent);
    if (is_broken || (tunnel->is_over && queue->size == 0)) {
        close_tunnel(tunnel);
        return;
    }

    /* A hang-up is reported whatever is asked for. While paused it must wait behind the data that came before it. */
    uint32_t events = (wants_to_read(tunnel) ? EPOLLIN : 0) | (queue->size > 0 ? EPOLLOUT : 0);
    sd_event_source_set_io_events(tunnel->io, events);
    sd_event_source_set_enabled(tunnel->io,
                                events || !(tunnel->is_paused || tunnel->linger) ? SD_EVENT_ON : SD_EVENT_OFF);
}

static void receive(Tunnel *tunnel)
{
    char bytes[READ_SIZE];
    ssize_t size = recv(tunnel->fd, bytes, sizeof(bytes), MSG_DONTWAIT);
    if (size > 0) {
        tunnel->is_paused = !session_send(tunnel->request->call, bytes, (size_t)size);
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
        tunnel->client_has_finished = true;
        session_send_end(tunnel->request->call);
    }
}

static int on_lingered(sd_event_source *source, uint64_t usec, void *userdata)
{
    close_tunnel(userdata);
    return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    Tunnel *tunnel = userdata;
    if (wants_to_read(tunnel))
        receive(tunnel);
    else if (events & (EPOLLHUP | EPOLLERR) && !tunnel->linger)
        sd_event_add_time_relative(sd_event_source_get_event(source), &tunnel->linger, CLOCK_MONOTONIC, LINGER_USEC, 0,
                                   on_lingered, tunnel);
    advance(tunnel);
    return 0;
}

static void on_upgraded(void *context, struct MHD_Connection *connection, void *state, const char *early_bytes,
                        size_t early_size, MHD_socket fd, struct MHD_UpgradeResponseHandle *handle)
{
    Tunnel *tunnel = context;
    tunnel->handle = handle;
    tunnel->fd = fd;
    if (!tunnel->is_over)
        session_send(tunnel->request->call, early_bytes, early_size);
    if (sd_event_add_io(tunnel->request->api->parts.event, &tunnel->io, fd, 0, on_io, tunnel) < 0)
        close_tunnel(tunnel);
    advance(tunnel);
}

static void on_opened(void *context, int64_t size)
{
    Tunnel *tunnel = ((Request *)context)->job;
    struct MHD_Response *response = memory_checked(MHD_create_response_for_upgrade(on_upgraded, tunnel));
    MHD_add_response_header(response, MHD_HTTP_HEADER_UPGRADE, "tcp");
    tunnel->request->outlasts_response = true;
    request_send(tunnel->request, 101, response);
}

static void on_data(void *context, GuestStream stream, const void *bytes, size_t size)
{
    Tunnel *tunnel = ((Request *)context)->job;
    byte_queue_append(&tunnel->to_client, bytes, size);
    advance(tunnel);
}

static void on_drained(void *context)
{
    Tunnel *tunnel = ((Request *)context)->job;
    tunnel->is_paused = false;
    advance(tunnel);
}

static void on_done(void *context, const SessionResult *result)
{
    Tunnel *tunnel = ((Request *)context)->job;
    tunnel->request->call = NULL;
    tunnel->is_over = true;
    if (!tunnel->request->response)
        respond_if_failed(tunnel->request, result);
    else if (result->refusal.code)
        close_tunnel(tunnel);
    else
        advance(tunnel);
}

void open_tunnel(Request *request)
{
    static const SessionHandlers handlers = {on_opened, on_data, on_drained, on_done};
    const char *upgrade = request_header(request, MHD_HTTP_HEADER_UPGRADE);
    int64_t port = 0;
    if (!text_to_integer(request->arguments[1], 1, UINT16_MAX, &port))
        field_refuse(&request->query, "port", "must be a whole number from 1 to 65,535");
    if (!upgrade || strcasecmp(upgrade, "tcp") != 0)
        field_refuse(&request->query, "Upgrade", "must be sent as a header, with the value \"tcp\"");

    Session session;
    if (!request_session(request, &session))
        return;
    Tunnel *tunnel = request_new_job(request, sizeof(Tunnel), clear_tunnel);
    tunnel->request = request;
    request->stop = on_stop;
    request->call = session_connect(&session, (int)port, &handlers);
}
