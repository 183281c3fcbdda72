/* deskd accepts connections itself: libmicrohttpd has no room for a Unix peer's address. */
#include "request.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include <deskd/memory.h>

enum {
    PAUSE_USEC = 100 * 1000
};

struct Listener {
    SLIST_ENTRY(Listener) link;
    Server *server;
    sd_event_source *source;
    bool exhausted;
};

static int on_connection(sd_event_source *source, int listening_fd, uint32_t events, void *userdata)
{
    Listener *listener = userdata;
    struct sockaddr_storage peer = {0};
    socklen_t size = sizeof(peer);
    int fd = accept4(listening_fd, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);

    /* Out of descriptors, the socket stays readable; without a pause the loop would spin. */
    bool exhausted = fd < 0 && (errno == EMFILE || errno == ENFILE);
    if (exhausted != listener->exhausted)
        sd_event_source_set_ratelimit(source, exhausted ? PAUSE_USEC : 0, exhausted ? 1 : 0);
    listener->exhausted = exhausted;
    if (fd >= 0)
        server_add_connection(listener->server, fd, (struct sockaddr *)&peer,
                              peer.ss_family == AF_UNIX ? sizeof(sa_family_t) : size);
    return 0;
}

int listener_add(Server *server, int fd, Error *error)
{
    Api *api = server->api;
    Listener *listener = NEW(Listener);
    listener->server = server;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    int result = sd_event_add_io(api->parts.event, &listener->source, fd, EPOLLIN, on_connection, listener);
    if (result < 0) {
        close(fd);
        free(listener);
        return error_set(error, -result, "cannot watch the socket: %s", strerror(-result));
    }
    sd_event_source_set_io_fd_own(listener->source, true);
    SLIST_INSERT_HEAD(&api->listeners, listener, link);
    return 0;
}

int api_listen(Api *api, int fd, Error *error)
{
    return listener_add(&api->local, fd, error);
}

void listeners_close(Api *api)
{
    Listener *listener;
    while ((listener = SLIST_FIRST(&api->listeners))) {
        SLIST_REMOVE_HEAD(&api->listeners, link);
        sd_event_source_disable_unref(listener->source);
        free(listener);
    }
}
