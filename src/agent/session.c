#include "session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "loop.h"

enum {
    CLOSE_WAIT_MS = 5000
};

struct Call {
    TAILQ_ENTRY(Call) link;
    uint32_t id;
    const Verb *verb;
    json_t *request;
    void *state;
    size_t credit;
};

static struct {
    Watch port;
    Watch termination;
    bool port_is_socket;
    const Verb *const *verbs;
    char digest[WIRE_DIGEST_SIZE];
    WireParser parser;
    ByteQueue output;
    uint64_t id;
    TAILQ_HEAD(, Call) calls;
} session;

static void flush(void)
{
    while (session.output.size > 0) {
        ssize_t written = write(session.port.fd, byte_queue_front(&session.output), session.output.size);
        if (written <= 0)
            return;
        byte_queue_drop(&session.output, (size_t)written);
    }
}

static Frame frame_of(const Call *call, FrameType type)
{
    return (Frame){.type = type, .session = session.id, .call = call->id};
}

static void call_free(Call *call)
{
    if (call->verb && call->verb->clear)
        call->verb->clear(call->state);
    TAILQ_REMOVE(&session.calls, call, link);
    json_decref(call->request);
    free(call->state);
    free(call);
}

void call_begin(Call *call, json_t *opening)
{
    json_auto_t *object = opening ? opening : json_object();
    wire_put_json(&session.output, frame_of(call, FRAME_BEGIN), object);
    flush();
}

size_t call_credit(const Call *call)
{
    return call->credit;
}

ssize_t call_relay(Call *call, unsigned stream, int fd, size_t limit)
{
    static char bytes[WIRE_PAYLOAD_MAX];
    ssize_t size = read(fd, bytes, MIN(MIN(limit, call->credit), sizeof(bytes)));
    if (size <= 0)
        return size;
    wire_put(&session.output, (Frame){session.id, call->id, FRAME_DATA, (uint8_t)stream, bytes, (size_t)size});
    call->credit -= (size_t)size;
    flush();
    return size;
}

void call_acknowledge(Call *call, size_t size)
{
    wire_put_credit(&session.output, frame_of(call, FRAME_CREDIT), (uint32_t)size);
    flush();
}

void call_succeed(Call *call, json_t *result)
{
    json_auto_t *object = result ? result : json_object();
    wire_put_json(&session.output, frame_of(call, FRAME_END), object);
    call_free(call);
    flush();
}

void call_fail(Call *call, const Error *error)
{
    AUTO_FREE char *message = text_from_bytes(error->message, strlen(error->message), &(size_t){0});
    call_succeed(call,
                 json_pack("{ss sb si}", "error", message, "refused", error->code == EINVAL, "errno", error->code));
}

static void abandon(Call *call, Abandonment why)
{
    if (call->verb->abandon)
        call->verb->abandon(call->state, why);
    call_free(call);
}

static void abandon_all(void)
{
    while (!TAILQ_EMPTY(&session.calls))
        abandon(TAILQ_FIRST(&session.calls), ABANDONED_BY_SESSION);
}

static void receive_hello(const Frame *frame)
{
    if (frame->session != session.id) {
        abandon_all();
        byte_queue_clear(&session.output);
        session.id = frame->session;
    }

    json_t *features = json_array();
    for (const Verb *const *verb = session.verbs; *verb; verb++)
        json_array_append_new(features, json_string((*verb)->name));
    json_auto_t *welcome =
        json_pack("{si so ss}", "version", WIRE_VERSION, "features", features, "digest", session.digest);
    wire_put_json(&session.output, (Frame){.type = FRAME_WELCOME, .session = session.id}, welcome);
}

static const Verb *find_verb(const char *name)
{
    for (const Verb *const *verb = session.verbs; name && *verb; verb++)
        if (text_equal((*verb)->name, name))
            return *verb;
    return NULL;
}

static void receive_call(const Frame *frame)
{
    Call *call = NEW(Call);
    call->id = frame->call;
    call->credit = WIRE_WINDOW;
    call->request = wire_json(frame);
    call->verb = find_verb(json_string_value(json_object_get(call->request, "verb")));
    TAILQ_INSERT_TAIL(&session.calls, call, link);
    if (!call->verb) {
        call_fail(call, &(Error){EINVAL, "the agent does not know this request"});
        return;
    }
    call->state = memory_zeroed(1, call->verb->state_size);
    call->verb->start(call, call->state, call->request);
}

static void receive_within_call(const Frame *frame)
{
    Call *call;
    TAILQ_FOREACH (call, &session.calls, link)
        if (call->id == frame->call)
            break;
    if (!call)
        return;

    if (frame->type == FRAME_CANCEL) {
        abandon(call, ABANDONED_BY_CANCEL);
    } else if (frame->type == FRAME_DATA && call->verb->data) {
        call->verb->data(call, call->state, frame->payload, frame->size);
    } else if (frame->type == FRAME_EOF && call->verb->eof) {
        call->verb->eof(call, call->state);
    } else if (frame->type == FRAME_CREDIT) {
        call->credit += wire_credit(frame);
        if (call->verb->credit)
            call->verb->credit(call, call->state);
    }
}

static void receive_frame(const Frame *frame)
{
    if (frame->type == FRAME_HELLO)
        receive_hello(frame);
    else if (frame->session != session.id)
        return;
    else if (frame->type == FRAME_PING)
        wire_put(&session.output, (Frame){.type = FRAME_PONG, .session = session.id});
    else if (frame->type == FRAME_CALL)
        receive_call(frame);
    else
        receive_within_call(frame);
}

static void on_port(void *context)
{
    static uint8_t bytes[2 * WIRE_PAYLOAD_MAX];
    ssize_t size = -1;
    while (session.port.active && (size = read(session.port.fd, bytes, sizeof(bytes))) > 0) {
        const uint8_t *cursor = bytes;
        Frame frame;
        while (session.port.active && wire_parse(&session.parser, &cursor, bytes + size, &frame))
            receive_frame(&frame);
        flush();
    }
    /* A port reads as ended until a host connects again, but a socket's end is final. */
    if (session.port.active && session.port_is_socket && (size == 0 || errno == ECONNRESET))
        exit(EXIT_SUCCESS);
    flush();
}

uint64_t session_id(void)
{
    return session.id;
}

static void digest_own_program(void)
{
    struct stat status = {0};
    AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    fstat(fd, &status);
    void *program = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (program == MAP_FAILED)
        return;
    wire_digest(program, (size_t)status.st_size, session.digest);
    munmap(program, (size_t)status.st_size);
}

static void on_termination(void *context)
{
    wire_put(&session.output, (Frame){.type = FRAME_RESET});
    flush();
    exit(EXIT_SUCCESS);
}

static void handle_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    session.termination.run = on_termination;
    watch_start(&session.termination, signalfd(-1, &signals, SFD_CLOEXEC), EPOLLIN);
}

void session_open(int fd, const Verb *const *verbs)
{
    handle_signals();
    digest_own_program();
    struct stat status;
    session.port_is_socket = fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
    session.verbs = verbs;
    session.parser.payload_max = WIRE_REQUEST_MAX;
    TAILQ_INIT(&session.calls);

    /* Edge-triggered, because a port with no host reports a hang-up for as long as that lasts. */
    session.port.run = on_port;
    watch_start(&session.port, fd, EPOLLIN | EPOLLOUT | EPOLLET);
    wire_put(&session.output, (Frame){.type = FRAME_RESET});
    flush();
}

int session_close(void)
{
    abandon_all();
    struct pollfd port = {.fd = session.port.fd, .events = POLLOUT};
    while (session.output.size > 0 && poll(&port, 1, CLOSE_WAIT_MS) == 1 && port.revents == POLLOUT)
        flush();
    byte_queue_clear(&session.output);
    watch_stop(&session.port);
    watch_stop(&session.termination);
    return session.port.fd;
}
