/* A desktop's screen, keyboard and mouse. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "verb.h"

enum {
    MAX_TYPED_KIB = 64
};

static const char *format_of(const char *path)
{
    const char *extension = strrchr(path, '.');
    if (text_equal(path, "-") || (extension && strcasecmp(extension, ".png") == 0))
        return "png";
    if (extension && (strcasecmp(extension, ".jpg") == 0 || strcasecmp(extension, ".jpeg") == 0))
        return "jpeg";
    return NULL;
}

static void write_file(Command *command, const char *path, const Response *picture)
{
    FILE *file = fopen(path, "we");
    if (!file || fwrite(picture->bytes, 1, picture->size, file) != picture->size || fclose(file) != 0)
        exit_failed(command, "cannot write %s: %s", path, strerror(errno));

    json_auto_t *result = json_pack("{so sI sb}", "path", json_from_bytes(path), "size_bytes",
                                    (json_int_t)picture->size, "settled", picture->is_settled);
    if (command->json)
        print_json(result);
    else
        print_line("%s", path);
}

static int run_screenshot(Command *command)
{
    AUTO_FREE char *route = verb_path(command, command->verb->route);
    const char *output = field_text(command->settings, "output");
    AUTO_FREE char *path = *output ? text_new("%s", output) : text_new("%s.png", command->operands[0]);
    const char *format = format_of(path);
    if (!format)
        exit_usage(command, "--output: \"%s\" does not end in .png, .jpg or .jpeg", path);
    if (text_equal(path, "-") && isatty(STDOUT_FILENO))
        exit_usage(command, "--output: standard output is a terminal; redirect it or name a file");
    json_object_set_new(command->fields, "format", json_string(format));

    AUTO_RESPONSE Response picture = {0};
    api_transfer(command, "GET", route, command->fields, NULL, &picture);
    if (field_integer(command->fields, "settle") > 0 && !picture.is_settled)
        notice("the desktop had not come to rest");
    if (text_equal(path, "-"))
        fwrite(picture.bytes, 1, picture.size, stdout);
    else
        write_file(command, path, &picture);
    return STATUS_DONE;
}

const Verb verb_screenshot = {
    .name = "screenshot",
    .operands = "DESKTOP",
    .options = {{"output", VALUE_PATH, "FILE", .letter = 'o', .local = true,
                 .help = "A .png or .jpg file, or - for standard output (DESKTOP.png)"},
                {"width", VALUE_INTEGER, "PIXELS", .help = "Scale it to this width"},
                {"settle", VALUE_DURATION, "DURATION",
                 .help = "Wait up to this long for the desktop to come to rest (0s)"}},
    .summary = "Write a desktop's screen to a file",
    .example = "deskctl screenshot \"$id\" -o screen.jpg --width 640",
    .route = {"GET", DESKTOP, "/screenshot"},
    .run = run_screenshot,
};

static void print_node(const json_t *node, int depth)
{
    const json_t *bounds = json_object_get(node, "bounds");
    const char *value = field_text(node, "value");
    bool has_value = *value && !text_equal(value, field_text(node, "name"));
    char place[NAME_SIZE] = "";
    if (json_is_object(bounds))
        TEXT_FORMAT(place, " at %" PRId64 ",%" PRId64, field_integer(bounds, "x") + field_integer(bounds, "width") / 2,
                    field_integer(bounds, "y") + field_integer(bounds, "height") / 2);
    print_line("%*s%s \"%s\"%s%s%s", 2 * depth, "", field_text(node, "role"), field_text(node, "name"), place,
               has_value ? ": " : "", has_value ? value : "");
    size_t index;
    json_t *child;
    json_array_foreach (json_object_get(node, "children"), index, child)
        print_node(child, depth + 1);
}

static void print_tree(Command *command, const json_t *answer)
{
    print_node(answer, 0);
    if (field_is_true(answer, "truncated"))
        notice("the tree is not whole: it is very large, or a program did not answer within --timeout");
}

const Verb verb_accessibility = {
    .name = "accessibility",
    .operands = "DESKTOP",
    .options = {{"window", VALUE_TEXT, "active|all", .help = "Which windows (active)"},
                {"full", VALUE_FLAG, .help = "Also what is not on the screen"},
                {"timeout", VALUE_DURATION, "DURATION", .help = "Read for at most this long (15s)"}},
    .summary = "Show the accessibility tree of a desktop",
    .details = "Each line has a role, a name, the middle of its place on the screen, and any text or value.",
    .example = "deskctl accessibility \"$id\" --window all",
    .route = {"GET", DESKTOP, "/accessibility"},
    .print = print_tree,
};

/* Takes `actions`, which is NULL if packing it met text that is not UTF-8. */
static int act(Command *command, json_t *actions)
{
    if (json_object_update_new(command->fields, json_pack("{so sb}", "actions", actions, "screenshot", false)) < 0)
        exit_usage(command, "the text is not UTF-8");
    json_auto_t *answer = verb_fetch(command, (Route){"POST", DESKTOP, "/actions"});
    const json_t *results = json_object_get(answer, "results");
    const char *failure = field_text(json_array_get(results, json_array_size(results) - 1), "error");
    if (*failure)
        exit_failed(command, "%s", failure);
    verb_print(command, answer);
    return STATUS_DONE;
}

static int type_text(Command *command, const char *text, size_t size)
{
    return act(command, json_pack("[{ss ss%}]", "action", "type", "text", text, size));
}

static int run_type(Command *command)
{
    if (command->operand_count > 1)
        return type_text(command, command->operands[1], strlen(command->operands[1]));
    size_t size;
    AUTO_FREE char *text = verb_read_input(command, MAX_TYPED_KIB, "can be typed", &size);
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; /* an editor's byte order mark */
    return type_text(command, text + mark, size - mark);
}

static int run_key(Command *command)
{
    json_auto_t *actions = json_array();
    for (int i = 1; i < command->operand_count; i++)
        if (json_array_append_new(actions, json_pack("{ss ss}", "action", "key", "text", command->operands[i])) < 0)
            return act(command, NULL);
    return act(command, json_incref(actions));
}

static int run_click(Command *command)
{
    int64_t x = 0;
    int64_t y = 0;
    if (!text_to_integer(command->operands[1], 0, INT16_MAX, &x) ||
        !text_to_integer(command->operands[2], 0, INT16_MAX, &y))
        exit_usage(command, "X and Y must be whole numbers of pixels");
    const char *kind = NULL;
    for (const Option *option = command->verb->options; option->name; option++) {
        if (kind && command_has(command, option->name))
            exit_usage(command, "--%s does not go with --%s", option->name, kind);
        if (command_has(command, option->name))
            kind = option->name;
    }
    return act(command,
               json_pack("[{ss+ s[ii]}]", "action", kind ? kind : "left", "_click", "coordinate", (int)x, (int)y));
}

const Verb verb_type = {
    .name = "type",
    .operands = "DESKTOP [TEXT]",
    .summary = "Type text, or standard input, into a desktop",
    .details = "A line break is Enter. Put -- before text that starts with a dash.",
    .example = "echo 'ls -l' | deskctl type \"$id\"",
    .run = run_type,
};

const Verb verb_key_press = {
    .name = "key",
    .operands = "DESKTOP KEYS...",
    .summary = "Press keys in a desktop",
    .example = "deskctl key \"$id\" ctrl+l Enter",
    .run = run_key,
};

const Verb verb_click = {
    .name = "click",
    .operands = "DESKTOP X Y",
    .options = {{"right", VALUE_FLAG, .local = true, .help = "Use the right button"},
                {"middle", VALUE_FLAG, .local = true, .help = "Use the middle button"},
                {"double", VALUE_FLAG, .local = true, .help = "Click twice"}},
    .summary = "Click in a desktop",
    .example = "deskctl click \"$id\" 640 400 --right",
    .run = run_click,
};
