/* The connect verb: a connection to a port on the loopback, over IPv4 or else IPv6. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <deskd/memory.h>

#include "relay.h"

typedef struct Connection {
    Relay relay;
    int family;
    uint16_t port;
} Connection;

static bool dial(Connection *connection, int family)
{
    const struct sockaddr_in v4 = {AF_INET, htons(connection->port), {htonl(INADDR_LOOPBACK)}, {0}};
    const struct sockaddr_in6 v6 = {AF_INET6, htons(connection->port), 0, IN6ADDR_LOOPBACK_INIT, 0};
    const void *address = family == AF_INET ? (const void *)&v4 : &v6;
    watch_stop(&connection->relay.watch);
    cleanup_close(&connection->relay.fd);
    connection->family = family;
    connection->relay.fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection->relay.fd < 0 ||
        (connect(connection->relay.fd, address, family == AF_INET ? sizeof(v4) : sizeof(v6)) < 0 &&
         errno != EINPROGRESS))
        return false;
    setsockopt(connection->relay.fd, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
    watch_start(&connection->relay.watch, connection->relay.fd, EPOLLOUT);
    return true;
}

static void dial_next(Connection *connection)
{
    if ((!connection->family && dial(connection, AF_INET)) ||
        (connection->family == AF_INET && dial(connection, AF_INET6)))
        return;
    Error error;
    error_set(&error, ECONNREFUSED, "nothing in the desktop listens on port %d", connection->port);
    call_fail(connection->relay.call, &error);
}

static void on_dialled(void *context)
{
    Connection *connection = context;
    int failure = 0;
    getsockopt(connection->relay.fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
    if (failure)
        dial_next(connection);
    else
        relay_open(&connection->relay);
}

static void finish(Call *call, void *state)
{
    call_succeed(call, NULL);
}

static void connect_start(Call *call, void *state, json_t *request)
{
    Connection *connection = state;
    *connection = (Connection){
        .relay = {call, {.run = on_dialled, .context = connection}, .fd = -1, .finished = finish},
        .port = (uint16_t)json_integer_value(json_object_get(request, "port")),
    };
    dial_next(connection);
}

const Verb connect_verb = {"connect", sizeof(Connection), connect_start, RELAY_HANDLERS, .clear = relay_clear};
