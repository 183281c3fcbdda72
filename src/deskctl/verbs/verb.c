#include "verb.h"

#include <errno.h>
#include <string.h>

#include <deskd/id.h>

static int store_operands(Command *command, Error *error)
{
    const Option *target = &command->verb->operands_to;
    for (int i = command->verb->route.kinds ? 1 : 0; target->field && i < command->operand_count; i++)
        if (value_store(command->fields, target->field, target->type, command->operands[i], error) < 0)
            return -EINVAL;
    return 0;
}

/* Replaces the list of NAME=VALUE that each option of limits has gathered with the object that the API takes. */
static int store_limits(Command *command, const Option *option, Error *error)
{
    for (; option && option->name; option++) {
        const json_t *assignments = option->limits_of ? json_object_get(command->fields, option->field) : NULL;
        json_auto_t *limits = json_object();
        for (size_t i = 0; i < json_array_size(assignments); i++)
            if (limit_store(limits, option->limits_of, json_string_value(json_array_get(assignments, i)), error) < 0)
                return -EINVAL;
        if (assignments)
            json_object_set(command->fields, option->field, limits);
    }
    return 0;
}

static int check_for_a_change(Command *command)
{
    AUTO_FREE char *others = NULL;
    const char *last = NULL;
    for (size_t i = 0; i < OPTION_LISTS; i++) {
        for (const Option *option = command->verb->options[i]; option && option->name; option++) {
            if (option->required)
                continue;
            if (option->field ? json_object_get(command->fields, option->field) != NULL
                              : command_has(command, option->name))
                return STATUS_DONE;
            if (last)
                others = cell_append(others, ", ", "--%s", last);
            last = option->name;
        }
    }
    return fail_usage(command, "%s needs %s or --%s", command->words, others, last);
}

int verb_run(Command *command)
{
    const Verb *verb = command->verb;
    Error error;
    int result = store_operands(command, &error);
    for (size_t i = 0; result == 0 && i < OPTION_LISTS; i++)
        result = store_limits(command, verb->options[i], &error);
    if (result < 0)
        return fail_usage(command, "%s", error.message);
    int status = verb->needs_a_change ? check_for_a_change(command) : STATUS_DONE;
    if (status != STATUS_DONE)
        return status;
    if (verb->defaults)
        json_object_update_missing_new(command->fields, memory_checked(json_loads(verb->defaults, 0, NULL)));
    command->patience = verb->patience;
    return verb->run ? verb->run(command) : verb_send(command);
}

static int path_of(Command *command, Route route, char path[ROUTE_SIZE])
{
    if (route.kinds)
        return resource_route(command, route.kinds, command->operands[0], route.path, path);
    text_format(path, ROUTE_SIZE, "%s", route.path);
    return STATUS_DONE;
}

int verb_path(Command *command, char path[ROUTE_SIZE])
{
    return path_of(command, command->verb->route, path);
}

int verb_send_to(Command *command, Route route)
{
    char path[ROUTE_SIZE];
    int status = path_of(command, route, path);
    if (status != STATUS_DONE)
        return status;
    json_auto_t *answer = NULL;
    status = text_equal(route.method, "GET") ? api_fetch_list(command, path, command->fields, &answer)
                                             : api_fetch(command, route.method, path, command->fields, &answer);
    if (status != STATUS_DONE)
        return status;

    const Verb *verb = command->verb;
    if (verb->handle)
        return verb->handle(command, answer);
    if (command->json)
        print_json(answer);
    else if (verb->print)
        verb->print(command, answer);
    else if (verb->columns)
        print_records(json_object_get(answer, "items"), verb->columns);
    return STATUS_DONE;
}

int verb_send(Command *command)
{
    return verb_send_to(command, command->verb->route);
}

int verb_send_each(Command *command)
{
    const Route *route = &command->verb->route;
    AUTO_FREE char(*paths)[ROUTE_SIZE] = memory_zeroed((size_t)command->operand_count, ROUTE_SIZE);
    for (int i = 0; i < command->operand_count; i++) {
        int status = resource_route(command, route->kinds, command->operands[i], route->path, paths[i]);
        if (status != STATUS_DONE)
            return status;
    }
    int first_failure = STATUS_DONE;
    for (int i = 0; i < command->operand_count; i++) {
        int status = verb_send_to(command, (Route){route->method, .path = paths[i]});
        if (first_failure == STATUS_DONE)
            first_failure = status;
    }
    return first_failure;
}

int verb_peek(Command *command, Response *response)
{
    char path[ROUTE_SIZE];
    int status = resource_route(command, command->verb->route.kinds, command->operands[0], "", path);
    json_auto_t *query = id_is(ID_DESKTOP, command->operands[0]) ? json_pack("{s:b}", "touch", false) : NULL;
    return status != STATUS_DONE ? status : api_transfer(command, "GET", path, query, NULL, response);
}

int verb_read_input(Command *command, size_t max_kib, const char *purpose, char **bytes, size_t *size)
{
    *bytes = memory_zeroed(max_kib * 1024 + 1, 1);
    *size = fread(*bytes, 1, max_kib * 1024 + 1, stdin);
    if (ferror(stdin))
        return fail(command, "cannot read standard input: %s", strerror(errno));
    if (*size > max_kib * 1024)
        return fail_usage(command, "standard input is over %zu KiB, the most that %s; send it with cp", max_kib,
                          purpose);
    return STATUS_DONE;
}

void print_id(Command *command, const json_t *answer)
{
    print_line("%s", field_text(answer, "id"));
}

void print_item_ids(Command *command, const json_t *answer)
{
    const json_t *items = json_object_get(answer, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        print_id(command, json_array_get(items, i));
}
