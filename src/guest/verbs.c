/* The agent's verbs: what each sends, and the checks on what comes back. */
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "call.h"

enum {
    SEED_SIZE = 32,
    MACHINE_ID_SIZE = 16,
    EXIT_CODE_MAX = 255,
    CHARACTER_MS = 100, /* far more than a slow program needs to take one */
    COORDINATE_MAX = INT16_MAX,
    SETTLE_GRACE_MS = 500, /* for the answer of an agent that has reached the limit itself */
};

/* Other callers' input may come first. */
#define QUEUE_MS (5 * MINUTE_MS)

static GuestCall *start_plain(Guest *guest, CallSpec spec, GuestDone done, void *context)
{
    spec.handlers.done = done;
    return call_start(guest, &spec, context);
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
    GuestCall *call = start_plain(guest, (CallSpec){.verb = "set-clock", .request = json_object()}, done, context);
    TAILQ_REMOVE(&guest->calls, call, link);
    TAILQ_INSERT_HEAD(&guest->calls, call, link);
    return call;
}

static const char *describe_damage(const char *damage)
{
    if (text_equal(damage, WIRE_DAMAGE_MEMORY))
        return "the guest ran out of memory";
    if (text_equal(damage, WIRE_DAMAGE_PROCESSES))
        return "the guest cannot start a process";
    return "the display died";
}

static const char *read_damage(json_t *answer, void *result)
{
    const char *damage = json_string_value(json_object_get(answer, "damage"));
    *(const char **)result = damage ? describe_damage(damage) : "";
    return NULL;
}

GuestCall *guest_inspect(Guest *guest, const char **damage, GuestDone done, void *context)
{
    CallSpec spec = {"inspect", json_object(), .timeout_ms = MINUTE_MS, .read_result = read_damage, .result = damage};
    return start_plain(guest, spec, done, context);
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

static const char *read_exit(json_t *answer, void *result)
{
    int code = 0;
    int timed_out = 0;
    int pid = 0;
    if (json_unpack(answer, "{si sb si}", "code", &code, "timed_out", &timed_out, "pid", &pid) < 0 || code < 0 ||
        code > EXIT_CODE_MAX || pid <= 0)
        return "a malformed exit status";
    if (result)
        *(GuestExit *)result = (GuestExit){.code = code, .timed_out = timed_out, .pid = pid};
    return NULL;
}

GuestCall *guest_exec(Guest *guest, const GuestCommand *command, GuestExit *exit, const GuestHandlers *handlers,
                      void *context)
{
    static const char *const verbs[] = {
        [GUEST_EXEC] = "exec", [GUEST_CHECK] = "check", [GUEST_PACK] = "pack", [GUEST_UNPACK] = "unpack"};
    CallSpec spec = {
        .verb = verbs[command->purpose],
        .request = pack_command(command, handlers->opened != NULL),
        .timeout_ms = command->background ? 0 : command->timeout_ms,
        .handlers = *handlers,
        .read_result = read_exit,
        .result = exit,
    };
    GuestCall *call = call_start(guest, &spec, context);
    guest_send(call, command->input, command->input_size);
    return call;
}

/* Its pace is the client's, so it has no time limit. */
static GuestCall *start_transfer(Guest *guest, const char *verb, json_t *request, const GuestHandlers *handlers,
                                 void *context)
{
    CallSpec spec = {verb, request, .timeout_ms = NEVER_MS, .is_transfer = true, .handlers = *handlers};
    return call_start(guest, &spec, context);
}

GuestCall *guest_read_file(Guest *guest, const GuestFile *file, const GuestHandlers *handlers, void *context)
{
    json_t *request = json_pack("{ss ss? ss? si}", "path", file->path, "user", file->user, "after", file->after,
                                "limit", file->limit);
    return start_transfer(guest, "read", request, handlers, context);
}

GuestCall *guest_write_file(Guest *guest, const GuestFile *file, const GuestHandlers *handlers, void *context)
{
    json_t *request = json_pack("{ss ss? si}", "path", file->path, "user", file->user, "mode", file->mode);
    return start_transfer(guest, "write", request, handlers, context);
}

static json_t *pack_folder(const GuestFile *folder)
{
    return json_pack("{ss ss?}", "path", folder->path, "user", folder->user);
}

GuestCall *guest_read_folder(Guest *guest, const GuestFile *folder, const GuestHandlers *handlers, void *context)
{
    return start_transfer(guest, "read-folder", pack_folder(folder), handlers, context);
}

GuestCall *guest_write_folder(Guest *guest, const GuestFile *folder, const GuestHandlers *handlers, void *context)
{
    return start_transfer(guest, "write-folder", pack_folder(folder), handlers, context);
}

GuestCall *guest_connect(Guest *guest, int port, const GuestHandlers *handlers, void *context)
{
    return start_transfer(guest, "connect", json_pack("{si}", "port", port), handlers, context);
}

GuestCall *guest_open_terminal(Guest *guest, const GuestTerminal *terminal, const GuestHandlers *handlers,
                               void *context)
{
    json_t *request = json_pack("{ss? ss? ss si si}", "command", terminal->command, "user", terminal->user, "term",
                                terminal->term, "rows", terminal->rows, "columns", terminal->columns);
    return start_transfer(guest, "terminal", request, handlers, context);
}

GuestCall *guest_read_accessibility(Guest *guest, const GuestTree *tree, const GuestHandlers *handlers, void *context)
{
    json_t *request = json_pack("{sb sb sI}", "all", tree->has_all_windows, "full", tree->is_full, "timeout_ms",
                                (json_int_t)tree->timeout_ms);
    CallSpec spec = {"accessibility",
                     request,
                     .timeout_ms = tree->timeout_ms + WIRE_TREE_GRACE_MS,
                     .is_punctual = true,
                     .is_transfer = true,
                     .handlers = *handlers};
    return call_start(guest, &spec, context);
}

static const char *const step_names[] = {
    [GUEST_MOVE] = "move",   [GUEST_BUTTON] = "button", [GUEST_KEY] = "key",       [GUEST_TYPE] = "type",
    [GUEST_PAUSE] = "pause", [GUEST_SETTLE] = "settle", [GUEST_FINISH] = "finish",
};

static int coordinate(const json_t *result, const char *name)
{
    json_int_t value = json_integer_value(json_object_get(result, name));
    return (int)MAX(0, MIN(value, COORDINATE_MAX));
}

static const char *read_display(json_t *answer, void *result)
{
    *(GuestDisplay *)result =
        (GuestDisplay){coordinate(answer, "x"), coordinate(answer, "y"), coordinate(answer, "width"),
                       coordinate(answer, "height"), json_is_true(json_object_get(answer, "settled"))};
    return NULL;
}

static CallSpec input_spec(const GuestStep *steps, size_t count, int64_t slack_ms, GuestDisplay *display)
{
    *display = (GuestDisplay){0};
    CallSpec spec = {.verb = "input", .timeout_ms = slack_ms, .read_result = read_display, .result = display};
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
    return spec;
}

GuestCall *guest_input(Guest *guest, const GuestStep *steps, size_t count, GuestDisplay *display, GuestDone done,
                       void *context)
{
    return start_plain(guest, input_spec(steps, count, QUEUE_MS, display), done, context);
}

GuestCall *guest_settle(Guest *guest, GuestStep wait, GuestDisplay *display, GuestDone done, void *context)
{
    CallSpec spec = input_spec(&wait, 1, SETTLE_GRACE_MS, display);
    spec.is_punctual = true;
    return start_plain(guest, spec, done, context);
}
