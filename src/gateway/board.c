#include "board.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <deskd/descriptors.h>
#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "loop.h"

/* 240.0.0.0/5 is in no network's use, and unlike the private ranges it makes no browser ask for permission. */
#define ALIAS_BASE UINT32_C(0xf0000000)
#define ALIAS_MASK UINT32_C(0x07ffffff)

enum {
    REPORT_MS = 1000,
    REPEAT_MS = 5000,
    REPEAT_LINES = 16,
};

static Board *board;
static int board_descriptor;
static uint32_t own_term;
static void (*report_change)(void);
static int deskd_fd = -1;
static Watch *deskd_watch;
static Watch *report_timer;

static struct Terms {
    uint32_t generation;
    Network network;
    NetworkSettings settings;
} terms;

/* The gate */

static void ring(void)
{
    send(deskd_fd, RING_LOOK, 1, MSG_NOSIGNAL);
}

static void hang_up(void)
{
    loop_forget(&deskd_watch);
    cleanup_close(&deskd_fd);
    deskd_fd = -1;
}

static int on_ring(Watch *watch, int fd, uint32_t events, void *context)
{
    char byte = 0;
    ssize_t size = recv(fd, &byte, 1, 0);
    if (byte == *RING_QUIT || board->term != own_term)
        _exit(EXIT_SUCCESS);
    /* An error only says that deskd left something unread, and its last ring may be yet to come. */
    if (size == 0)
        hang_up();
    report_change();
    return 0;
}

static int on_knock(Watch *watch, int gate_fd, uint32_t events, void *context)
{
    if (board->term != own_term)
        _exit(EXIT_SUCCESS);
    int fd = accept4(gate_fd, NULL, NULL, SOCK_NONBLOCK);
    if (fd < 0)
        return 0;
    hang_up();
    deskd_fd = fd;
    deskd_watch = loop_watch(fd, EPOLLIN, on_ring, NULL);
    const Error *lack = context;
    descriptors_send(fd, &(Greeting){GATEWAY_VERSION, *lack}, sizeof(Greeting), &board_descriptor, 1);
    if (board->bytes != board->bytes_taken)
        ring();
    report_change();
    return 0;
}

int board_open(int board_fd, int gate_fd, uint32_t term, const Error *lack, void (*on_change)(void), Error *error)
{
    board = mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, board_fd, 0);
    if (board == MAP_FAILED)
        return error_from_errno(error, "cannot map the board");
    board_descriptor = board_fd;
    own_term = term;
    report_change = on_change;
    loop_watch(gate_fd, EPOLLIN, on_knock, (void *)lack);
    return 0;
}

void board_report_failure(int gate_fd, const Error *error)
{
    AUTO_CLOSE int fd = accept(gate_fd, NULL, NULL);
    send(fd, &(Greeting){GATEWAY_VERSION, *error}, sizeof(Greeting), MSG_NOSIGNAL);
}

/* Rules */

bool board_is_released(void)
{
    return board->released;
}

/* While deskd is writing, the old ones hold. It rings when it has done. */
static void read_terms(void)
{
    uint32_t generation = board->generation;
    if (generation == terms.generation || generation % 2)
        return;
    struct Terms newer = {generation, board->network, board->settings};
    atomic_thread_fence(memory_order_acquire);
    if (board->generation == generation)
        terms = newer;
}

const Network *board_network(void)
{
    read_terms();
    return &terms.network;
}

const NetworkSettings *board_settings(void)
{
    read_terms();
    return &terms.settings;
}

uint32_t board_generation(void)
{
    read_terms();
    return terms.generation;
}

Verdict board_judge(Target target)
{
    Verdict verdict = network_judge_target(board_network(), target);
    return verdict == VERDICT_ALLOWED && board->bytes_limit == 0 ? VERDICT_OUT_OF_BYTES : verdict;
}

/* The list */

static ConnectionRecord *record_of(uint64_t line)
{
    static ConnectionRecord dropped;
    return line == BOARD_NO_LINE || line < ring_start(board->record_count, BOARD_RECORDS)
               ? &dropped
               : &board->records[line % BOARD_RECORDS];
}

uint64_t board_list(Target target, Verdict verdict)
{
    ConnectionRecord *record = record_of(board->record_count);
    *record = (ConnectionRecord){.at_ms = clock_ms(CLOCK_REALTIME), .port = target.port, .verdict = verdict};
    TEXT_COPY(record->host, target.host);
    return board->record_count++;
}

void board_list_once(Target target, Verdict verdict)
{
    int64_t since_ms = clock_ms(CLOCK_REALTIME) - REPEAT_MS;
    for (uint64_t line = ring_start(board->record_count, REPEAT_LINES); line < board->record_count; line++) {
        const ConnectionRecord *record = record_of(line);
        if (record->at_ms > since_ms && record->verdict == verdict && record->port == target.port &&
            text_equal(record->host, target.host))
            return;
    }
    board_list(target, verdict);
}

void board_set_verdict(uint64_t line, Verdict verdict)
{
    record_of(line)->verdict = verdict;
}

/* Bytes */

int64_t board_bytes_left(void)
{
    int64_t left = board->bytes_limit - board->bytes;
    return left > 0 ? left : 0;
}

static int on_report_time(Watch *timer, uint64_t now_us, void *context)
{
    loop_forget(&report_timer);
    ring();
    return 0;
}

void board_count(uint64_t line, int64_t bytes_out, int64_t bytes_in)
{
    record_of(line)->bytes_out += bytes_out;
    record_of(line)->bytes_in += bytes_in;
    board->bytes += bytes_out + bytes_in;
    if (board_bytes_left() == 0)
        ring();
    else if (!report_timer)
        loop_set_timer(&report_timer, REPORT_MS, on_report_time, NULL);
}

/* Aliases */

/* Among the newest `depth`. */
static const char *find_name(uint32_t address, uint64_t depth)
{
    for (uint64_t i = board->alias_count, oldest = ring_start(i, depth); i > oldest; i--)
        if (board->aliases[(i - 1) % BOARD_ALIASES].address == address)
            return board->aliases[(i - 1) % BOARD_ALIASES].name;
    return NULL;
}

const char *board_name_of(uint32_t address)
{
    return address == ROUTER_ADDRESS ? NETWORK_HOST_NAME : find_name(address, BOARD_ALIASES);
}

bool board_is_alias(uint32_t address)
{
    return address == ROUTER_ADDRESS || (address & ~ALIAS_MASK) == ALIAS_BASE;
}

uint32_t board_alias(const char *name)
{
    if (text_equal(name, NETWORK_HOST_NAME))
        return ROUTER_ADDRESS;
    uint32_t hash = (uint32_t)XXH3_64bits(name, strlen(name));
    uint32_t address;
    const char *owner;
    do {
        address = ALIAS_BASE | (hash++ & ALIAS_MASK);
        owner = board_name_of(address);
    } while (owner && !text_equal(owner, name));

    /* A name that is still in use is entered again before the ring comes round to it. */
    if (!find_name(address, BOARD_ALIASES / 2)) {
        Alias *alias = &board->aliases[board->alias_count % BOARD_ALIASES];
        alias->address = address;
        TEXT_COPY(alias->name, name);
        board->alias_count++;
    }
    return address;
}

/* Traces */

/* The ring has more entries than there can be connections, so it passes over those that are open. */
Trace *board_begin_trace(Ends ends)
{
    while (board->trace_count >= BOARD_TRACES && !board->traces[board->trace_count % BOARD_TRACES].ended_at_ms)
        board->trace_count++;
    Trace *trace = &board->traces[board->trace_count % BOARD_TRACES];
    *trace = (Trace){.ends = ends};
    board->trace_count++;
    return trace;
}

void board_end_trace(Trace *trace)
{
    trace->ended_at_ms = clock_ms(CLOCK_BOOTTIME);
}

size_t board_take_traces(Ends ends[BOARD_TRACES])
{
    size_t count = 0;
    for (size_t i = 0; i < BOARD_TRACES && i < board->trace_count; i++) {
        if (board->traces[i].ended_at_ms)
            continue;
        ends[count++] = board->traces[i].ends;
        board_end_trace(&board->traces[i]);
    }
    return count;
}
