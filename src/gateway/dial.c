#include "dial.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "board.h"
#include "loop.h"
#include "pace.h"
#include "proxy.h"
#include "resolver.h"
#include "route.h"

enum {
    NEXT_ATTEMPT_MS = 250, /* RFC 8305 */
    TIMEOUT_MS = 30 * 1000,
};

struct Dial {
    Target target;
    Lookup *lookup;
    Addresses addresses; /* to try: the target's that passed, or the proxy's */
    Addresses to_ask;    /* of the proxy, if it cannot reach `address` */
    Watch *attempts[ADDRESSES_MAX];
    size_t begun;
    size_t failed;
    Watch *next_attempt;
    Watch *timeout;
    Verdict failure;
    bool by_proxy;
    bool has_address; /* of the target: the one that was reached, or that the proxy is asked for */
    Address address;
    DialDone done;
    void *context;
};

static int netlink;

int dial_prepare(Error *error)
{
    return netlink = route_open(error);
}

static Verdict judge_address(const Dial *dial, const Address *address)
{
    return network_judge_address(board_network(), board_settings(), dial->target, address,
                                 route_is_local(netlink, address));
}

Verdict dial_judge_again(const Dial *dial)
{
    return dial->has_address ? judge_address(dial, &dial->address) : VERDICT_ALLOWED;
}

/* Returns the socket, which the watch no longer closes. */
static int take_socket(Watch **attempt)
{
    int fd = sd_event_source_get_io_fd(*attempt);
    sd_event_source_set_io_fd_own(*attempt, false);
    loop_forget(attempt);
    return fd;
}

static void stop_attempts(Dial *dial)
{
    for (size_t i = 0; i < ADDRESSES_MAX; i++)
        loop_forget(&dial->attempts[i]);
    loop_forget(&dial->next_attempt);
}

static void stop(Dial *dial)
{
    stop_attempts(dial);
    loop_forget(&dial->timeout);
    resolver_cancel(dial->lookup);
    dial->lookup = NULL;
}

static void finish(Dial *dial, int fd, Verdict verdict)
{
    stop(dial);
    dial->done(dial->context, fd, fd < 0 && dial->by_proxy ? VERDICT_PROXY_FAILED : verdict);
}

static Watch *watch_socket(Dial *dial, int fd, uint32_t events, sd_event_io_handler_t on_ready)
{
    Watch *watch = loop_watch(fd, events, on_ready, dial);
    sd_event_source_set_io_fd_own(watch, true);
    return watch;
}

static void attempt_next(Dial *dial);

static void choose_address_to_ask(Dial *dial)
{
    Addresses *left = &dial->to_ask;
    dial->address = left->items[0];
    dial->has_address = true;
    memmove(left->items, left->items + 1, --left->count * sizeof(Address));
}

static int on_proxy_answer(Watch *watch, int fd, uint32_t events, void *context)
{
    Dial *dial = context;
    ProxyAnswer answer = proxy_read_answer(fd, events & EPOLLRDHUP);
    if (answer == PROXY_FAILED && dial->to_ask.count) {
        stop_attempts(dial);
        choose_address_to_ask(dial);
        dial->begun = dial->failed = 0;
        attempt_next(dial);
    } else if (answer != PROXY_UNFINISHED) {
        finish(dial, answer == PROXY_CONNECTED ? take_socket(&dial->attempts[0]) : -1, VERDICT_ALLOWED);
    }
    return 0;
}

static void ask_proxy(Dial *dial, int fd)
{
    char text[ADDRESS_TEXT_SIZE];
    stop_attempts(dial);
    dial->attempts[0] = watch_socket(dial, fd, EPOLLIN | EPOLLRDHUP | EPOLLET, on_proxy_answer);
    Target target = {dial->has_address ? address_format(&dial->address, text) : dial->target.host, dial->target.port};
    proxy_ask(fd, target, board_settings()->proxy_credentials);
}

static void note_failure(Dial *dial, int code)
{
    dial->failed++;
    if (code == ECONNREFUSED)
        dial->failure = VERDICT_NOT_LISTENING;
}

static int on_attempt_over(Watch *watch, int fd, uint32_t events, void *context)
{
    Dial *dial = context;
    size_t index = 0;
    while (dial->attempts[index] != watch)
        index++;
    int code = 0;
    /* Reading the error clears it, so a connection that was made and has since been reset is left as it is. */
    if (events & EPOLLERR && recv(fd, &(char){0}, 1, MSG_PEEK) < 0)
        code = errno;
    if (code) {
        loop_forget(&dial->attempts[index]);
        note_failure(dial, code);
        attempt_next(dial);
    } else if (dial->by_proxy) {
        ask_proxy(dial, take_socket(&dial->attempts[index]));
    } else {
        dial->address = dial->addresses.items[index];
        dial->has_address = true;
        finish(dial, take_socket(&dial->attempts[index]), VERDICT_ALLOWED);
    }
    return 0;
}

static int on_next_attempt(Watch *timer, uint64_t now_us, void *context)
{
    attempt_next(context);
    return 0;
}

/* Returns a socket that is connecting, or a negative errno. */
static int connect_to(const Address *address, uint16_t port)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&ipv4.sin_addr, address->bytes + sizeof(Address) - sizeof(ipv4.sin_addr), sizeof(ipv4.sin_addr));
    memcpy(&ipv6.sin6_addr, address->bytes, sizeof(Address));
    bool is_ipv4 = address_is_ipv4(address);
    struct sockaddr *peer = is_ipv4 ? (struct sockaddr *)&ipv4 : (struct sockaddr *)&ipv6;
    AUTO_CLOSE int fd = socket(peer->sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, peer, is_ipv4 ? sizeof(ipv4) : sizeof(ipv6)) < 0 && errno != EINPROGRESS))
        return -errno;
    return take_fd(&fd);
}

static void attempt_next(Dial *dial)
{
    uint16_t port = dial->by_proxy ? board_settings()->proxy_port : dial->target.port;
    while (dial->begun < dial->addresses.count) {
        size_t index = dial->begun++;
        int fd = connect_to(&dial->addresses.items[index], port);
        if (fd < 0) {
            note_failure(dial, -fd);
            continue;
        }
        dial->attempts[index] = watch_socket(dial, fd, EPOLLOUT, on_attempt_over);
        if (dial->begun < dial->addresses.count)
            loop_set_timer(&dial->next_attempt, NEXT_ATTEMPT_MS, on_next_attempt, dial);
        return;
    }
    if (dial->failed == dial->addresses.count)
        finish(dial, -1, dial->failure);
}

static void find(Dial *dial, const char *host, LookupDone done)
{
    Resolved known = {0};
    if (resolver_recall(host, &known.addresses))
        done(dial, &known);
    else
        dial->lookup = resolver_find(host, done, dial);
}

static void on_proxy_found(void *context, const Resolved *resolved)
{
    Dial *dial = context;
    dial->lookup = NULL;
    dial->addresses = resolved->addresses;
    attempt_next(dial);
}

static void dial_proxy(Dial *dial)
{
    dial->by_proxy = true;
    find(dial, board_settings()->proxy_host, on_proxy_found);
}

/* To a proxy on another host, a loopback address would mean that host. */
static bool goes_by_proxy(const Address *address)
{
    const char *proxy = board_settings()->proxy_host;
    Address its_own;
    return *proxy &&
           (!address_is_loopback(address) || (address_parse(proxy, &its_own) && address_is_loopback(&its_own)));
}

/* The first address that passes decides the way, and only those that go the same way are tried. If none passes, the
 * first gives the reason. */
static void on_target_found(void *context, const Resolved *resolved)
{
    Dial *dial = context;
    Addresses passed = {0};
    Verdict reason = resolved->verdict;
    dial->lookup = NULL;
    for (size_t i = 0; i < resolved->addresses.count; i++) {
        const Address *address = &resolved->addresses.items[i];
        Verdict verdict = judge_address(dial, address);
        if (i == 0)
            reason = verdict;
        if (verdict == VERDICT_ALLOWED && (!passed.count || goes_by_proxy(address) == goes_by_proxy(passed.items)))
            passed.items[passed.count++] = *address;
    }
    if (!passed.count) {
        finish(dial, -1, reason);
    } else if (goes_by_proxy(passed.items)) {
        dial->to_ask = passed;
        choose_address_to_ask(dial);
        dial_proxy(dial);
    } else {
        dial->addresses = passed;
        attempt_next(dial);
    }
}

static int on_timeout(Watch *timer, uint64_t now_us, void *context)
{
    finish(context, -1, VERDICT_UNREACHABLE);
    return 0;
}

Dial *dial_new(Target target, DialDone done, void *context)
{
    Dial *dial = NEW(Dial);
    *dial = (Dial){.target = target, .failure = VERDICT_UNREACHABLE, .done = done, .context = context};
    return dial;
}

static int on_turn(Watch *timer, uint64_t now_us, void *context)
{
    Dial *dial = context;
    Addresses known;
    if (board_settings()->proxy_resolves && !resolver_recall(dial->target.host, &known))
        dial_proxy(dial);
    else
        find(dial, dial->target.host, on_target_found);
    return 0;
}

void dial_begin(Dial *dial)
{
    static Pace pace;
    loop_set_timer(&dial->timeout, TIMEOUT_MS, on_timeout, dial);
    int64_t wait_ms = pace_take_turn(&pace);
    if (wait_ms > 0)
        loop_set_timer(&dial->next_attempt, wait_ms, on_turn, dial);
    else
        on_turn(NULL, 0, dial);
}

void dial_free(Dial *dial)
{
    stop(dial);
    free(dial);
}
