/* Commands, and the collecting of their output. */
#include "call.h"

#include <string.h>
#include <sys/param.h>

enum {
    OUTPUT_MAX = 8 << 20 /* kept of each stream; the command runs on past it */
};

typedef struct Exec {
    SessionCall call;
    OutputForm form;
    size_t counted[2]; /* against OUTPUT_MAX */
} Exec;

static size_t size_in_json(unsigned char byte)
{
    if (byte >= ' ')
        return byte == '"' || byte == '\\' ? 2 : 1;
    return byte && strchr("\b\f\n\r\t", byte) ? 2 : 6;
}

/* How many of these bytes are within the limit. Text counts as it will be escaped, which can be six times its size. */
static size_t count_output(Exec *exec, GuestStream stream, const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        exec->counted[stream] += exec->form == OUTPUT_TEXT ? size_in_json(bytes[i]) : 1;
        if (exec->counted[stream] > OUTPUT_MAX)
            return i;
    }
    return size;
}

/* The most that these bytes will take in an answer. One that is not UTF-8 becomes the three of U+FFFD. */
static size_t size_in_answer(const Exec *exec, const unsigned char *bytes, size_t size)
{
    if (exec->form != OUTPUT_TEXT)
        return howmany(size * 4, 3);
    size_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += bytes[i] >= 0x80 ? 3 : size_in_json(bytes[i]);
    return sum;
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
    if (call->is_step)
        charge_set(call->session.charge, &call->transcribed,
                   transcript_output(&call->result.transcript, stream, bytes, size));
    if (is_streamed) {
        byte_queue_append(output, bytes, size);
        const uint8_t *front = byte_queue_front(output);
        size_t ready = exec->form == OUTPUT_TEXT ? whole_characters(output) : output->size;
        byte_queue_drop(output, ready);
        call->handlers.data(call->session.context, stream, front, ready);
    } else if (is_tail) {
        byte_queue_append(output, bytes, size);
        byte_queue_drop(output, output->size - MIN(output->size, SHELL_TAIL_BYTES));
        charge_set(call->session.charge, &call->kept,
                   call->outputs[GUEST_STDOUT].size + call->outputs[GUEST_STDERR].size);
        guest_acknowledge(call->pending, size);
    } else {
        size_t kept = count_output(exec, stream, bytes, size);
        call->result.truncated |= kept < size;
        guest_acknowledge(call->pending, size - kept);
        call_keep(call, stream, bytes, kept, size_in_answer(exec, bytes, kept));
        if (call->withheld == WIRE_WINDOW)
            guest_pause_timeout(call->pending);
    }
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
    bool has_window = form != OUTPUT_TAIL || handlers->data;
    if (guest && call_reserve(call, has_window ? WIRE_WINDOW : 0) &&
        call_begin_step(call, &(SessionStep){.kind = STEP_EXEC}))
        call->pending =
            guest_exec(guest, command, &call->result.exit,
                       &(GuestHandlers){handlers->opened ? on_started : NULL, on_output, NULL, call_end_pending}, call);
    return call;
}
