#include <errno.h>

#include "call.h"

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

static void on_begin(void *state, json_t *opening)
{
    const ExecState *exec = state;
    if (exec->handlers.started)
        exec->handlers.started(exec->context);
}

static void on_data(void *state, unsigned stream, const void *bytes, size_t size)
{
    const ExecState *exec = state;
    if (exec->handlers.output)
        exec->handlers.output(exec->context, stream == GUEST_STDOUT ? GUEST_STDOUT : GUEST_STDERR, bytes, size);
}

static void on_end(void *state, json_t *result, const Error *error)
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
        .begin = on_begin,
        .data = on_data,
        .end = on_end,
    };
    GuestCall *call = call_start(guest, &spec);
    guest_send(call, command->input, command->input_size);
    return call;
}
