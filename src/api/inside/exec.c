#include "handlers.h"

#include <sodium.h>
#include <string.h>

#include <deskd/memory.h>

#include "call.h"

#define NDJSON_TYPE "application/x-ndjson"
#define DEFAULT_TIMEOUT_MS MINUTE_MS
#define TIMEOUT_MAX_MS (7 * DAY_MS)

enum {
    ARGUMENT_SIZE = 128 << 10, /* the most that Linux passes to a program in one string, with its NUL */
};

typedef struct Exec {
    bool base64;
    bool background;
    const char **argv;
    char **env;
    void *decoded_input;
} Exec;

static void clear_exec(void *job)
{
    Exec *exec = job;
    for (char **entry = exec->env; entry && *entry; entry++)
        free(*entry);
    free(exec->env);
    free(exec->argv);
    free(exec->decoded_input);
}

static const char **read_argv(Fields *body)
{
    const char *line = field_text(body, "command", ARGUMENT_SIZE, NULL);
    json_t *list = field_json(body, "argv");
    if (!line == !list)
        field_refuse(body, "command", "or \"argv\" is required, and not both");
    if (!list) {
        const char *shell[] = {"/bin/bash", "-c", "--", line, NULL};
        return memory_duplicate(shell, sizeof(shell));
    }

    size_t count = json_array_size(list);
    const char **argv = memory_zeroed(count + 1, sizeof(char *));
    bool all_text = count > 0;
    for (size_t i = 0; i < count; i++)
        all_text &= (argv[i] = json_plain_text(json_array_get(list, i))) != NULL;
    if (!all_text)
        field_refuse(body, "argv", "must be a list of one or more strings");
    for (size_t i = 0; argv[i]; i++)
        if (strlen(argv[i]) >= ARGUMENT_SIZE)
            field_refuse(body, "argv", "may have at most %d bytes in an item", ARGUMENT_SIZE - 1);
    return argv;
}

static char **read_env(Fields *body)
{
    json_t *object = field_json(body, "env");
    if (object && !json_is_object(object))
        field_refuse(body, "env", "must be an object of strings");

    char **env = memory_zeroed(json_object_size(object) + 1, sizeof(char *));
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (*name && !strchr(name, '=') && json_plain_text(value))
            env[count++] = text_new("%s=%s", name, json_plain_text(value));
        else
            field_refuse(body, "env", "must give a string for each name without \"=\", and \"%.64s\" does not", name);
    }
    for (size_t i = 0; i < count; i++)
        if (strlen(env[i]) >= ARGUMENT_SIZE)
            field_refuse(body, "env", "may have at most %d bytes in a NAME=VALUE", ARGUMENT_SIZE - 1);
    return env;
}

static void read_input(Fields *body, Exec *exec, GuestCommand *command)
{
    json_t *value = field_json(body, "stdin");
    if (value && !json_is_string(value))
        field_refuse(body, "stdin", "must be a string");
    const char *text = json_string_value(value);
    size_t length = json_string_length(value);
    command->input = text;
    command->input_size = length;
    if (!text || !exec->base64)
        return;

    command->input = exec->decoded_input = memory_zeroed(length, 1);
    if (sodium_base642bin(exec->decoded_input, length, text, length, "\r\n", &command->input_size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) < 0)
        field_refuse(body, "stdin", "must be base64, as \"encoding\" says");
}

static json_t *render_output(const Exec *exec, const void *bytes, size_t size)
{
    return (exec->base64 ? render_base64 : render_bytes_as_text)(size ? bytes : "", size);
}

static json_t *render_exit(const Exec *exec, const SessionResult *result, bool has_output)
{
    const Bytes *out = &result->output[GUEST_STDOUT];
    const Bytes *err = &result->output[GUEST_STDERR];
    const Member members[] = {
        {"exit_code", exec->background && !result->exit.code ? json_null() : json_integer(result->exit.code)},
        {"stdout", has_output ? render_output(exec, out->bytes, out->size) : NULL},
        {"stderr", has_output ? render_output(exec, err->bytes, err->size) : NULL},
        {"timed_out", json_boolean(result->exit.timed_out)},
        {"truncated", has_output ? json_boolean(result->truncated) : NULL},
        {"pid", exec->background ? json_integer(result->exit.pid) : NULL},
    };
    return RENDER_OBJECT(members);
}

static void on_done(void *context, const SessionResult *result)
{
    Request *request = context;
    if (respond_if_failed(request, result))
        return;
    if (request->is_abandoned)
        respond_error(request, REFUSAL_UNAVAILABLE, "the client hung up, so the output was dropped.");
    else
        respond_json(request, 200, render_exit(request->job, result, true));
}

/* The streamed form. The command goes only as fast as its client reads, and dies if that hangs up. */

/* Put off until the command is running, so that a bad user or folder still gets an ordinary refusal. */
static void begin_stream(void *context, int64_t size)
{
    Request *request = context;
    if (!request->response)
        request_send(request, 200, stream_new(request, NDJSON_TYPE, -1, call_acknowledge_all));
}

static void push_line(Request *request, json_t *line)
{
    json_auto_t *taken = line;
    AUTO_FREE char *text = memory_checked(json_dumps(taken, JSON_COMPACT));
    begin_stream(request, -1);
    stream_push(request, text, strlen(text));
    stream_push(request, "\n", 1);
}

static void push_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
    Request *request = context;
    if (size > 0)
        push_line(request, json_pack("{ss so}", "stream", stream == GUEST_STDOUT ? "stdout" : "stderr", "data",
                                     render_output(request->job, bytes, size)));
}

static void end_stream(Request *request, json_t *last_line)
{
    push_line(request, last_line);
    stream_end(request, true);
}

static void on_stream_stop(Request *request, const Refusal *why)
{
    if (request->response)
        end_stream(request, json_pack("{so}", "error", render_refusal(request, why, NULL)));
}

static void on_stream_done(void *context, const SessionResult *result)
{
    Request *request = context;
    if (!request->response && respond_if_failed(request, result))
        return;
    for (GuestStream stream = GUEST_STDOUT; stream <= GUEST_STDERR; stream++)
        push_output(request, stream, result->output[stream].bytes, result->output[stream].size);
    if (result->refusal.code)
        end_stream(request,
                   json_pack("{so}", "error",
                             render_refusal(request, &request->refusal, request_take_failure(request, result))));
    else
        end_stream(request, render_exit(request->job, result, false));
}

void exec_command(Request *request)
{
    static const SessionHandlers whole = {.done = on_done};
    static const SessionHandlers streamed = {.opened = begin_stream, .data = push_output, .done = on_stream_done};
    Fields *body = &request->body;
    Exec *exec = request_new_job(request, sizeof(Exec), clear_exec);
    exec->base64 = field_word(body, "encoding", (const char *const[]){"utf-8", "base64", NULL}, 0);
    exec->background = field_boolean(body, "background", false);
    exec->argv = read_argv(body);
    exec->env = read_env(body);
    GuestCommand command = {
        .argv = exec->argv,
        .env = (const char *const *)exec->env,
        .cwd = field_text(body, "cwd", PATH_MAX, NULL),
        .user = field_text(body, "user", NAME_SIZE, NULL),
        .timeout_ms = field_duration_ms(body, "timeout", TIMEOUT_MAX_MS, DEFAULT_TIMEOUT_MS),
        .background = exec->background,
    };
    read_input(body, exec, &command);

    Session session;
    if (!request_session(request, &session))
        return;
    const char *accept = request_header(request, MHD_HTTP_HEADER_ACCEPT);
    bool streams = accept && strcasestr(accept, NDJSON_TYPE);
    request->stop = streams ? on_stream_stop : NULL;
    request->call =
        session_exec(&session, &command, exec->base64 ? OUTPUT_BINARY : OUTPUT_TEXT, streams ? &streamed : &whole);
}
