#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include "verb.h"

enum {
    /* In base64 this leaves room for the rest within a request's 1 MiB. */
    MAX_STDIN_KIB = 750,
    BASE64 = sodium_base64_VARIANT_ORIGINAL,
};

static void add_stdin(Command *command)
{
    size_t size;
    AUTO_FREE char *bytes = verb_read_input(command, MAX_STDIN_KIB, "exec can pass", &size);
    size_t text_size = sodium_base64_encoded_len(size, BASE64);
    AUTO_FREE char *text = memory_zeroed(text_size, 1);
    sodium_bin2base64(text, text_size, (const unsigned char *)bytes, size, BASE64);
    json_object_set_new(command->fields, "stdin", json_string(text));
}

static bool write_decoded(const char *text, FILE *stream)
{
    size_t length = strlen(text), size;
    AUTO_FREE unsigned char *bytes = memory_zeroed(length + 1, 1);
    if (sodium_base642bin(bytes, length, text, length, NULL, &size, NULL, BASE64) != 0)
        return false;
    return fwrite(bytes, 1, size, stream) == size && fflush(stream) == 0;
}

static int status_of(Command *command, const json_t *answer)
{
    if (field_is_true(answer, "truncated"))
        notice("the output was too long and is cut short");
    if (field_is_true(answer, "timed_out")) {
        notice("the command timed out and was killed; allow it longer with --timeout");
        return STATUS_EXEC_TIMED_OUT;
    }
    const json_t *code = json_object_get(answer, "exit_code");
    if (!json_is_integer(code) || json_integer_value(code) < 0 || json_integer_value(code) > UINT8_MAX)
        exit_failed(command, "the answer holds no exit status");
    return (int)json_integer_value(code);
}

/* `context` keeps the line that is not output. */
static bool take_line(void *context, const char *text)
{
    json_t **last = context;
    json_auto_t *line = json_loads(text, 0, NULL);
    errno = EBADMSG;
    if (json_object_get(line, "data"))
        return write_decoded(field_text(line, "data"),
                             text_equal(field_text(line, "stream"), "stderr") ? stderr : stdout);
    json_decref(*last);
    *last = json_incref(line);
    return line != NULL;
}

static int run_streamed(Command *command, const char *path)
{
    json_auto_t *last = NULL;
    api_fetch_lines(command, "POST", path, "application/x-ndjson", take_line, &last);
    const json_t *error = json_object_get(last, "error");
    return error ? failure_report(command, error) : status_of(command, last);
}

static int run_whole(Command *command, const char *path)
{
    json_auto_t *answer = api_fetch(command, "POST", path, command->fields);
    /* In the background, only a program that could not be run has a status. */
    bool is_running = json_is_null(json_object_get(answer, "exit_code"));
    if (command->json)
        print_json(answer);
    else if (is_running)
        print_line("%" PRId64, field_integer(answer, "pid"));
    else
        notice("the program could not be run");
    return is_running ? STATUS_DONE : status_of(command, answer);
}

static int run(Command *command)
{
    AUTO_FREE char *path = verb_path(command, command->verb->route);
    bool has_line = json_object_get(command->fields, "command");
    if (has_line == (command->operand_count > 1))
        exit_usage(command, "exec needs either a command after the desktop's id or -c LINE");
    if (command_has(command, "stdin"))
        add_stdin(command);
    if (command_has(command, "stdin") || !command->json)
        json_object_set_new(command->fields, "encoding", json_string("base64"));
    return command->json || json_object_get(command->fields, "background") ? run_whole(command, path)
                                                                           : run_streamed(command, path);
}

const Verb verb_exec = {
    .name = "exec",
    .operands = "DESKTOP [COMMAND [ARG...]]",
    .options_end_after = 2,
    .options = {{"command", VALUE_TEXT, "LINE", .letter = 'c', .help = "Run a shell line"},
                {"user", VALUE_TEXT, "NAME", .letter = 'u',
                 .help = "Run as this user, such as root (the desktop's user)"},
                {"cwd", VALUE_TEXT, "DIR", .help = "Run in this folder"},
                {"env", VALUE_PAIRS, "NAME=VALUE", .letter = 'e', .help = "Set a variable; may be repeated"},
                {"timeout", VALUE_DURATION, "DURATION", .help = "Kill it after this long (1m)"},
                {"background", VALUE_FLAG, .help = "Print its pid and leave it running"},
                {"stdin", VALUE_FLAG, .letter = 'i', .local = true, .help = "Pass standard input to it"}},
    .summary = "Run a command in a desktop",
    .details = "All that follows COMMAND is passed to it unchanged, with no shell.\n"
               "Exits with the command's status, 124 if it timed out, or 125 if deskctl failed.",
    .example = "deskctl exec \"$id\" -c 'ls -l ~ | wc -l'",
    .failure_status = STATUS_EXEC_FAILED,
    .route = {"POST", DESKTOP, "/exec"},
    .operands_to = {.type = VALUE_LIST, .value = "COMMAND", .field = "argv"},
    .run = run,
};
