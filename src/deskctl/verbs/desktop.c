/* Looking at desktops, and resetting one. */
#include <deskd/text.h>

#include "options.h"
#include "resource.h"

static int run_list(Command *command)
{
    const char *status = field_text(command->fields, "status");
    bool with_closed = *status && !text_equal(status, "live");
    const Column columns[] = {
        {"DESKTOP", "id", cell_plain, LEFT},
        {"STATUS", "status", cell_plain, LEFT},
        {"IMAGE", "image", cell_plain, LEFT},
        {"PARENT", "parent", cell_plain, LEFT},
        {"AGE", "created_at", cell_age, RIGHT},
        {"LEFT", "expires_at", cell_time_left, RIGHT},
        {"LABELS", "labels", cell_labels, LEFT},
        {with_closed ? "REASON" : NULL, "closed_reason", cell_plain, LEFT},
        {0},
    };
    return api_list(command, "/v1/desktops", columns);
}

static const Option LIST_OPTIONS[] = {STATUS_FILTER_OPTION, LABEL_FILTER_OPTION, RUN_FILTER_OPTION, {0}};

const Verb verb_list = {
    .name = "list",
    .options = {LIST_OPTIONS},
    .summary = "List desktops",
    .example = "deskctl list --status all --label job=eval",
    .run = run_list,
};

static int run_show(Command *command)
{
    return resource_show(command, DESKTOP | STATE);
}

const Verb verb_show = {
    .name = "show",
    .operands = "DESKTOP|STATE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a record",
    .details =
        "Looking does not postpone an idle close. A closed one is shown with its reason, and the exit status is 5.",
    .example = "deskctl show \"$id\"",
    .run = run_show,
};

static int run_reset(Command *command)
{
    return resource_call(command, DESKTOP, "POST", "/reset", NULL);
}

static const Option RESET_OPTIONS[] = {
    {.name = "state", .value = "STATE", .field = "state", .help = "Go to this saved state instead"},
    {0},
};

const Verb verb_reset = {
    .name = "reset",
    .operands = "DESKTOP",
    .min_operands = 1,
    .max_operands = 1,
    .options = {RESET_OPTIONS},
    .summary = "Put a desktop back to how it began",
    .details = "It keeps its id, lease and slot.",
    .example = "deskctl reset \"$id\" --state \"$state\"",
    .run = run_reset,
};
