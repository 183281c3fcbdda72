/* Who is at the other end of each connection, and how many connections each may hold.
 *
 * A source at its bound loses its oldest connection that has no request at work, so idle and half-sent ones crowd out
 * only their own kind. The operator's are not bounded, and some of every server's places are kept from all others. */
#include "request.h"

#include <netinet/in.h>
#include <string.h>

#include <deskd/memory.h>

static void identify(Peer *peer, const struct sockaddr *address)
{
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    struct ucred local = {.uid = (uid_t)-1};
    socklen_t size = sizeof(local);
    peer->origin.family = address->sa_family;
    if (address->sa_family == AF_INET) {
        peer->origin.address = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    } else if (address->sa_family == AF_INET6) {
        memcpy(&peer->origin.address, v6->s6_addr + (IN6_IS_ADDR_V4MAPPED(v6) ? 8 : 0), 8);
    } else {
        getsockopt(peer->fd, SOL_SOCKET, SO_PEERCRED, &local, &size);
        peer->origin.address = local.uid;
        peer->is_operator = local.uid == 0 || local.uid == geteuid();
    }
}

static bool share_origin(const Peer *a, const Peer *b)
{
    return a->origin.family == b->origin.family && a->origin.address == b->origin.address;
}

static void drop(Peer *peer)
{
    peer->is_dropped = true;
    shutdown(peer->fd, SHUT_RDWR);
}

static void make_room(Server *server, Peer *newcomer)
{
    int64_t own = 0;
    int64_t all = 0;
    Peer *own_idle = NULL;
    Peer *any_idle = NULL;
    Peer *peer;
    TAILQ_FOREACH (peer, &server->peers, link) {
        if (peer->is_dropped)
            continue;
        all++;
        own += share_origin(peer, newcomer);
        if (!peer->is_at_work && !any_idle)
            any_idle = peer;
        if (!peer->is_at_work && !own_idle && share_origin(peer, newcomer))
            own_idle = peer;
    }
    if (!newcomer->is_operator && own >= server->api->parts.rates->connections_per_source)
        drop(own_idle ? own_idle : newcomer);
    else if (all >= server->connections_max * 3 / 4 && (any_idle || !newcomer->is_operator))
        drop(any_idle ? any_idle : newcomer);
}

void peers_track(void *context, struct MHD_Connection *connection, void **state,
                 enum MHD_ConnectionNotificationCode what)
{
    Server *server = context;
    Peer *peer = *state;
    if (what == MHD_CONNECTION_NOTIFY_CLOSED) {
        TAILQ_REMOVE(&server->peers, peer, link);
        free(peer);
        return;
    }
    *state = peer = NEW(Peer);
    peer->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    identify(peer, MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    make_room(server, peer);
    TAILQ_INSERT_TAIL(&server->peers, peer, link);
}

Peer *request_peer(const Request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}
