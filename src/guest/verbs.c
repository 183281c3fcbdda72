/* The agent's verbs: what each sends, and the checks on what comes back. */
#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/timestamp.h>

#include "call.h"

/* The verbs that look after the machine as a whole. */

enum {
    SEED_SIZE = 32,
    MACHINE_ID_SIZE = 16,
};

typedef struct PlainState {
    GuestDone done;
    void *context;
} PlainState;

static void end_plain(void *state, json_t *result, const Error *error)
{
    const PlainState *plain = state;
    plain->done(plain->context, error);
}

static GuestCall *start_plain(Guest *guest, CallSpec spec, GuestDone done, void *context)
{
    PlainState plain = {done, context};
    spec.state = &plain;
    spec.state_size = sizeof(plain);
    spec.end = end_plain;
    return call_start(guest, &spec);
}

GuestCall *guest_await_desktop(Guest *guest, int64_t timeout_ms, GuestDone done, void *context)
{
    CallSpec spec = {.verb = "await-desktop", .request = json_object(), .timeout_ms = timeout_ms, .is_punctual = true};
    return start_plain(guest, spec, done, context);
}

static json_t *random_hex(size_t size)
{
    unsigned char bytes[SEED_SIZE];
    char hex[2 * SEED_SIZE + 1];
    randombytes_buf(bytes, size);
    return json_string(sodium_bin2hex(hex, sizeof(hex), bytes, size));
}

GuestCall *guest_refresh(Guest *guest, const char *hostname, GuestDone done, void *context)
{
    json_t *request = json_pack("{ss so so}", "hostname", hostname, "machine_id", random_hex(MACHINE_ID_SIZE), "seed",
                                random_hex(SEED_SIZE));
    return start_plain(guest, (CallSpec){.verb = "refresh", .request = request}, done, context);
}

GuestCall *guest_set_clock(Guest *guest, GuestDone done, void *context)
{
    return start_plain(guest, (CallSpec){.verb = "set-clock", .request = json_object()}, done, context);
}

GuestCall *guest_upgrade(Guest *guest, const void *program, size_t size, GuestDone done, void *context)
{
    CallSpec spec = {
        .verb = "upgrade",
        .request = json_pack("{sI}", "input_size", (json_int_t)size),
        .ends_session = true,
    };
    GuestCall *call = start_plain(guest, spec, done, context);
    guest_send(call, program, size);
    return call;
}

/* Commands. */

enum {
    EXIT_CODE_MAX = 255
};

typedef struct ExecState {
    GuestCommandHandlers handlers;
    void *context;
} ExecState;

/* NULL if one of them is not UTF-8. */
static json_t *pack_strings(const char *const *strings)
{
    json_auto_t *array = json_array();
    for (; strings && *strings; strings++)
        if (json_array_append_new(array, json_string(*strings)) < 0)
            return NULL;
    return json_incref(array);
}

static json_t *pack_command(const GuestCommand *command, bool announce)
{
    json_auto_t *argv = pack_strings(command->argv);
    json_auto_t *env = pack_strings(command->env);
    return json_pack("{sO sO ss? ss? sI sI sb sb}", "argv", argv, "env", env, "cwd", command->cwd, "user",
                     command->user, "input_size", (json_int_t)command->input_size, "timeout_ms",
                     (json_int_t)command->timeout_ms, "background", command->background, "announce", announce);
}

static void on_exec_begin(void *state, json_t *opening)
{
    const ExecState *exec = state;
    if (exec->handlers.started)
        exec->handlers.started(exec->context);
}

static void on_exec_data(void *state, unsigned stream, const void *bytes, size_t size)
{
    const ExecState *exec = state;
    if (exec->handlers.output)
        exec->handlers.output(exec->context, stream == GUEST_STDOUT ? GUEST_STDOUT : GUEST_STDERR, bytes, size);
}

static void on_exec_end(void *state, json_t *result, const Error *error)
{
    const ExecState *exec = state;
    if (error) {
        exec->handlers.done(exec->context, NULL, error);
        return;
    }

    int code = 0;
    int timed_out = 0;
    int pid = 0;
    if (json_unpack(result, "{si sb si}", "code", &code, "timed_out", &timed_out, "pid", &pid) < 0 || code < 0 ||
        code > EXIT_CODE_MAX || pid <= 0) {
        Error malformed;
        error_set(&malformed, EPROTO, "the desktop's agent sent a malformed exit status");
        exec->handlers.done(exec->context, NULL, &malformed);
        return;
    }
    exec->handlers.done(exec->context, &(GuestExit){.code = code, .timed_out = timed_out, .pid = pid}, NULL);
}

GuestCall *guest_exec(Guest *guest, const GuestCommand *command, const GuestCommandHandlers *handlers, void *context)
{
    static const char *const verbs[] = {
        [GUEST_EXEC] = "exec", [GUEST_CHECK] = "check", [GUEST_PACK] = "pack", [GUEST_UNPACK] = "unpack"};
    ExecState state = {*handlers, context};
    CallSpec spec = {
        .verb = verbs[command->purpose],
        .request = pack_command(command, handlers->started != NULL),
        .timeout_ms = command->background ? 0 : command->timeout_ms,
        .state = &state,
        .state_size = sizeof(state),
        .begin = on_exec_begin,
        .data = on_exec_data,
        .end = on_exec_end,
    };
    GuestCall *call = call_start(guest, &spec);
    guest_send(call, command->input, command->input_size);
    return call;
}

/* The verbs that move bytes: files and ports. Their pace is the client's, so they have no time limit. */

typedef struct FlowState {
    GuestFlowHandlers handlers;
    void *context;
    GuestCall *call;
    int64_t size; /* promised, or -1 */
    int64_t received;
} FlowState;

static void on_flow_begin(void *state, json_t *opening)
{
    FlowState *flow = state;
    json_int_t size = json_integer_value(json_object_get(opening, "size"));
    flow->size = size > 0 ? size : -1;
    flow->handlers.opened(flow->context, &(GuestOpening){json_is_true(json_object_get(opening, "folder")), flow->size});
}

static void on_flow_data(void *state, unsigned stream, const void *bytes, size_t size)
{
    FlowState *flow = state;
    flow->received += (int64_t)size;
    if (!flow->call->has_begun || (flow->size >= 0 && flow->received > flow->size))
        call_reject(flow->call, "data that it had not announced");
    else
        flow->handlers.data(flow->context, bytes, size);
}

static void on_flow_drained(void *state)
{
    const FlowState *flow = state;
    flow->handlers.drained(flow->context);
}

static void on_flow_end(void *state, json_t *result, const Error *error)
{
    static const Error cut_short = {EPROTO, "the desktop's agent ended the transfer early"};
    const FlowState *flow = state;
    if (!error && (!flow->call->has_begun || flow->received < flow->size))
        error = &cut_short;
    flow->handlers.done(flow->context, error);
}

static GuestCall *start_flow(Guest *guest, const char *verb, json_t *request, const GuestFlowHandlers *handlers,
                             void *context)
{
    CallSpec spec = {
        .verb = verb,
        .request = request,
        .timeout_ms = NEVER_MS,
        .names_causes = true,
        .state = &(FlowState){.handlers = *handlers, .context = context},
        .state_size = sizeof(FlowState),
        .begin = on_flow_begin,
        .data = handlers->data ? on_flow_data : NULL,
        .drained = handlers->drained ? on_flow_drained : NULL,
        .end = on_flow_end,
    };
    GuestCall *call = call_start(guest, &spec);
    return ((FlowState *)call->state)->call = call;
}

GuestCall *guest_read_file(Guest *guest, const GuestFile *file, const GuestFlowHandlers *handlers, void *context)
{
    json_t *request = json_pack("{ss ss? ss? si}", "path", file->path, "user", file->user, "after", file->after,
                                "limit", file->limit);
    return start_flow(guest, "read", request, handlers, context);
}

GuestCall *guest_write_file(Guest *guest, const GuestFile *file, const GuestFlowHandlers *handlers, void *context)
{
    json_t *request = json_pack("{ss ss? si}", "path", file->path, "user", file->user, "mode", file->mode);
    return start_flow(guest, "write", request, handlers, context);
}

GuestCall *guest_connect(Guest *guest, int port, const GuestFlowHandlers *handlers, void *context)
{
    return start_flow(guest, "connect", json_pack("{si}", "port", port), handlers, context);
}

/* Mouse and keyboard. */

enum {
    CHARACTER_MS = 100, /* far more than a slow program needs to take one */
    COORDINATE_MAX = INT16_MAX,
    SETTLE_GRACE_MS = 500, /* for the answer of an agent that has reached the limit itself */
};

/* Other callers' input may come first. */
#define QUEUE_MS (5 * MINUTE_MS)

typedef struct InputState {
    GuestInputDone done;
    void *context;
} InputState;

static const char *const step_names[] = {
    [GUEST_MOVE] = "move",   [GUEST_BUTTON] = "button", [GUEST_KEY] = "key",       [GUEST_TYPE] = "type",
    [GUEST_PAUSE] = "pause", [GUEST_SETTLE] = "settle", [GUEST_FINISH] = "finish",
};

static int coordinate(const json_t *result, const char *name)
{
    json_int_t value = json_integer_value(json_object_get(result, name));
    return (int)MAX(0, MIN(value, COORDINATE_MAX));
}

static void on_input_end(void *state, json_t *result, const Error *error)
{
    const InputState *input = state;
    const GuestDisplay display = {coordinate(result, "x"), coordinate(result, "y"), coordinate(result, "width"),
                                  coordinate(result, "height"), json_is_true(json_object_get(result, "settled"))};
    input->done(input->context, &display, error);
}

static GuestCall *start_input(Guest *guest, CallSpec spec, const GuestStep *steps, size_t count, InputState state)
{
    spec.verb = "input";
    spec.state = &state;
    spec.state_size = sizeof(state);
    spec.end = on_input_end;
    json_auto_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const GuestStep *step = &steps[i];
        json_array_append_new(list, step->kind == GUEST_TYPE
                                        ? json_pack("[ss]", step_names[step->kind], step->text)
                                        : json_pack("[sii]", step_names[step->kind], step->value, step->extra));
        if (step->kind == GUEST_TYPE)
            spec.timeout_ms += (int64_t)strlen(step->text) * CHARACTER_MS;
        else if (step->kind == GUEST_PAUSE)
            spec.timeout_ms += step->value;
        else if (step->kind == GUEST_SETTLE || step->kind == GUEST_FINISH)
            spec.timeout_ms += step->extra;
    }
    spec.request = json_array_size(list) == count ? json_pack("{sO}", "steps", list) : NULL;
    return call_start(guest, &spec);
}

GuestCall *guest_input(Guest *guest, const GuestStep *steps, size_t count, GuestInputDone done, void *context)
{
    return start_input(guest, (CallSpec){.timeout_ms = QUEUE_MS}, steps, count, (InputState){done, context});
}

GuestCall *guest_settle(Guest *guest, GuestStep wait, GuestInputDone done, void *context)
{
    return start_input(guest, (CallSpec){.timeout_ms = SETTLE_GRACE_MS, .is_punctual = true}, &wait, 1,
                       (InputState){done, context});
}
