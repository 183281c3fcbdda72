#include "relay.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include <deskd/byte_queue.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "board.h"
#include "loop.h"

enum {
    CHUNK_BYTES = LINK_MTU - 52, /* fills one frame, under the headers of IP and of TCP with timestamps */
    /* The kernel doubles these. Left to itself it would let each buffer grow to several MiB, and only the few relays
     * that are wide get that, toward the server. */
    GUEST_BUFFER_BYTES = 128 << 10,
    SERVER_BUFFER_BYTES = 64 << 10,
    WIDE_MAX = 8,
    WIDE_AFTER_BYTES = 256 << 10,
    WIDE_IDLE_MS = 2000,
    /* A guest that has closed looks like one that has only stopped sending, until it forgets the connection. */
    HALF_CLOSED_PROBE_SECONDS = 2,
    PROBE_SECONDS = 60,
    PROBES = 100, /* a guest may be frozen for long */
    DRAIN_CHECK_MAX_MS = 1000,
};

/* One socket, and the bytes on their way out of it. */
typedef struct Side {
    int fd;
    Watch *watch;
    ByteQueue queue;
    bool has_ended; /* nothing more will be read from it */
    bool is_shut;   /* it has been told that nothing more will be written */
    bool is_broken; /* nothing more can be written to it */
    bool was_cut;   /* it broke before its peer had closed */
} Side;

struct Relay {
    Side guest;
    Side server;
    SiteReader *site;
    uint64_t line;
    int64_t used_at_ms;
    bool is_answered;
    int64_t narrow_bytes; /* moved since it last tried to become wide */
    Watch *drain_timer;
    int64_t drain_check_ms;
    void (*on_end)(void *context);
    void *context;
};

static Relay *wide_relays[WIDE_MAX];

static void set_option(const Side *side, int level, int name, int value)
{
    setsockopt(side->fd, level, name, &value, sizeof(value));
}

static void fix_buffers(const Side *side, int bytes)
{
    set_option(side, SOL_SOCKET, SO_RCVBUF, bytes);
    set_option(side, SOL_SOCKET, SO_SNDBUF, bytes);
}

static void probe_every(const Side *side, int seconds)
{
    set_option(side, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
    set_option(side, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
}

/* `request` is SIOCINQ for what has not been read, or SIOCOUTQ for what the peer has not acknowledged. */
static bool holds_bytes(const Side *side, unsigned long request)
{
    int count = 0;
    return ioctl(side->fd, request, &count) == 0 && count > 0;
}

static Relay **find_wide(const Relay *relay)
{
    for (size_t i = 0; i < WIDE_MAX; i++)
        if (wide_relays[i] == relay)
            return &wide_relays[i];
    return NULL;
}

/* Takes a free place, or else that of a relay which rests with its buffers empty. */
static void widen(Relay *relay)
{
    Relay **place = find_wide(NULL);
    for (size_t i = 0; !place && i < WIDE_MAX; i++) {
        const Side *server = &wide_relays[i]->server;
        if (wide_relays[i]->used_at_ms < relay->used_at_ms - WIDE_IDLE_MS && !holds_bytes(server, SIOCINQ) &&
            !holds_bytes(server, SIOCOUTQ)) {
            fix_buffers(server, SERVER_BUFFER_BYTES);
            place = &wide_relays[i];
        }
    }
    if (!place)
        return;
    *place = relay;
    set_option(&relay->server, SOL_SOCKET, SO_BUF_LOCK, 0);
}

static void count(Relay *relay, const Side *from, int64_t bytes)
{
    board_count(relay->line, from == &relay->guest ? bytes : 0, from == &relay->guest ? 0 : bytes);
    relay->used_at_ms = clock_ms(CLOCK_MONOTONIC);
    relay->is_answered = from == &relay->server;
    if ((relay->narrow_bytes += bytes) < WIDE_AFTER_BYTES)
        return;
    relay->narrow_bytes = 0;
    if (!find_wide(relay))
        widen(relay);
}

static size_t sendable(const Relay *relay, const Side *from)
{
    return from->queue.size - (relay->site && from == &relay->guest ? site_reader_held(relay->site) : 0);
}

typedef enum Step {
    STEP_MOVED,
    STEP_WAITS,
    STEP_REFUSED,
} Step;

static Step send_some(Relay *relay, Side *from, Side *to)
{
    size_t size = MIN(sendable(relay, from), (size_t)board_bytes_left());
    ssize_t sent = size ? send(to->fd, byte_queue_front(&from->queue), size, MSG_NOSIGNAL) : 0;
    if (sent <= 0) {
        to->is_broken = sent < 0 && errno != EAGAIN;
        to->was_cut |= to->is_broken && errno != EPIPE;
        return STEP_WAITS;
    }
    byte_queue_drop(&from->queue, (size_t)sent);
    count(relay, from, sent);
    return STEP_MOVED;
}

static Step receive_some(Relay *relay, Side *from)
{
    static uint8_t bytes[CHUNK_BYTES];
    ssize_t size = recv(from->fd, bytes, sizeof(bytes), 0);
    if (size <= 0) {
        from->has_ended = size == 0 || errno != EAGAIN;
        from->was_cut |= size < 0 && from->has_ended;
        from->is_broken |= from->was_cut;
        if (!from->queue.size)
            byte_queue_clear(&from->queue);
        return STEP_WAITS;
    }
    byte_queue_append(&from->queue, bytes, (size_t)size);
    if (relay->site && from == &relay->server)
        site_reader_see_answer(relay->site, bytes, (size_t)size);
    else if (relay->site && !site_reader_feed(relay->site, bytes, (size_t)size))
        return STEP_REFUSED;
    return STEP_MOVED;
}

/* The watches are edge-triggered, so this goes on until a socket would block. That comes soon, since the guest's frames
 * do not move meanwhile. Returns false if the site was refused. */
static bool pump(Relay *relay, Side *from, Side *to)
{
    Step step = STEP_MOVED;
    while (step == STEP_MOVED && !to->is_broken && (sendable(relay, from) || !from->has_ended))
        step = sendable(relay, from) ? send_some(relay, from, to) : receive_some(relay, from);
    if (from->has_ended && !from->was_cut && !to->is_shut) {
        to->is_shut = true;
        shutdown(to->fd, SHUT_WR);
        if (from == &relay->guest)
            probe_every(from, HALF_CLOSED_PROBE_SECONDS);
    }
    return step != STEP_REFUSED;
}

static int on_drain_time(Watch *timer, uint64_t now_us, void *context)
{
    relay_resume(context);
    return 0;
}

void relay_resume(Relay *relay)
{
    Side *guest = &relay->guest;
    Side *server = &relay->server;
    /* The server's first, since its answer may clear bytes of the guest's that are held. */
    if (!pump(relay, server, guest) || !pump(relay, guest, server)) {
        relay->on_end(relay->context);
        return;
    }
    if (!(guest->has_ended || server->is_broken) || !(server->has_ended || guest->is_broken))
        return;
    /* A socket that was closed with bytes unsent would be the kernel's to keep, outside every bound here. */
    if ((!guest->is_broken && holds_bytes(guest, SIOCOUTQ)) || (!server->is_broken && holds_bytes(server, SIOCOUTQ))) {
        relay->drain_check_ms = MIN(2 * relay->drain_check_ms + 1, DRAIN_CHECK_MAX_MS);
        loop_set_timer(&relay->drain_timer, relay->drain_check_ms, on_drain_time, relay);
        return;
    }
    relay->on_end(relay->context);
}

static int on_ready(Watch *watch, int fd, uint32_t events, void *context)
{
    Relay *relay = context;
    if (events & EPOLLERR)
        (fd == relay->guest.fd ? &relay->guest : &relay->server)->is_broken = true;
    relay_resume(relay);
    return 0;
}

static void open_side(Relay *relay, Side *side, int fd, int buffer_bytes)
{
    *side = (Side){.fd = fd, .watch = loop_watch(fd, EPOLLIN | EPOLLOUT | EPOLLET, on_ready, relay)};
    fix_buffers(side, buffer_bytes);
    set_option(side, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(side, SOL_SOCKET, SO_KEEPALIVE, 1);
    probe_every(side, PROBE_SECONDS);
    /* So that the gateway's death does not look like the end of the data either. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

Relay *relay_new(int guest_fd, int server_fd, SiteReader *site, uint64_t line, void (*on_end)(void *context),
                 void *context)
{
    Relay *relay = NEW(Relay);
    *relay = (Relay){
        .site = site, .line = line, .used_at_ms = clock_ms(CLOCK_MONOTONIC), .on_end = on_end, .context = context};
    open_side(relay, &relay->guest, guest_fd, GUEST_BUFFER_BYTES);
    open_side(relay, &relay->server, server_fd, SERVER_BUFFER_BYTES);
    set_option(&relay->guest, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
    return relay;
}

static void close_side(Side *side)
{
    loop_forget(&side->watch);
    close(side->fd);
    byte_queue_clear(&side->queue);
}

void relay_free(Relay *relay)
{
    Relay **place = find_wide(relay);
    if (place)
        *place = NULL;
    close_side(&relay->guest);
    close_side(&relay->server);
    loop_forget(&relay->drain_timer);
    if (relay->site)
        site_reader_free(relay->site);
    free(relay);
}

int64_t relay_used_at_ms(const Relay *relay)
{
    return relay->used_at_ms;
}

bool relay_is_answered(const Relay *relay)
{
    return relay->is_answered;
}

bool relay_is_half_closed(const Relay *relay)
{
    return relay->guest.has_ended || relay->server.has_ended;
}

static bool has_bytes_under_way(const Relay *relay, const Side *from, const Side *to)
{
    return !to->is_broken && (sendable(relay, from) || holds_bytes(from, SIOCINQ) || holds_bytes(to, SIOCOUTQ));
}

bool relay_has_delivered_all(const Relay *relay)
{
    return !has_bytes_under_way(relay, &relay->guest, &relay->server) &&
           !has_bytes_under_way(relay, &relay->server, &relay->guest);
}
