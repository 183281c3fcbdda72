/* Each lookup has a channel of its own, so it follows the present settings and can be cancelled alone. */
#include "resolver.h"

#define CARES_NO_DEPRECATED /* Debian 12's version has only the older calls */
#include <ares.h>
#include <arpa/nameser.h>
#include <string.h>
#include <sys/queue.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "board.h"
#include "loop.h"

enum {
    FIRST_TRY_MS = 1500,
    TRIES = 2,
    /* Long enough for the connections that follow a guest's lookup. */
    RECALL_MS = 5000,
    RECALL_COUNT = 64,
};

typedef struct Socket {
    LIST_ENTRY(Socket) link;
    Watch *watch;
} Socket;

struct Lookup {
    char name[HOST_NAME_SIZE];
    uint32_t generation;
    ares_channel channel;
    LIST_HEAD(, Socket) sockets;
    Watch *timer;
    bool is_over;
    Resolved resolved;
    LookupDone done;
    void *context;
};

static struct Recalled {
    char name[HOST_NAME_SIZE];
    Addresses addresses;
    int64_t until_ms;
    uint32_t generation; /* of the settings, since others may name another resolver */
} recalled[RECALL_COUNT];

static struct Recalled *find_recalled(const char *name)
{
    for (size_t i = 0; i < RECALL_COUNT; i++)
        if (text_equal(recalled[i].name, name))
            return &recalled[i];
    return NULL;
}

static void remember(const Lookup *lookup)
{
    static size_t count;
    struct Recalled *entry = find_recalled(lookup->name);
    if (!entry)
        entry = &recalled[count++ % RECALL_COUNT];
    TEXT_COPY(entry->name, lookup->name);
    entry->addresses = lookup->resolved.addresses;
    entry->generation = lookup->generation;
    entry->until_ms = entry->addresses.count ? clock_ms(CLOCK_BOOTTIME) + RECALL_MS : 0;
}

bool resolver_recall(const char *host, Addresses *addresses)
{
    addresses->count = 1;
    if (address_parse(text_equal(host, NETWORK_HOST_NAME) ? "127.0.0.1" : host, addresses->items))
        return true;
    const struct Recalled *entry = find_recalled(host);
    if (!entry || entry->generation != board_generation() || entry->until_ms <= clock_ms(CLOCK_BOOTTIME))
        return false;
    *addresses = entry->addresses;
    return true;
}

void resolver_cancel(Lookup *lookup)
{
    if (!lookup)
        return;
    if (lookup->channel)
        ares_destroy(lookup->channel);
    loop_forget(&lookup->timer);
    free(lookup->resolved.message);
    free(lookup);
}

static int on_timer(Watch *timer, uint64_t now_us, void *context);

static Lookup *wait_for_more(Lookup *lookup)
{
    struct timeval buffer;
    const struct timeval *left = lookup->is_over ? NULL : ares_timeout(lookup->channel, NULL, &buffer);
    loop_set_timer(&lookup->timer, left ? left->tv_sec * SECOND_MS + left->tv_usec / 1000 + 1 : 0, on_timer, lookup);
    return lookup;
}

/* c-ares allows no freeing of a channel from within its callbacks, so those only note the outcome. */
static void advance(Lookup *lookup, int readable, int writable)
{
    if (!lookup->is_over)
        ares_process_fd(lookup->channel, readable, writable);
    if (!lookup->is_over) {
        wait_for_more(lookup);
        return;
    }
    lookup->done(lookup->context, &lookup->resolved);
    resolver_cancel(lookup);
}

static int on_timer(Watch *timer, uint64_t now_us, void *context)
{
    advance(context, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    return 0;
}

static int on_socket(Watch *watch, int fd, uint32_t events, void *context)
{
    advance(context, events & ~EPOLLOUT ? fd : ARES_SOCKET_BAD, events & EPOLLOUT ? fd : ARES_SOCKET_BAD);
    return 0;
}

static void watch_socket(void *context, int fd, int readable, int writable)
{
    Lookup *lookup = context;
    Socket *socket;
    LIST_FOREACH (socket, &lookup->sockets, link)
        if (sd_event_source_get_io_fd(socket->watch) == fd)
            break;
    if (socket) {
        LIST_REMOVE(socket, link);
        loop_forget(&socket->watch);
        free(socket);
    }
    if (!readable && !writable)
        return;
    socket = NEW(Socket);
    socket->watch = loop_watch(fd, (readable ? EPOLLIN : 0) | (writable ? EPOLLOUT : 0), on_socket, lookup);
    LIST_INSERT_HEAD(&lookup->sockets, socket, link);
}

/* It is over already if it has no channel. */
static Lookup *lookup_new(const char *name, LookupDone done, void *context)
{
    Lookup *lookup = NEW(Lookup);
    *lookup = (Lookup){.resolved.verdict = VERDICT_RESOLVER_FAILED, .done = done, .context = context};
    TEXT_COPY(lookup->name, name);
    lookup->generation = board_generation();
    const char *server = board_settings()->resolver;
    /* The host's search domains would turn an allowed name into another. A resolver in the settings also takes the
     * place of /etc/hosts. */
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                                   .timeout = FIRST_TRY_MS,
                                   .tries = TRIES,
                                   .lookups = (char *)(*server ? "b" : "fb"),
                                   .sock_state_cb = watch_socket,
                                   .sock_state_cb_data = lookup};
    int mask = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_DOMAINS |
               ARES_OPT_SOCK_STATE_CB;
    lookup->is_over = ares_init_options(&lookup->channel, &options, mask) != ARES_SUCCESS ||
                      (*server && ares_set_servers_ports_csv(lookup->channel, server) != ARES_SUCCESS);
    return lookup;
}

static void add_family(Addresses *addresses, const struct ares_addrinfo_node *node, int family)
{
    for (size_t end = addresses->count + ADDRESSES_MAX / 2; node && addresses->count < end; node = node->ai_next) {
        if (node->ai_family != family)
            continue;
        Address *address = &addresses->items[addresses->count++];
        if (family == AF_INET)
            *address = address_from_ipv4(ntohl(((struct sockaddr_in *)node->ai_addr)->sin_addr.s_addr));
        else
            memcpy(address, &((struct sockaddr_in6 *)node->ai_addr)->sin6_addr, sizeof(Address));
    }
}

static void on_addresses(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
    Lookup *lookup = context;
    Resolved *resolved = &lookup->resolved;
    lookup->is_over = true;
    if (found) {
        add_family(&resolved->addresses, found->nodes, AF_INET);
        add_family(&resolved->addresses, found->nodes, AF_INET6);
        ares_freeaddrinfo(found);
    }
    if (status != ARES_SUCCESS && status != ARES_ENOTFOUND && status != ARES_ENODATA)
        return;
    resolved->verdict = resolved->addresses.count ? VERDICT_ALLOWED : VERDICT_NO_SUCH_NAME;
    remember(lookup);
}

Lookup *resolver_find(const char *name, LookupDone done, void *context)
{
    static const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC};
    Lookup *lookup = lookup_new(name, done, context);
    if (!lookup->is_over)
        ares_getaddrinfo(lookup->channel, name, NULL, &hints, on_addresses, lookup);
    return wait_for_more(lookup);
}

static void on_message(void *context, int status, int timeouts, unsigned char *message, int size)
{
    Lookup *lookup = context;
    lookup->is_over = true;
    if (message && size >= NS_HFIXEDSZ)
        lookup->resolved = (Resolved){.message = memory_duplicate(message, (size_t)size), .message_size = (size_t)size};
}

Lookup *resolver_ask(const char *name, uint16_t type, LookupDone done, void *context)
{
    Lookup *lookup = lookup_new(name, done, context);
    if (!lookup->is_over)
        ares_query(lookup->channel, name, ns_c_in, type, on_message, lookup);
    return wait_for_more(lookup);
}
