/* Commands, and the collecting of their output. */
#include "call.h"

#include <string.h>

enum {
    OUTPUT_MAX = 8 << 20 /* kept of each stream; the command runs on past it */
};

typedef struct Exec {
    SessionCall call;
    OutputForm form;
    size_t charged[2]; /* against OUTPUT_MAX */
} Exec;

static size_t size_in_json(unsigned char byte)
{
    if (byte >= ' ')
        return byte == '"' || byte == '\\' ? 2 : 1;
    return byte && strchr("\b\f\n\r\t", byte) ? 2 : 6;
}

/* How many of these bytes are within the limit. Text counts as it will be escaped, which can be six times its size. */
static size_t charge(Exec *exec, GuestStream stream, const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        exec->charged[stream] += exec->form == OUTPUT_TEXT ? size_in_json(bytes[i]) : 1;
        if (exec->charged[stream] > OUTPUT_MAX)
            return i;
    }
    return size;
}

/* How much of `output` there is before a UTF-8 sequence whose end has yet to come. */
static size_t whole_characters(const ByteQueue *output)
{
    const uint8_t *bytes = byte_queue_front(output);
    for (size_t tail = 1; tail <= 3 && tail <= output->size; tail++) {
        uint8_t byte = bytes[output->size - tail];
        size_t length = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
        if ((byte & 0xc0) != 0x80)
            return length > tail ? output->size - tail : output->size;
    }
    return output->size;
}

static void on_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
    Exec *exec = context;
    SessionCall *call = &exec->call;
    ByteQueue *output = &call->outputs[stream];
    bool is_tail = exec->form == OUTPUT_TAIL;
    bool is_streamed = call->handlers.data && !(is_tail && stream == GUEST_STDERR);
    size_t kept = is_streamed || is_tail ? size : charge(exec, stream, bytes, size);
    byte_queue_append(output, bytes, kept);
    call->result.truncated |= kept < size;
    if (is_streamed) {
        const uint8_t *front = byte_queue_front(output);
        size_t ready = exec->form == OUTPUT_TEXT ? whole_characters(output) : output->size;
        byte_queue_drop(output, ready);
        call_deliver(call, stream, front, ready);
        return;
    }
    if (is_tail && output->size > SHELL_TAIL_BYTES)
        byte_queue_drop(output, output->size - SHELL_TAIL_BYTES);
    guest_acknowledge(call->pending, size);
}

static void on_started(void *context, const GuestOpening *opening)
{
    const SessionCall *call = context;
    call->handlers.opened(call->session.context, -1);
}

SessionCall *session_exec(const Session *session, const GuestCommand *command, OutputForm form,
                          const SessionHandlers *handlers)
{
    Exec *exec = call_new(session, sizeof(Exec), handlers);
    SessionCall *call = &exec->call;
    exec->form = form;
    call->user = command->user ? text_new("%s", command->user) : NULL;
    call->place_field = command->cwd ? "cwd" : NULL;
    Guest *guest = call_guest(call);
    if (guest && call_begin_step(call, &(SessionStep){0}))
        call->pending =
            guest_exec(guest, command, &call->result.exit,
                       &(GuestHandlers){handlers->opened ? on_started : NULL, on_output, NULL, call_end_pending}, call);
    return call;
}
