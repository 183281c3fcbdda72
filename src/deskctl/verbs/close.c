#include "options.h"
#include "resource.h"

static void print_closed_ids(const Command *command, const json_t *answer)
{
    const json_t *desktops = json_object_get(answer, "items");
    for (size_t i = 0; i < json_array_size(desktops); i++)
        print_line("%s", field_text(json_array_get(desktops, i), "id"));
    if (json_array_size(desktops) == 0)
        notice("no live desktop matches");
}

static int run(Command *command)
{
    bool by_label = json_object_get(command->fields, "label");
    if (by_label == (command->operand_count > 0))
        return fail_usage(command, "close needs either desktop ids or --label");
    if (by_label)
        return api_show(command, "DELETE", "/v1/desktops", print_closed_ids);
    return resource_delete_each(command, DESKTOP);
}

static const Option OPTIONS[] = {LABEL_FILTER_OPTION, {0}};

const Verb verb_close = {
    .name = "close",
    .operands = "[DESKTOP...]",
    .max_operands = ANY_NUMBER,
    .options = {OPTIONS},
    .summary = "Close desktops, by id or by label",
    .details = "With --label, prints the ids of those it closed.",
    .example = "deskctl close --label job=eval",
    .run = run,
};
