/* The connect verb: a connection to a port on the loopback, over IPv4 or else IPv6. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <deskd/memory.h>

#include "loop.h"
#include "session.h"

typedef struct Connection {
    Call *call;
    Watch watch;
    int fd;
    int family;
    uint16_t port;
    bool is_open;
    bool owes_eof;
    ByteQueue pending; /* from the host, and no more than its window */
} Connection;

static void close_socket(Connection *connection)
{
    watch_stop(&connection->watch);
    cleanup_close(&connection->fd);
    connection->fd = -1;
}

static void connect_clear(void *state)
{
    Connection *connection = state;
    close_socket(connection);
    byte_queue_clear(&connection->pending);
}

static bool dial(Connection *connection, int family)
{
    const struct sockaddr_in v4 = {AF_INET, htons(connection->port), {htonl(INADDR_LOOPBACK)}, {0}};
    const struct sockaddr_in6 v6 = {AF_INET6, htons(connection->port), 0, IN6ADDR_LOOPBACK_INIT, 0};
    const void *address = family == AF_INET ? (const void *)&v4 : &v6;
    close_socket(connection);
    connection->family = family;
    connection->fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection->fd < 0 ||
        (connect(connection->fd, address, family == AF_INET ? sizeof(v4) : sizeof(v6)) < 0 && errno != EINPROGRESS))
        return false;
    setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
    watch_start(&connection->watch, connection->fd, EPOLLOUT);
    return true;
}

static void dial_next(Connection *connection)
{
    if ((!connection->family && dial(connection, AF_INET)) ||
        (connection->family == AF_INET && dial(connection, AF_INET6)))
        return;
    Error error;
    error_set(&error, ECONNREFUSED, "nothing in the desktop listens on port %d", connection->port);
    call_fail(connection->call, &error);
}

/* Writes what it can, and says what to wait for. */
static void advance(Call *call, void *state)
{
    Connection *connection = state;
    ByteQueue *pending = &connection->pending;
    if (!connection->is_open)
        return;
    ssize_t sent = pending->size ? write(connection->fd, byte_queue_front(pending), pending->size) : 0;
    /* A peer that has stopped listening may still have something to say. */
    if (sent < 0 && errno != EAGAIN)
        sent = (ssize_t)pending->size;
    if (sent > 0) {
        byte_queue_drop(pending, (size_t)sent);
        call_acknowledge(call, (size_t)sent);
    }
    if (connection->owes_eof && pending->size == 0) {
        shutdown(connection->fd, SHUT_WR);
        connection->owes_eof = false;
    }

    uint32_t events = (call_credit(call) > 0 ? EPOLLIN : 0) | (pending->size > 0 ? EPOLLOUT : 0);
    if (events)
        watch_start(&connection->watch, connection->fd, events);
    else
        watch_stop(&connection->watch);
}

/* Returns false once the peer has finished. */
static bool relay(const Connection *connection)
{
    if (call_credit(connection->call) == 0)
        return true;
    ssize_t size = call_relay(connection->call, 0, connection->fd, SIZE_MAX);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

static void on_socket(void *context)
{
    Connection *connection = context;
    Call *call = connection->call;
    if (!connection->is_open) {
        int failure = 0;
        getsockopt(connection->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
        if (failure) {
            dial_next(connection);
            return;
        }
        connection->is_open = true;
        call_begin(call, NULL);
    }
    if (relay(connection))
        advance(call, connection);
    else
        call_succeed(call, NULL);
}

static void connect_start(Call *call, void *state, json_t *request)
{
    Connection *connection = state;
    *connection = (Connection){
        .call = call,
        .watch = {.run = on_socket, .context = connection},
        .fd = -1,
        .port = (uint16_t)json_integer_value(json_object_get(request, "port")),
    };
    dial_next(connection);
}

static void connect_data(Call *call, void *state, const void *bytes, size_t size)
{
    byte_queue_append(&((Connection *)state)->pending, bytes, size);
    advance(call, state);
}

static void connect_eof(Call *call, void *state)
{
    ((Connection *)state)->owes_eof = true;
    advance(call, state);
}

const Verb connect_verb = {
    .name = "connect",
    .state_size = sizeof(Connection),
    .start = connect_start,
    .data = connect_data,
    .eof = connect_eof,
    .credit = advance,
    .clear = connect_clear,
};
