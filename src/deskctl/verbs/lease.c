/* The verbs that start, quote or lengthen a lease. */
#include <deskd/id.h>
#include <deskd/memory.h>

#include "options.h"
#include "quote.h"
#include "resource.h"

/* The daemon cuts a ttl to the workspace's maximum without complaint, which would otherwise be learned too late. */
static void notice_if_cut(const Command *command, const json_t *desktop)
{
    if (field_integer(desktop, "ttl") >= field_integer(command->fields, "ttl"))
        return;
    AUTO_FREE char *asked = cell_duration(command->fields, "ttl");
    AUTO_FREE char *given = cell_duration(desktop, "ttl");
    if (asked && given)
        notice("the lifetime of %s was cut to the limit max_ttl, %s", asked, given);
}

static void print_desktop_id(const Command *command, const json_t *desktop)
{
    print_line("%s", field_text(desktop, "id"));
    notice_if_cut(command, desktop);
}

static void print_copy_ids(const Command *command, const json_t *answer)
{
    const json_t *copies = json_object_get(answer, "items");
    for (size_t i = 0; i < json_array_size(copies); i++)
        print_line("%s", field_text(json_array_get(copies, i), "id"));
    notice_if_cut(command, json_array_get(copies, 0));
}

/* clang-format off */
#define IMAGE_OPTION {.name = "image", .value = "NAME", .field = "image", .help = "The image to start from (default)"}
#define COPY_OPTIONS \
    {.name = "count", .letter = 'n', .type = VALUE_INTEGER, .value = "N", .field = "count", \
     .help = "How many copies (1)"}, \
    {.name = "close-parent", .type = VALUE_FLAG, .field = "close_parent", \
     .help = "Close the desktop and give its slot to a copy"}
/* clang-format on */

static const Option START_OPTIONS[] = {
    {.name = "ttl",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "ttl",
     .help = "Close this long after the start (the limit default_ttl)"},
    {.name = "idle-timeout",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "idle_timeout",
     .help = "Close when unused for this long (30m)"},
    LABEL_OPTION,
    WAIT_OPTION,
    {.name = "priority",
     .value = "interactive|batch",
     .field = "priority",
     .help = "Its weight in the queue (interactive)"},
    {.name = "run", .value = "RUN", .field = "run", .help = "Count it toward this run, and close it when that ends"},
    {0},
};

static int run_create(Command *command)
{
    return api_show(command, "POST", "/v1/desktops", print_desktop_id);
}

static const Option CREATE_OPTIONS[] = {
    IMAGE_OPTION,
    IDEMPOTENCY_OPTION,
    {0},
};

const Verb verb_create = {
    .name = "create",
    .options = {CREATE_OPTIONS, START_OPTIONS},
    .summary = "Start a desktop and print its id",
    .example = "id=$(deskctl create --ttl 1h30m --label job=eval)",
    .run = run_create,
};

static int run_fork(Command *command)
{
    return resource_call(command, DESKTOP | STATE | IMAGE, "POST", "/fork", print_copy_ids);
}

static const Option FORK_OPTIONS[] = {COPY_OPTIONS, IDEMPOTENCY_OPTION, {0}};

const Verb verb_fork = {
    .name = "fork",
    .operands = "DESKTOP|STATE|IMAGE",
    .min_operands = 1,
    .max_operands = 1,
    .options = {FORK_OPTIONS, START_OPTIONS},
    .summary = "Start live copies and print their ids",
    .details = "All the copies start or none does. Each inherits the labels and gets a lease of its own.",
    .example = "copies=$(deskctl fork \"$id\" --count 3 --ttl 10m)",
    .run = run_fork,
};

static int run_quote(Command *command)
{
    const char *source = command->operands[0];
    if (!source)
        return quote_show(command);
    if (json_object_get(command->fields, "image"))
        return fail_usage(command, "give a source to fork or --image, not both");
    char route[ROUTE_SIZE];
    int status = resource_route(command, DESKTOP | STATE | IMAGE, source, "", route);
    if (status != STATUS_DONE)
        return status;
    const char *kind = id_is(ID_DESKTOP, source) ? "desktop" : id_is(ID_STATE, source) ? "state" : "image";
    json_object_set_new(command->fields, kind, json_string(source));
    return quote_show(command);
}

static const Option QUOTE_OPTIONS[] = {IMAGE_OPTION, COPY_OPTIONS, {0}};

const Verb verb_quote = {
    .name = "quote",
    .operands = "[DESKTOP|STATE|IMAGE]",
    .max_operands = 1,
    .options = {QUOTE_OPTIONS, START_OPTIONS},
    .summary = "Ask whether a create or fork would pass, and its cost",
    .details = "Reserves nothing, and exits as the start would. For a run, see run --quote.",
    .example = "deskctl quote \"$id\" --count 8 --ttl 1h",
    .run = run_quote,
};

static void print_lease(const Command *command, const json_t *desktop)
{
    static const Column LEASE[] = {
        {"Lifetime", "ttl", cell_duration, LEFT},
        {"Time left", "expires_at", cell_time_left, LEFT},
        {"Expires", "expires_at", cell_time, LEFT},
        {"Idle timeout", "idle_timeout", cell_duration, LEFT},
        {0},
    };
    print_record(desktop, LEASE);
    notice_if_cut(command, desktop);
}

static int add_to_current_ttl(Command *command, const char *route, int64_t seconds)
{
    json_auto_t *query = resource_peek_query(command->operands[0]);
    json_auto_t *desktop = NULL;
    int status = api_fetch(command, "GET", route, query, &desktop);
    if (status != STATUS_DONE)
        return status;
    if (__builtin_add_overflow(seconds, field_integer(desktop, "ttl"), &seconds))
        return fail_usage(command, "--by: the duration is too long");
    json_object_set_new(command->fields, "ttl", json_integer(seconds));
    return STATUS_DONE;
}

static int run_extend(Command *command)
{
    const json_t *by = json_object_get(command->settings, "by");
    if (by && json_object_get(command->fields, "ttl"))
        return fail_usage(command, "give --ttl or --by, not both");
    if (!by && json_object_size(command->fields) == 0)
        return fail_usage(command, "extend needs --ttl, --by or --idle-timeout");

    char route[ROUTE_SIZE];
    int status = resource_route(command, DESKTOP, command->operands[0], "", route);
    if (status == STATUS_DONE && by)
        status = add_to_current_ttl(command, route, json_integer_value(by));
    return status != STATUS_DONE ? status : api_show(command, "PATCH", route, print_lease);
}

static const Option EXTEND_OPTIONS[] = {
    {.name = "ttl",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "ttl",
     .help = "The new whole lifetime, counted from its start"},
    {.name = "by", .type = VALUE_DURATION, .value = "DURATION", .help = "Add this to its lifetime"},
    {.name = "idle-timeout",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "idle_timeout",
     .help = "The new idle timeout"},
    {0},
};

const Verb verb_extend = {
    .name = "extend",
    .operands = "DESKTOP",
    .min_operands = 1,
    .max_operands = 1,
    .options = {EXTEND_OPTIONS},
    .summary = "Change a desktop's lease",
    .example = "deskctl extend \"$id\" --by 30m",
    .run = run_extend,
};
