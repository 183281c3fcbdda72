/* The socket to an agent, the session on it, and the replacing of an old agent. */
#include "call.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include <deskd/embedded.h>
#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    PATIENCE_MS = 90 * 1000,
    CHECK_EVERY_MS = 500,
    PINGS_PER_PATIENCE = 16,
    READ_SIZE = 64 * 1024,
};

static void release(Guest *guest)
{
    if (--guest->holders > 0)
        return;
    sd_event_source_disable_unref(guest->io);
    sd_event_source_disable_unref(guest->work);
    sd_event_source_disable_unref(guest->tick);
    sd_event_unref(guest->event);
    close(guest->fd);
    wire_parser_clear(&guest->parser);
    byte_queue_clear(&guest->output);
    json_decref(guest->welcome);
    free(guest);
}

/* Safe to repeat, and it must be: a port drops what arrives before the agent opens it. */
static void greet(Guest *guest)
{
    if (guest->output.size > 0)
        return;
    json_auto_t *hello = json_pack("{si}", "version", WIRE_VERSION);
    wire_put_json(&guest->output, (Frame){.type = FRAME_HELLO, .session = guest->session}, hello);
}

/* Fails the calls that the agent knew of, and greets it anew. */
static void restart_session(Guest *guest)
{
    Error error;
    error_set(&error, ECONNRESET, "the desktop or its agent restarted");
    calls_fail_started(guest, &error);

    /* Drawn after any capture, so no byte that a copy inherited can carry it. */
    randombytes_buf(&guest->session, sizeof(guest->session));
    guest->session |= 1;
    json_decref(guest->welcome);
    guest->welcome = NULL;
    guest->agent_has_left = false;
    byte_queue_clear(&guest->output);
    greet(guest);
}

static void receive_welcome(Guest *guest, const Frame *frame)
{
    json_auto_t *welcome = wire_json(frame);
    json_int_t version = 0;
    json_t *features = NULL;
    if (json_unpack(welcome, "{sI so}", "version", &version, "features", &features) < 0 || !json_is_array(features))
        error_set(&guest->broken, EPROTO, "the desktop's agent sent a malformed greeting");
    else if (version != WIRE_VERSION)
        error_set(&guest->broken, EPROTONOSUPPORT, "the desktop's agent speaks protocol %lld and this deskd speaks %d",
                  version, WIRE_VERSION);
    else
        guest->welcome = json_incref(welcome);
}

static void receive_frame(Guest *guest, const Frame *frame)
{
    if (frame->type == FRAME_RESET) {
        if (guest->welcome)
            restart_session(guest);
        else
            greet(guest);
        return;
    }
    if (frame->session != guest->session)
        return;

    guest->heard_at_ms = channel_now_ms(guest);
    if (guest->welcome)
        calls_receive(guest, frame);
    else if (frame->type == FRAME_WELCOME)
        receive_welcome(guest, frame);
    if (guest->agent_has_left)
        restart_session(guest);
}

static void hang_up(Guest *guest)
{
    error_set(&guest->broken, ESHUTDOWN, "the desktop's machine has stopped");
    guest->heard_at_ms = channel_now_ms(guest);
}

/* One read for each turn of the loop, so that a flood takes only its share. */
static void receive(Guest *guest)
{
    uint8_t bytes[READ_SIZE];
    ssize_t size = recv(guest->fd, bytes, sizeof(bytes), MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
        hang_up(guest);
    if (size <= 0)
        return;

    const uint8_t *cursor = bytes;
    Frame frame;
    while (!guest->broken.code && wire_parse(&guest->parser, &cursor, bytes + size, &frame))
        receive_frame(guest, &frame);
}

extern const Embedded current_agent[];

static size_t current_size(void)
{
    return (size_t)(current_agent->end - current_agent->start);
}

static bool agent_is_current(const Guest *guest)
{
    static char digest[WIRE_DIGEST_SIZE];
    if (!*digest)
        wire_digest(current_agent->start, current_size(), digest);
    const char *running = json_string_value(json_object_get(guest->welcome, "digest"));
    return running && text_equal(running, digest);
}

static bool agent_offers(const Guest *guest, const char *verb)
{
    size_t index;
    json_t *feature;
    json_array_foreach (json_object_get(guest->welcome, "features"), index, feature)
        if (json_is_string(feature) && text_equal(json_string_value(feature), verb))
            return true;
    return false;
}

static void on_upgraded(void *context, const Error *error)
{
    Guest *guest = context;
    guest->upgrade = NULL;
    /* An agent that was silent, as in a guest that hangs, has not refused. */
    guest->has_tried_upgrade = !error || error->code != ETIMEDOUT;
    if (error)
        guest->upgrade_failure = *error;
    channel_wake(guest);
}

/* An agent lives on in images and saved states, so it may be another than this daemon's. It is replaced as soon as a
 * call is made, before that call is sent. That is tried once on a channel: a guest that cannot take the new agent goes
 * on with the one that it has, which still serves the verbs that it knows. Calls of other verbs fail. */
static void upgrade_if_outdated(Guest *guest)
{
    if (!guest->upgrade && !guest->has_tried_upgrade && !TAILQ_EMPTY(&guest->calls) && !agent_is_current(guest) &&
        agent_offers(guest, "upgrade"))
        guest->upgrade = guest_upgrade(guest, current_agent->start, current_size(), on_upgraded, guest);
    if (guest->upgrade)
        return;

    GuestCall *call;
    TAILQ_FOREACH (call, &guest->calls, link)
        if (!call->started && !call->failure.code && !agent_offers(guest, call->spec.verb))
            error_set(&call->failure, ENOTSUP, "the desktop's agent is too old for \"%s\" and cannot be replaced: %s",
                      call->spec.verb,
                      guest->upgrade_failure.code ? guest->upgrade_failure.message : "rebuild its image");
}

static void transmit(Guest *guest)
{
    if (guest->welcome) {
        upgrade_if_outdated(guest);
        calls_transmit(guest);
    }
    if (guest->broken.code || guest->output.size == 0)
        return;

    ssize_t sent = send(guest->fd, byte_queue_front(&guest->output), guest->output.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        hang_up(guest);
    if (sent <= 0)
        return;
    if (!channel_has_room(guest))
        channel_wake(guest);
    byte_queue_drop(&guest->output, (size_t)sent);
}

static void schedule(Guest *guest)
{
    if (guest->broken.code)
        sd_event_source_set_enabled(guest->io, SD_EVENT_OFF);
    else
        sd_event_source_set_io_events(guest->io, EPOLLIN | (guest->output.size > 0 ? EPOLLOUT : 0));

    if (TAILQ_EMPTY(&guest->calls) || guest->frozen) {
        sd_event_source_set_enabled(guest->tick, SD_EVENT_OFF);
    } else if (sd_event_source_get_enabled(guest->tick, NULL) == 0) {
        sd_event_source_set_time_relative(guest->tick, (uint64_t)MIN(CHECK_EVERY_MS, guest->patience_ms / 4) * 1000);
        sd_event_source_set_enabled(guest->tick, SD_EVENT_ONESHOT);
    }
}

/* Ends every event handler, and gives up its hold. */
static int advance(Guest *guest)
{
    if (!guest->broken.code)
        transmit(guest);
    calls_report_failed(guest);
    schedule(guest);
    release(guest);
    return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
    Guest *guest = context;
    guest->holders++;
    if (events & ~(uint32_t)EPOLLOUT)
        receive(guest);
    return advance(guest);
}

static int on_work(sd_event_source *source, void *context)
{
    Guest *guest = context;
    guest->holders++;
    return advance(guest);
}

static int on_tick(sd_event_source *source, uint64_t now_us, void *context)
{
    Guest *guest = context;
    guest->holders++;
    bool quiet = channel_now_ms(guest) - guest->heard_at_ms > guest->patience_ms / PINGS_PER_PATIENCE;
    if (!guest->welcome)
        greet(guest);
    else if (quiet && guest->output.size == 0)
        wire_put(&guest->output, (Frame){.type = FRAME_PING, .session = guest->session});
    calls_fail_overdue(guest);
    return advance(guest);
}

int guest_new(sd_event *event, int fd, Guest **guest, Error *error)
{
    Guest *channel = NEW(Guest);
    channel->event = sd_event_ref(event);
    channel->fd = fd;
    channel->parser.payload_max = WIRE_PAYLOAD_MAX;
    channel->patience_ms = PATIENCE_MS;
    channel->holders = 1;
    TAILQ_INIT(&channel->calls);

    int status = sd_event_add_io(event, &channel->io, fd, EPOLLIN, on_io, channel);
    if (status >= 0)
        status = sd_event_add_defer(event, &channel->work, on_work, channel);
    if (status >= 0)
        status = sd_event_add_time_relative(event, &channel->tick, CLOCK_MONOTONIC, 0, 10000, on_tick, channel);
    if (status < 0) {
        release(channel);
        return error_set(error, -status, "cannot watch the agent's socket: %s", strerror(-status));
    }

    sd_event_source_set_enabled(channel->tick, SD_EVENT_OFF);
    restart_session(channel);
    *guest = channel;
    return 0;
}

void guest_free(Guest *guest)
{
    if (!guest || guest->broken.code == ECANCELED)
        return;
    error_set(&guest->broken, ECANCELED, "the connection to the desktop was closed");
    calls_report_failed(guest);
    release(guest);
}
