#include <deskd/text.h>

#include "options.h"
#include "resource.h"

static const Option STATE_OPTIONS[] = {
    {.name = "name", .value = "NAME", .field = "name", .help = "A name to know it by"},
    {.name = "ttl",
     .type = VALUE_LIFETIME,
     .value = "DURATION|never",
     .field = "ttl",
     .help = "Delete it this long after it was saved"},
    {0},
};

static void print_state_id(const Command *command, const json_t *state)
{
    print_line("%s", field_text(state, "id"));
}

static int run_save(Command *command)
{
    return resource_call(command, DESKTOP, "POST", "/save", print_state_id);
}

static const Option SAVE_OPTIONS[] = {LABEL_OPTION, IDEMPOTENCY_OPTION, {0}};

const Verb verb_save = {
    .name = "save",
    .operands = "DESKTOP",
    .min_operands = 1,
    .max_operands = 1,
    .options = {STATE_OPTIONS, SAVE_OPTIONS},
    .summary = "Save a desktop as a state and print the state's id",
    .details = "The desktop runs on. Without --ttl the state is kept until it is deleted.",
    .example = "state=$(deskctl save \"$id\" --name logged-in --ttl 7d)",
    .run = run_save,
};

static int run_list(Command *command)
{
    const char *status = field_text(command->fields, "status");
    bool with_closed = *status && !text_equal(status, "live");
    const Column columns[] = {
        {"STATE", "id", cell_plain, LEFT},
        {"NAME", "name", cell_plain, LEFT},
        {"STATUS", "status", cell_plain, LEFT},
        {"IMAGE", "image", cell_plain, LEFT},
        {"SIZE", "size_bytes", cell_bytes, RIGHT},
        {"AGE", "created_at", cell_age, RIGHT},
        {"LEFT", "expires_at", cell_time_left, RIGHT},
        {"LABELS", "labels", cell_labels, LEFT},
        {with_closed ? "REASON" : NULL, "closed_reason", cell_plain, LEFT},
        {0},
    };
    return api_list(command, "/v1/states", columns);
}

static const Option LIST_OPTIONS[] = {STATUS_FILTER_OPTION, LABEL_FILTER_OPTION, {0}};

const Verb verb_states = {
    .name = "states",
    .options = {LIST_OPTIONS},
    .summary = "List saved states",
    .example = "deskctl states --label job=eval",
    .run = run_list,
};

static int run_show(Command *command)
{
    return resource_show(command, STATE);
}

const Verb verb_state_show = {
    .name = "state show",
    .operands = "STATE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a state's record",
    .example = "deskctl state show \"$state\"",
    .run = run_show,
};

static int run_set(Command *command)
{
    if (json_object_size(command->fields) == 0)
        return fail_usage(command, "state set needs --name or --ttl");
    return resource_call(command, STATE, "PATCH", "", NULL);
}

const Verb verb_state_set = {
    .name = "state set",
    .operands = "STATE",
    .min_operands = 1,
    .max_operands = 1,
    .options = {STATE_OPTIONS},
    .summary = "Change a state's name or lifetime",
    .details = "Its labels are changed with deskctl label.",
    .example = "deskctl state set \"$state\" --name baseline --ttl never",
    .run = run_set,
};

static int run_delete(Command *command)
{
    return resource_delete_each(command, STATE);
}

const Verb verb_state_delete = {
    .name = "state delete",
    .operands = "STATE...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Delete saved states",
    .details = "Nothing that was made from them is harmed.",
    .example = "deskctl state delete \"$state\"",
    .run = run_delete,
};
