/* Who is at the other end of each connection, and how many connections each may hold.
 *
 * A source at its bound loses the connection that has been idle longest, so idle and half-sent ones crowd out only
 * their own kind. An admin's are not bounded, and a quarter of every server's places are kept from all others. */
#include "internal.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

static HttpPeer identify(int fd, const struct sockaddr *address)
{
    HttpPeer peer = {.family = address->sa_family};
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    struct ucred local = {.uid = (uid_t)-1};
    socklen_t size = sizeof(local);
    if (address->sa_family == AF_INET) {
        peer.address = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    } else if (address->sa_family == AF_INET6) {
        memcpy(&peer.address, v6->s6_addr + (IN6_IS_ADDR_V4MAPPED(v6) ? 8 : 0), 8);
    } else {
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &local, &size);
        peer.address = local.uid;
        peer.is_admin = local.uid == 0 || local.uid == geteuid();
    }
    return peer;
}

void connection_set_idle(HttpServer *server, Connection *connection, bool is_idle)
{
    index_remove(&connection->idle_of_source);
    index_remove(&connection->idle);
    if (is_idle && connection->of_source.group) {
        index_add(&server->idle, connection->source, &connection->idle_of_source, connection);
        index_add(&server->idle, "", &connection->idle, connection);
    }
}

static void stop_counting(HttpServer *server, Connection *connection)
{
    server->connection_count -= connection->of_source.group != NULL;
    index_remove(&connection->of_source);
    connection_set_idle(server, connection, false);
}

/* The connection to drop, which may be `newcomer` itself; NULL if there is room for all. */
static Connection *choose_victim(const HttpServer *server, Connection *newcomer)
{
    const HttpSettings *settings = &server->settings;
    bool is_admin = newcomer->peer.is_admin;
    bool source_is_full =
        !is_admin && (int64_t)index_count(&server->by_source, newcomer->source) >= *settings->connections_per_source;
    if (!source_is_full && server->connection_count < settings->connections_max * 3 / 4)
        return NULL;
    Connection *idle = index_first(&server->idle, source_is_full ? newcomer->source : "");
    return idle || is_admin ? idle : newcomer;
}

void connection_track(void *context, struct MHD_Connection *handle, void **state,
                      enum MHD_ConnectionNotificationCode what)
{
    HttpServer *server = context;
    Connection *connection = *state;
    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
        stop_counting(server, connection);
        free(connection);
        return;
    }
    *state = connection = NEW(Connection);
    connection->fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connection->peer =
        identify(connection->fd, MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    TEXT_FORMAT(connection->source, "%" PRIx64 "/%" PRIx64, connection->peer.family, connection->peer.address);

    Connection *victim = choose_victim(server, connection);
    server->connection_count++;
    index_add(&server->by_source, connection->source, &connection->of_source, connection);
    connection_set_idle(server, connection, true);
    if (victim) {
        stop_counting(server, victim);
        shutdown(victim->fd, SHUT_RDWR);
    }
}
