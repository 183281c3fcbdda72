#include "relay.h"

#include <errno.h>
#include <sys/socket.h>

#include <deskd/memory.h>

/* Writes what it can, and says what to wait for. */
void relay_advance(Call *call, void *state)
{
    Relay *relay = state;
    ByteQueue *pending = &relay->pending;
    if (!relay->is_open)
        return;
    ssize_t sent = pending->size ? write(relay->fd, byte_queue_front(pending), pending->size) : 0;
    /* A peer that has stopped listening may still have something to say. */
    if (sent < 0 && errno != EAGAIN)
        sent = (ssize_t)pending->size;
    if (sent > 0) {
        byte_queue_drop(pending, (size_t)sent);
        call_acknowledge(call, (size_t)sent);
    }
    if (relay->owes_eof && pending->size == 0) {
        shutdown(relay->fd, SHUT_WR);
        relay->owes_eof = false;
    }

    uint32_t events = (call_credit(call) > 0 ? EPOLLIN : 0) | (pending->size > 0 ? EPOLLOUT : 0);
    if (events)
        watch_start(&relay->watch, relay->fd, events);
    else
        watch_stop(&relay->watch);
}

/* Returns false once the peer has finished. */
static bool pass_on(const Relay *relay)
{
    if (call_credit(relay->call) == 0)
        return true;
    ssize_t size = call_relay(relay->call, 0, relay->fd, SIZE_MAX);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

static void on_socket(void *context)
{
    Relay *relay = context;
    if (pass_on(relay))
        relay_advance(relay->call, relay);
    else
        relay->finished(relay->call, relay);
}

void relay_open(Relay *relay)
{
    relay->watch.run = on_socket;
    relay->watch.context = relay;
    relay->is_open = true;
    call_begin(relay->call, NULL);
    on_socket(relay);
}

void relay_data(Call *call, void *state, const void *bytes, size_t size)
{
    byte_queue_append(&((Relay *)state)->pending, bytes, size);
    relay_advance(call, state);
}

void relay_eof(Call *call, void *state)
{
    ((Relay *)state)->owes_eof = true;
    relay_advance(call, state);
}

void relay_clear(void *state)
{
    Relay *relay = state;
    watch_stop(&relay->watch);
    cleanup_close(&relay->fd);
    byte_queue_clear(&relay->pending);
}
