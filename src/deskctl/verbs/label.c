#include "resource.h"

static void print_labels(const Command *command, const json_t *record)
{
    json_t *labels = json_object_get(record, "labels");
    const char *name;
    json_t *value;
    json_object_foreach (labels, name, value)
        print_line("%s=%s", name, field_text(labels, name));
}

/* The API replaces all of a record's labels, so the changes are applied to those it has now. */
static int apply_changes(Command *command, const char *route)
{
    json_auto_t *query = resource_peek_query(command->operands[0]);
    json_auto_t *record = NULL;
    int status = api_fetch(command, "GET", route, query, &record);
    if (status != STATUS_DONE)
        return status;

    json_t *labels = json_object();
    json_object_update(labels, json_object_get(record, "labels"));
    const json_t *removed = json_object_get(command->settings, "remove");
    for (size_t i = 0; i < json_array_size(removed); i++)
        json_object_del(labels, json_string_value(json_array_get(removed, i)));
    json_object_update(labels, json_object_get(command->fields, "labels"));
    json_object_set_new(command->fields, "labels", labels);
    return api_show(command, "PATCH", route, print_labels);
}

static int run(Command *command)
{
    if (command->operand_count == 1 && !json_object_get(command->settings, "remove"))
        return fail_usage(command, "label needs NAME=VALUE or --remove NAME");
    Error error;
    for (int i = 1; i < command->operand_count; i++)
        if (value_store(command->fields, "labels", VALUE_PAIRS, command->operands[i], &error) < 0)
            return fail_usage(command, "%s", error.message);

    char route[ROUTE_SIZE];
    int status = resource_route(command, DESKTOP | STATE, command->operands[0], "", route);
    return status != STATUS_DONE ? status : apply_changes(command, route);
}

static const Option OPTIONS[] = {
    {.name = "remove", .type = VALUE_LIST, .value = "NAME", .help = "Remove this label; may be repeated"},
    {0},
};

const Verb verb_label = {
    .name = "label",
    .operands = "ID [NAME=VALUE...]",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = {OPTIONS},
    .summary = "Change the labels of a desktop or state",
    .details = "Labels that are not named stay. Prints those it then has.",
    .example = "deskctl label \"$id\" job=eval --remove draft",
    .run = run,
};
