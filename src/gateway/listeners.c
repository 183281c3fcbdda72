#include "listeners.h"

#include <netinet/in.h>
#include <sys/queue.h>

#include <deskd/memory.h>

#include "inside.h"
#include "loop.h"

enum {
    KEPT_MAX = 16,
    KEPT_MS = 1000,
};

struct Listener {
    TAILQ_ENTRY(Listener) link;
    Ends ends;
    int fd;
    Watch *watch;
    size_t users;
    ListenerAccepted on_accepted;
};

static TAILQ_HEAD(, Listener) listeners = TAILQ_HEAD_INITIALIZER(listeners);
static size_t listener_count;
static Watch *close_timer;

static int on_acceptable(Watch *watch, int listener_fd, uint32_t events, void *context)
{
    const Listener *listener = context;
    struct sockaddr_in guest = {0};
    int fd = accept4(listener_fd, (struct sockaddr *)&guest, &(socklen_t){sizeof(guest)}, SOCK_NONBLOCK);
    if (fd >= 0)
        listener->on_accepted((Ends){listener->ends.address, listener->ends.port, ntohs(guest.sin_port)}, fd);
    return 0;
}

Listener *listener_hold(Ends ends, ListenerAccepted on_accepted)
{
    Listener *listener;
    TAILQ_FOREACH (listener, &listeners, link) {
        if (listener->ends.address == ends.address && listener->ends.port == ends.port) {
            listener->users++;
            return listener;
        }
    }
    if (listener_count >= KEPT_MAX)
        listeners_close_unused();
    int fd = inside_listen(ends.address, ends.port);
    if (fd < 0)
        return NULL;
    listener = NEW(Listener);
    *listener = (Listener){.ends = ends, .fd = fd, .users = 1, .on_accepted = on_accepted};
    listener->watch = loop_watch(fd, EPOLLIN, on_acceptable, listener);
    TAILQ_INSERT_TAIL(&listeners, listener, link);
    listener_count++;
    return listener;
}

static int on_close_time(Watch *timer, uint64_t now_us, void *context)
{
    loop_forget(&close_timer);
    listeners_close_unused();
    return 0;
}

void listener_release(Listener **listener)
{
    if (*listener && --(*listener)->users == 0 && !close_timer)
        loop_set_timer(&close_timer, KEPT_MS, on_close_time, NULL);
    *listener = NULL;
}

void listeners_close_unused(void)
{
    FOR_EACH_SAFELY (Listener, listener, &listeners, link) {
        if (listener->users)
            continue;
        TAILQ_REMOVE(&listeners, listener, link);
        listener_count--;
        loop_forget(&listener->watch);
        close(listener->fd);
        free(listener);
    }
}
