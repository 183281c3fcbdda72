#include <sodium.h>
#include <string.h>

#include <deskd/wire.h>

#include "inside.h"

#define NDJSON_TYPE "application/x-ndjson"

enum {
    ARGUMENT_SIZE = 128 << 10, /* the most that Linux passes to a program in one string, with its NUL */
    BACKLOG_BYTES = 64 << 10,
};

typedef struct Exec {
    GuestCommand command;
    const char *line; /* for bash */
    bool base64;

    /* Of a stream. */
    ByteQueue pieces; /* each a Piece and then its bytes */
    const char *last_line;
} Exec;

static void read_argv(Request *request, Fields *body, void *values)
{
    Exec *exec = values;
    json_t *list = field_json(body, "argv");
    if (!exec->line == !list)
        field_refuse(body, "command", "or \"argv\" is required, and not both");
    else if (!list)
        list = request_own_json(request, json_pack("[ssss]", "/bin/bash", "-c", "--", exec->line));

    size_t count = json_array_size(list);
    const char **argv = request_allocate(request, (count + 1) * sizeof(char *));
    bool all_text = count > 0;
    for (size_t i = 0; i < count; i++)
        all_text &= (argv[i] = json_plain_text(json_array_get(list, i))) != NULL;
    if (!all_text)
        field_refuse(body, "argv", "must be a list of one or more strings");
    for (size_t i = 0; argv[i]; i++)
        if (strlen(argv[i]) >= ARGUMENT_SIZE)
            field_refuse(body, "argv", "may have at most %d bytes in an item", ARGUMENT_SIZE - 1);
    exec->command.argv = argv;
}

static void read_env(Request *request, Fields *body, void *values)
{
    json_t *object = field_json(body, "env");
    if (object && !json_is_object(object))
        field_refuse(body, "env", "must be an object of strings");

    const char **env = request_allocate(request, (json_object_size(object) + 1) * sizeof(char *));
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (*name && !strchr(name, '=') && json_plain_text(value))
            env[count++] = request_own(request, text_new("%s=%s", name, json_plain_text(value)), free);
        else
            field_refuse(body, "env", "must give a string for each name without \"=\", and \"%.64s\" does not", name);
    }
    for (size_t i = 0; i < count; i++)
        if (strlen(env[i]) >= ARGUMENT_SIZE)
            field_refuse(body, "env", "may have at most %d bytes in a NAME=VALUE", ARGUMENT_SIZE - 1);
    ((Exec *)values)->command.env = env;
}

static void read_input(Request *request, Fields *body, void *values)
{
    GuestCommand *command = &((Exec *)values)->command;
    json_t *value = field_json(body, "stdin");
    if (value && !json_is_string(value))
        field_refuse(body, "stdin", "must be a string");
    const char *text = command->input = json_string_value(value);
    size_t length = command->input_size = json_string_length(value);
    if (!text || !((Exec *)values)->base64)
        return;

    void *decoded = request_allocate(request, length);
    command->input = decoded;
    if (sodium_base642bin(decoded, length, text, length, "\r\n", &command->input_size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) < 0)
        field_refuse(body, "stdin", "must be base64, as \"encoding\" says");
}

static const Field exec_form[] = {
    {"encoding", "Of stdin and the output", WORD(WORDS("utf-8", "base64")), AT(Exec, base64), DEFAULT(0)},
    {"background", "Answer once it has started; its output is dropped", BOOLEAN, AT(Exec, command.background),
     DEFAULT(false)},
    {"command", "A line for bash", TEXT(ARGUMENT_SIZE), AT(Exec, line)},
    {"argv", "A program and its arguments, in place of `command`", STEP(read_argv),
     .schema = "{'type': 'array', 'items': {'type': 'string', 'maxLength': 131071}, 'minItems': 1}"},
    {"env", "Additions", STEP(read_env),
     .schema =
         "{'type': 'object', 'additionalProperties': {'type': 'string'}, 'propertyNames': {'pattern': '^[^=]+$'}}"},
    {"cwd", "The user's home by default", TEXT(PATH_MAX), AT(Exec, command.cwd)},
    {"user", "The desktop's user by default; `root` is allowed", TEXT(NAME_SIZE), AT(Exec, command.user)},
    {"timeout", "Then its whole process group is killed", SECONDS(7 * DAY_MS), AT(Exec, command.timeout_ms),
     DEFAULT(MINUTE_MS)},
    {"stdin", STEP(read_input), .schema = "{'type': 'string'}"},
    {END, .title = "ExecRequest"},
};

/* A command's result, or a piece of one of its streams. */
typedef struct ShownExec {
    const Exec *exec;
    const SessionResult *result;
    GuestStream stream;
    Bytes output;
} ShownExec;

#define OUTPUT(output) \
    AS_JSON((it->exec->base64 ? render_base64 : render_bytes_as_text)((output).bytes, (output).size), \
            schema_of("string"))

static json_t *show_exit(const ShownExec *it, bool is_streamed)
{
    const Member members[] = {
        {"exit_code", INTEGER_IF(!it->exec->command.background || it->result->exit.code, it->result->exit.code),
         "128 + N after signal N. Null in the background"},
        {"stdout", OUTPUT(it->result->output[GUEST_STDOUT]), .is_absent = is_streamed},
        {"stderr", OUTPUT(it->result->output[GUEST_STDERR]), .is_absent = is_streamed},
        {"timed_out", AS_BOOLEAN(it->result->exit.timed_out)},
        {"truncated", AS_BOOLEAN(it->result->truncated), "An output passed 8 MiB", .is_absent = is_streamed},
        {"pid", AS_INTEGER(it->result->exit.pid), "In the background", ONLY_IF(it->exec->command.background)},
    };
    return OBJECT(is_streamed ? NULL : "ExecResult", NULL, members);
}

static json_t *show_result(const void *subject)
{
    return show_exit(subject, false);
}

static void on_done(void *context, const SessionResult *result)
{
    Request *request = context;
    if (respond_if_failed(request, result))
        return;
    if (request->is_abandoned)
        respond_error(request, REFUSAL_UNAVAILABLE, "the client hung up, so the output was dropped.");
    else
        respond(request, &(ShownExec){request->job, .result = result});
}

/* The streamed form. The command goes only as fast as its client reads, and dies if that hangs up. */

static json_t *show_output(const ShownExec *it)
{
    const char *const *names = WORDS([GUEST_STDOUT] = "stdout", [GUEST_STDERR] = "stderr");
    const Member members[] = {{"stream", AS_WORD(names[it->stream], names)}, {"data", OUTPUT(it->output)}};
    return OBJECT(NULL, NULL, members);
}

static json_t *show_failure(const Problem *it)
{
    const Member members[] = {{"error", AS(show_problem, it)}};
    return OBJECT(NULL, NULL, members);
}

static json_t *describe_line(const void *unused)
{
    json_t *line = json_pack("{s[ooo]}", "anyOf", show_output(NULL), show_exit(NULL, true), show_failure(NULL));
    return schema_titled(schema_about(line, "One line of a streamed command: output, then the exit or an error"),
                         "ExecLine");
}

/* Output waits as it came, and becomes lines only as the client takes them: a line can be thirty times its output. */
typedef struct Piece {
    uint16_t size;
    uint8_t stream;
} __attribute__((packed)) Piece;

_Static_assert(WIRE_PAYLOAD_MAX + 3 <= UINT16_MAX, "a piece is one frame, and the start of a character before it");

static void push_text(Request *request, const char *line)
{
    http_push(request->http, line, strlen(line));
    http_push(request->http, "\n", 1);
}

static void push_lines(Request *request)
{
    Exec *exec = request->job;
    ByteQueue *pieces = &exec->pieces;
    while (pieces->size > 0 && http_backlog(request->http) < BACKLOG_BYTES) {
        const Piece *piece = (const Piece *)byte_queue_front(pieces);
        AUTO_FREE char *line =
            render_dump(show_output(&(ShownExec){exec, NULL, piece->stream, {(void *)(piece + 1), piece->size}}));
        push_text(request, line);
        byte_queue_drop(pieces, sizeof(Piece) + piece->size);
    }
    charge_set(&request->charge, &request->answer_bytes, pieces->size + http_backlog(request->http));
    if (pieces->size == 0 && exec->last_line) {
        push_text(request, exec->last_line);
        respond_end(request, true);
    }
}

static void on_drained(void *context)
{
    Request *request = context;
    if (((Exec *)request->job)->pieces.size == 0)
        inside_acknowledge(request);
    push_lines(request);
}

static void clear_pieces(void *pieces)
{
    byte_queue_clear(pieces);
}

/* Put off until the command is running, so that a bad user or folder still gets an ordinary refusal. */
static void begin_stream(void *context, int64_t size)
{
    Request *request = context;
    if (http_phase(request->http) != HTTP_WORKING)
        return;
    request_own(request, &((Exec *)request->job)->pieces, clear_pieces);
    http_stream(request->http, NDJSON_TYPE, -1, on_drained);
}

static void push_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
    Request *request = context;
    ByteQueue *pieces = &((Exec *)request->job)->pieces;
    if (size == 0)
        return;
    begin_stream(request, -1);
    byte_queue_append(pieces, &(Piece){(uint16_t)size, (uint8_t)stream}, sizeof(Piece));
    byte_queue_append(pieces, bytes, size);
    push_lines(request);
}

static void end_stream(Request *request, json_t *line)
{
    ((Exec *)request->job)->last_line = request_own(request, render_dump(line), free);
    begin_stream(request, -1);
    push_lines(request);
}

static void cut_stream(Request *request, const Refusal *why)
{
    inside_cancel(request, why);
    if (http_phase(request->http) != HTTP_STREAMING)
        return;
    byte_queue_clear(&((Exec *)request->job)->pieces);
    end_stream(request, show_failure(&(Problem){.refusal = why}));
}

static void on_stream_done(void *context, const SessionResult *result)
{
    Request *request = context;
    request->call = NULL;
    if (http_phase(request->http) == HTTP_WORKING && respond_if_failed(request, result))
        return;
    for (GuestStream stream = GUEST_STDOUT; stream <= GUEST_STDERR; stream++)
        push_output(request, stream, result->output[stream].bytes, result->output[stream].size);
    Problem problem = inside_problem(request, result);
    end_stream(request, result->refusal.code ? show_failure(&problem)
                                             : show_exit(&(ShownExec){request->job, .result = result}, true));
    request_release_target(request);
}

static void run_command(Request *request)
{
    static const SessionHandlers whole = {.done = on_done};
    static const SessionHandlers streamed = {.opened = begin_stream, .data = push_output, .done = on_stream_done};
    const Exec *exec = request->job;
    Session session;
    if (!inside_open(request, &session))
        return;
    const char *accept = http_header(request->http, "Accept");
    bool streams = accept && strcasestr(accept, NDJSON_TYPE);
    request->cancel = cut_stream;
    request->outlives_client = !streams;
    request->call = session_exec(&session, &exec->command, exec->base64 ? OUTPUT_BINARY : OUTPUT_TEXT,
                                 streams ? &streamed : &whole);
}

const Route exec_routes[] = {
    {"POST", "/v1/desktops/{id}/exec", "exec", "Run a command. `Accept: " NDJSON_TYPE "` streams its output",
     run_command, MEMBER, find_desktop, JOB(Exec), .body = exec_form, .answer = show_result, .media = NDJSON_TYPE,
     .media_view = describe_line},
    {0},
};
