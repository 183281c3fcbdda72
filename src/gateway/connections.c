#include "connections.h"

#include <arpa/nameser.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/queue.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "board.h"
#include "dial.h"
#include "inside.h"
#include "listeners.h"
#include "loop.h"
#include "relay.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
    ACCEPT_TIMEOUT_MS = 30 * 1000,
    KEPT_ALIVE_MS = 10 * 1000,
    HALF_CLOSED_MS = 2 * 1000,
    SECOND_RESET_MS = 600,
};

typedef enum SiteKind {
    SITE_UNSEEN,
    SITE_NAMED,
    SITE_NAMELESS,
    SITE_UNREADABLE,
} SiteKind;

typedef struct Connection {
    TAILQ_ENTRY(Connection) link;
    Frame frame;
    uint8_t syn[FRAME_SYN_MAX];
    size_t syn_size;
    char host[HOST_NAME_SIZE];
    uint64_t line;
    Dial *dial;

    /* Once it is dialled. The first three last until the guest's side is accepted. */
    int server_fd;
    Listener *listener;
    Watch *accept_timer;
    Trace *trace;
    Relay *relay;

    SiteKind site_kind; /* of the latest request */
    char site[HOST_NAME_SIZE];
} Connection;

static TAILQ_HEAD(, Connection) connections = TAILQ_HEAD_INITIALIZER(connections);
static size_t connection_count;
static int tap_fd;

static Target target_of(const Connection *connection)
{
    return (Target){connection->host, connection->frame.ends.port};
}

static bool is_web(const Connection *connection)
{
    return connection->frame.ends.port == HTTP_PORT || connection->frame.ends.port == HTTPS_PORT;
}

static Connection *find(Ends ends)
{
    Connection *connection;
    TAILQ_FOREACH (connection, &connections, link)
        if (memcmp(&connection->frame.ends, &ends, sizeof(ends)) == 0)
            break;
    return connection;
}

/* If the kernel drops it, the guest sends it again. */
static void pass_to_kernel(const uint8_t *syn, size_t size)
{
    (void)!write(tap_fd, syn, size);
}

static void refuse_syn(const uint8_t *syn, size_t size)
{
    listeners_close_unused();
    pass_to_kernel(syn, size);
}

static void stop_listening(Connection *connection)
{
    listener_release(&connection->listener);
    loop_forget(&connection->accept_timer);
}

static void end(void *context)
{
    Connection *connection = context;
    stop_listening(connection);
    cleanup_close(&connection->server_fd);
    dial_free(connection->dial);
    if (connection->relay)
        relay_free(connection->relay);
    if (connection->trace)
        board_end_trace(connection->trace);
    TAILQ_REMOVE(&connections, connection, link);
    connection_count--;
    free(connection);
}

static void refuse(Connection *connection, Verdict verdict)
{
    board_set_verdict(connection->line, verdict);
    stop_listening(connection);
    if (!connection->relay)
        refuse_syn(connection->syn, connection->syn_size);
    end(connection);
}

/* Judging */

bool connections_name_host(uint32_t address, char host[HOST_NAME_SIZE])
{
    const char *name = board_is_alias(address) ? board_name_of(address) : NULL;
    Address own = address_from_ipv4(address);
    if (name)
        text_format(host, HOST_NAME_SIZE, "%s", name);
    else
        address_format(&own, host);
    return name || !board_is_alias(address);
}

static Verdict judge_site(const Connection *connection)
{
    const Network *network = board_network();
    Target target = target_of(connection);
    if (connection->site_kind == SITE_UNSEEN)
        return VERDICT_ALLOWED;
    if (connection->site_kind == SITE_NAMED)
        return network_judge_target(network, (Target){connection->site, target.port}) == VERDICT_ALLOWED
                   ? VERDICT_ALLOWED
                   : VERDICT_OTHER_SITE;
    return network_allows_nameless(network, target, connection->site_kind == SITE_NAMELESS) ? VERDICT_ALLOWED
                                                                                            : VERDICT_NO_SITE;
}

static Verdict judge_again(const Connection *connection)
{
    Verdict verdict = board_judge(target_of(connection));
    if (verdict == VERDICT_ALLOWED)
        verdict = dial_judge_again(connection->dial);
    return verdict == VERDICT_ALLOWED ? judge_site(connection) : verdict;
}

static bool on_site(void *context, const char *host, bool readable)
{
    Connection *connection = context;
    connection->site_kind = host ? SITE_NAMED : readable ? SITE_NAMELESS : SITE_UNREADABLE;
    TEXT_COPY(connection->site, host ? host : connection->host);
    Verdict verdict = judge_site(connection);
    /* A line of its own, since it is this name that wants a rule. */
    if (verdict == VERDICT_OTHER_SITE)
        board_list((Target){connection->site, connection->frame.ends.port}, verdict);
    else if (verdict != VERDICT_ALLOWED)
        board_set_verdict(connection->line, verdict);
    return verdict == VERDICT_ALLOWED;
}

void connections_review(void)
{
    FOR_EACH_SAFELY (Connection, connection, &connections, link) {
        Verdict verdict = judge_again(connection);
        if (verdict != VERDICT_ALLOWED && connection->relay)
            refuse(connection, verdict == VERDICT_OUT_OF_BYTES ? VERDICT_CUT_OFF : VERDICT_WITHDRAWN);
        else if (verdict != VERDICT_ALLOWED)
            refuse(connection, verdict);
        else if (connection->relay)
            relay_resume(connection->relay);
    }
}

/* Opening */

static void on_accepted(Ends ends, int guest_fd)
{
    AUTO_CLOSE int fd = guest_fd;
    Connection *connection = find(ends);
    if (!connection || !connection->listener) {
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
        return;
    }
    stop_listening(connection);
    SiteReader *site = is_web(connection) ? site_reader_new(on_site, connection) : NULL;
    connection->relay =
        relay_new(take_fd(&fd), take_fd(&connection->server_fd), site, connection->line, end, connection);
}

static int on_accept_timeout(Watch *timer, uint64_t now_us, void *context)
{
    end(context);
    return 0;
}

static void on_dialled(void *context, int fd, Verdict verdict)
{
    Connection *connection = context;
    connection->server_fd = fd;
    if (verdict == VERDICT_ALLOWED)
        verdict = judge_again(connection);
    if (verdict == VERDICT_ALLOWED && !(connection->listener = listener_hold(connection->frame.ends, on_accepted)))
        verdict = VERDICT_UNREACHABLE;
    if (verdict != VERDICT_ALLOWED) {
        refuse(connection, verdict);
        return;
    }
    connection->trace = board_begin_trace(connection->frame.ends);
    loop_set_timer(&connection->accept_timer, ACCEPT_TIMEOUT_MS, on_accept_timeout, connection);
    pass_to_kernel(connection->syn, connection->syn_size);
}

/* One that is half closed may still await its answer, but not if most are: then a server is failing to close them. */
static bool may_give_way(const Connection *connection, size_t half_closed_count)
{
    int64_t rested_ms = clock_ms(CLOCK_MONOTONIC) - relay_used_at_ms(connection->relay);
    bool is_spent = relay_is_half_closed(connection->relay)
                        ? rested_ms > HALF_CLOSED_MS || half_closed_count > CONNECTIONS_MAX / 2
                        : rested_ms > KEPT_ALIVE_MS && is_web(connection) && relay_is_answered(connection->relay);
    return is_spent && relay_has_delivered_all(connection->relay);
}

/* At the bound, ends the connection that has rested longest among those that are half closed, or that a browser only
 * keeps alive. */
static bool make_room(void)
{
    if (connection_count < CONNECTIONS_MAX)
        return true;
    size_t half_closed_count = 0;
    Connection *connection;
    TAILQ_FOREACH (connection, &connections, link)
        half_closed_count += connection->relay && relay_is_half_closed(connection->relay);

    Connection *oldest = NULL;
    TAILQ_FOREACH (connection, &connections, link)
        if (connection->relay && (!oldest || relay_used_at_ms(connection->relay) < relay_used_at_ms(oldest->relay)) &&
            may_give_way(connection, half_closed_count))
            oldest = connection;
    if (oldest)
        refuse(oldest, VERDICT_MADE_ROOM);
    return oldest != NULL;
}

void connections_take_syn(const Frame *frame, const uint8_t *bytes, size_t size)
{
    Connection *connection = find(frame->ends);
    if (connection && connection->frame.sequence == frame->sequence) {
        if (connection->listener)
            pass_to_kernel(bytes, size);
        return;
    }
    /* The guest has forgotten the old one, as it does in a reboot. */
    if (connection)
        end(connection);

    char host[HOST_NAME_SIZE];
    Target target = {host, frame->ends.port};
    Verdict verdict = !connections_name_host(frame->ends.address, host) ? VERDICT_STALE_ADDRESS
                      : target.port == ANY_PORT                         ? VERDICT_NOT_CARRIED
                                                                        : board_judge(target);
    if (verdict != VERDICT_ALLOWED && frame->ends.address == ROUTER_ADDRESS && target.port == NS_DEFAULTPORT)
        verdict = VERDICT_NOT_CARRIED;
    if (verdict == VERDICT_ALLOWED && !make_room())
        verdict = VERDICT_TOO_MANY;
    uint64_t line = board_list(target, verdict);
    if (verdict != VERDICT_ALLOWED) {
        refuse_syn(bytes, size);
        return;
    }

    connection = NEW(Connection);
    *connection = (Connection){.frame = *frame, .syn_size = size, .line = line, .server_fd = -1};
    memcpy(connection->syn, bytes, size);
    TEXT_COPY(connection->host, host);
    TAILQ_INSERT_TAIL(&connections, connection, link);
    connection_count++;
    connection->dial = dial_new(target_of(connection), on_dialled, connection);
    dial_begin(connection->dial);
}

/* Inherited connections */

static Ends inherited[BOARD_TRACES];
static size_t inherited_count;

static int reset_inherited(Watch *timer, uint64_t now_us, void *context)
{
    listeners_close_unused();
    for (size_t i = 0; i < inherited_count; i++)
        if (!find(inherited[i]))
            inside_reset(inherited[i]);
    return 0;
}

void connections_open(int tap)
{
    static Watch *timer;
    tap_fd = tap;
    inherited_count = board_take_traces(inherited);
    reset_inherited(NULL, 0, NULL);
    /* A guest answers only one unexpected segment of a connection in half a second. */
    if (inherited_count)
        loop_set_timer(&timer, SECOND_RESET_MS, reset_inherited, NULL);
}
