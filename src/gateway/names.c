#include "names.h"

#include <netinet/in.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "board.h"
#include "dns.h"
#include "inside.h"
#include "loop.h"
#include "pace.h"
#include "resolver.h"

enum {
    LOOKUPS_MAX = 128,
    TYPE_SVCB = 64,
    TYPE_HTTPS = 65,
    TYPE_FIRST_META = 128, /* RFC 6895 */
};

typedef struct Query {
    Question question;
    struct sockaddr_in sender;
    /* IP_PKTINFO, by which the answer comes from the address that was asked. */
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in_pktinfo))];
} Query;

static size_t lookup_count;
static Watch *query_watch;

static struct msghdr message_of(Query *query, struct iovec *bytes)
{
    return (struct msghdr){.msg_name = &query->sender,
                           .msg_namelen = sizeof(query->sender),
                           .msg_iov = bytes,
                           .msg_iovlen = 1,
                           .msg_control = query->control,
                           .msg_controllen = sizeof(query->control)};
}

static void send_answer(Query *query, void *bytes, size_t size)
{
    struct msghdr message = message_of(query, &(struct iovec){bytes, size});
    sendmsg(inside_dns_socket(), &message, 0);
}

static void answer(Query *query, ns_rcode code, uint32_t address)
{
    uint8_t bytes[DNS_ANSWER_MAX];
    send_answer(query, bytes, dns_write_answer(&query->question, code, address, bytes));
}

/* The first would hand out addresses that stand for no name, or keys with which a browser hides the TLS name. The
 * others ask for more than one kind of record, up to a whole zone. */
static bool is_withheld(uint16_t type)
{
    return type == ns_t_aaaa || type == TYPE_SVCB || type == TYPE_HTTPS ||
           (type >= TYPE_FIRST_META && type <= ns_t_any);
}

static void fail(Query *query, Verdict verdict)
{
    const Question *question = &query->question;
    /* Programs ask for these unbidden, beside the address. */
    if (!is_withheld(question->type) && question->type != ns_t_srv)
        board_list_once((Target){question->name, NS_DEFAULTPORT}, verdict);
    answer(query, verdict == VERDICT_RESOLVER_FAILED || verdict == VERDICT_TOO_MANY ? ns_r_servfail : ns_r_nxdomain, 0);
}

static void on_resolved(void *context, const Resolved *resolved)
{
    AUTO_FREE Query *query = context;
    lookup_count--;
    /* c-ares does not tell the size of an answer with addresses. */
    size_t size_in = resolved->message ? resolved->message_size : resolved->addresses.count * sizeof(Address);
    board_count(BOARD_NO_LINE, 0, (int64_t)size_in);
    if (resolved->verdict != VERDICT_ALLOWED) {
        fail(query, resolved->verdict);
    } else if (resolved->message) {
        size_t size = dns_adopt_answer(&query->question, resolved->message, resolved->message_size);
        if (size)
            send_answer(query, resolved->message, size);
        else
            fail(query, VERDICT_RESOLVER_FAILED);
    } else {
        answer(query, ns_r_noerror, board_alias(query->question.name));
    }
}

static int on_turn(Watch *timer, uint64_t now_us, void *context)
{
    return sd_event_source_set_enabled(query_watch, SD_EVENT_ON);
}

static void forward(Query *query)
{
    static Pace pace;
    static Watch *timer;
    const Question *question = &query->question;
    lookup_count++;
    board_count(BOARD_NO_LINE, (int64_t)question->size, 0);
    if (question->type == ns_t_a)
        resolver_find(question->name, on_resolved, query);
    else
        resolver_ask(question->name, question->type, on_resolved, query);

    int64_t wait_ms = pace_take_turn(&pace);
    if (wait_ms > 0) {
        sd_event_source_set_enabled(query_watch, SD_EVENT_OFF);
        loop_set_timer(&timer, wait_ms, on_turn, NULL);
    }
}

static void take_query(Query *query)
{
    const Question *question = &query->question;
    const char *name = question->name;
    Verdict verdict;
    /* Reverse lookups would name the machines of the host's own network. */
    if (!*name || question->type == ns_t_ptr)
        answer(query, ns_r_nxdomain, 0);
    else if ((verdict = board_judge((Target){name, ANY_PORT})) != VERDICT_ALLOWED)
        fail(query, verdict);
    else if (is_withheld(question->type) || board_settings()->proxy_resolves || text_equal(name, NETWORK_HOST_NAME))
        answer(query, ns_r_noerror, question->type == ns_t_a ? board_alias(name) : 0);
    else if (lookup_count == LOOKUPS_MAX)
        fail(query, VERDICT_TOO_MANY);
    else if (board_bytes_left() > 0) /* or else the guest asks again */
        forward(memory_duplicate(query, sizeof(*query)));
}

static int on_query(Watch *watch, int fd, uint32_t events, void *context)
{
    Query query;
    uint8_t bytes[DNS_QUESTION_MAX];
    struct msghdr message = message_of(&query, &(struct iovec){bytes, sizeof(bytes)});
    ssize_t size = recvmsg(fd, &message, 0);
    if (size > 0 && dns_read_question(bytes, (size_t)size, &query.question))
        take_query(&query);
    return 0;
}

void names_serve(void)
{
    query_watch = loop_watch(inside_dns_socket(), EPOLLIN, on_query, NULL);
}
