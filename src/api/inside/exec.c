#include "handlers.h"

#include <sodium.h>
#include <string.h>

#include <deskd/memory.h>

#include "exec.h"

#define DEFAULT_TIMEOUT_MS MINUTE_MS
#define TIMEOUT_MAX_MS (7 * DAY_MS)

enum {
    OUTPUT_MAX = 8 << 20,      /* kept of each stream; the command runs on past it */
    ARGUMENT_SIZE = 128 << 10, /* the most that Linux passes to a program in one string, with its NUL */
};

static void clear_exec(void *job)
{
    Exec *exec = job;
    for (char **entry = exec->env; entry && *entry; entry++)
        free(*entry);
    free(exec->env);
    free(exec->argv);
    free(exec->decoded_input);
    wire_queue_clear(&exec->outputs[GUEST_STDOUT]);
    wire_queue_clear(&exec->outputs[GUEST_STDERR]);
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
        exec->charged[stream] += exec->base64 ? 1 : size_in_json(bytes[i]);
        if (exec->charged[stream] > OUTPUT_MAX)
            return i;
    }
    return size;
}

static void on_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
    Request *request = context;
    Exec *exec = request->job;
    size_t kept = charge(exec, stream, bytes, size);
    wire_queue_append(&exec->outputs[stream], bytes, kept);
    exec->truncated |= kept < size;
    guest_acknowledge(request->guest_call, size);
}

json_t *exec_take_output(Exec *exec, GuestStream stream, size_t size)
{
    WireQueue *output = &exec->outputs[stream];
    const void *bytes = size ? (const void *)wire_queue_front(output) : "";
    json_t *text = (exec->base64 ? render_base64 : render_bytes_as_text)(bytes, size);
    wire_queue_drop(output, size);
    return text;
}

json_t *exec_render_code(const Exec *exec, const GuestExit *exit)
{
    return exec->background && !exit->code ? json_null() : json_integer(exit->code);
}

static void on_done(void *context, const GuestExit *exit, const Error *error)
{
    Request *request = context;
    Exec *exec = request->job;
    if (error) {
        respond_guest_error(request, error);
        return;
    }
    if (request->is_abandoned) {
        respond_error(request, REFUSAL_UNAVAILABLE, "the client hung up, so the output was dropped.");
        return;
    }
    const Member members[] = {
        {"exit_code", exec_render_code(exec, exit)},
        {"stdout", exec_take_output(exec, GUEST_STDOUT, exec->outputs[GUEST_STDOUT].size)},
        {"stderr", exec_take_output(exec, GUEST_STDERR, exec->outputs[GUEST_STDERR].size)},
        {"timed_out", json_boolean(exit->timed_out)},
        {"truncated", json_boolean(exec->truncated)},
        {"pid", exec->background ? json_integer(exit->pid) : NULL},
    };
    respond_json(request, 200, RENDER_OBJECT(members));
}

void exec_command(Request *request)
{
    static const GuestCommandHandlers handlers = {.output = on_output, .done = on_done};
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

    Guest *guest = request_is_valid(request) ? request_guest(request) : NULL;
    if (guest)
        supervisor_count_step(request->target);
    const char *accept = request_header(request, MHD_HTTP_HEADER_ACCEPT);
    if (guest && accept && strcasestr(accept, NDJSON_TYPE))
        exec_stream(request, guest, &command);
    else if (guest)
        request->guest_call = guest_exec(guest, &command, &handlers, request);
}
