#include <errno.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "arguments.h"
#include "resource.h"

enum {
    TEXT_MAX = 64 * 1024
};

/* Takes `actions`, which is NULL if packing it met text that is not UTF-8. */
static int act(Command *command, json_t *actions)
{
    json_auto_t *body = json_pack("{so sb}", "actions", actions, "screenshot", false);
    if (!body)
        return fail_usage(command, "the text is not UTF-8");
    char route[ROUTE_SIZE];
    json_auto_t *answer = NULL;
    int status = resource_route(command, DESKTOP, command->operands[0], "/actions", route);
    if (status == STATUS_DONE)
        status = api_fetch(command, "POST", route, body, &answer);
    if (status != STATUS_DONE)
        return status;

    const json_t *results = json_object_get(answer, "results");
    const char *failure = field_text(json_array_get(results, json_array_size(results) - 1), "error");
    if (*failure)
        return fail(command, "%s", failure);
    if (command->json)
        print_json(answer);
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
    AUTO_FREE char *text = memory_zeroed(TEXT_MAX + 1, 1);
    size_t size = fread(text, 1, TEXT_MAX + 1, stdin);
    if (ferror(stdin))
        return fail(command, "cannot read standard input: %s", strerror(errno));
    if (size > TEXT_MAX)
        return fail_usage(command, "standard input is over %d KiB, the most that can be typed; send it with cp",
                          TEXT_MAX / 1024);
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

static const Option CLICK_OPTIONS[] = {
    {.name = "right", .type = VALUE_FLAG, .help = "Use the right button"},
    {.name = "middle", .type = VALUE_FLAG, .help = "Use the middle button"},
    {.name = "double", .type = VALUE_FLAG, .help = "Click twice"},
    {0},
};

static int run_click(Command *command)
{
    int64_t x = 0;
    int64_t y = 0;
    if (!text_to_integer(command->operands[1], 0, INT16_MAX, &x) ||
        !text_to_integer(command->operands[2], 0, INT16_MAX, &y))
        return fail_usage(command, "X and Y must be whole numbers of pixels");
    const char *kind = NULL;
    for (const Option *option = CLICK_OPTIONS; option->name; option++) {
        if (kind && command_has(command, option->name))
            return fail_usage(command, "--%s does not go with --%s", option->name, kind);
        if (command_has(command, option->name))
            kind = option->name;
    }
    return act(command,
               json_pack("[{ss+ s[ii]}]", "action", kind ? kind : "left", "_click", "coordinate", (int)x, (int)y));
}

const Verb verb_type = {
    .name = "type",
    .operands = "DESKTOP [TEXT]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Type text, or standard input, into a desktop",
    .details = "A line break is Enter. Put -- before text that starts with a dash.",
    .example = "echo 'ls -l' | deskctl type \"$id\"",
    .run = run_type,
};

const Verb verb_key_press = {
    .name = "key",
    .operands = "DESKTOP KEYS...",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .summary = "Press keys in a desktop",
    .example = "deskctl key \"$id\" ctrl+l Enter",
    .run = run_key,
};

const Verb verb_click = {
    .name = "click",
    .operands = "DESKTOP X Y",
    .min_operands = 3,
    .max_operands = 3,
    .options = {CLICK_OPTIONS},
    .summary = "Click in a desktop",
    .example = "deskctl click \"$id\" 640 400 --right",
    .run = run_click,
};
