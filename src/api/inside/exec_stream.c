/* The streamed form of exec. The command goes only as fast as its client reads, and dies if that hangs up. */
#include "exec.h"

#include <string.h>

#include <deskd/memory.h>

#include "../render.h"
#include "flow.h"

static const char *const stream_names[] = {[GUEST_STDOUT] = "stdout", [GUEST_STDERR] = "stderr"};

/* Put off until the command is running, so that a bad user or folder still gets an ordinary refusal. */
static void begin(void *context)
{
    Request *request = context;
    if (!request->response)
        request_send(request, 200, stream_new(request, NDJSON_TYPE, -1, flow_acknowledge));
}

static void push_line(Request *request, json_t *line)
{
    json_auto_t *taken = line;
    AUTO_FREE char *text = memory_checked(json_dumps(taken, JSON_COMPACT));
    begin(request);
    stream_push(request, text, strlen(text));
    stream_push(request, "\n", 1);
}

static void push_output(Request *request, GuestStream stream, size_t size)
{
    if (size > 0)
        push_line(request, json_pack("{ss so}", "stream", stream_names[stream], "data",
                                     exec_take_output(request->job, stream, size)));
}

/* How much of `output` there is before a UTF-8 sequence whose end has yet to come. */
static size_t whole_characters(const WireQueue *output)
{
    const uint8_t *bytes = wire_queue_front(output);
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
    Request *request = context;
    Exec *exec = request->job;
    WireQueue *output = &exec->outputs[stream];
    wire_queue_append(output, bytes, size);
    push_output(request, stream, exec->base64 ? output->size : whole_characters(output));
}

static void end_with(Request *request, json_t *last_line)
{
    const Exec *exec = request->job;
    push_output(request, GUEST_STDOUT, exec->outputs[GUEST_STDOUT].size);
    push_output(request, GUEST_STDERR, exec->outputs[GUEST_STDERR].size);
    push_line(request, last_line);
    stream_end(request, true);
}

static void fail(Request *request, const Refusal *why, const Record *gone)
{
    if (request->response)
        end_with(request, json_pack("{so}", "error", render_refusal(request, why, gone)));
    else
        respond_refusal(request, why, gone);
}

static void on_stop(Request *request, const Refusal *why)
{
    if (request->response)
        fail(request, why, NULL);
}

static void on_done(void *context, const GuestExit *exit, const Error *error)
{
    Request *request = context;
    const Exec *exec = request->job;
    if (error) {
        fail(request, &request->refusal, request_blame_guest(request, error));
        return;
    }
    const Member members[] = {
        {"exit_code", exec_render_code(exec, exit)},
        {"timed_out", json_boolean(exit->timed_out)},
        {"pid", exec->background ? json_integer(exit->pid) : NULL},
    };
    end_with(request, RENDER_OBJECT(members));
}

void exec_stream(Request *request, Guest *guest, const GuestCommand *command)
{
    static const GuestCommandHandlers handlers = {.started = begin, .output = on_output, .done = on_done};
    request->stop = on_stop;
    request->guest_call = guest_exec(guest, command, &handlers, request);
}
