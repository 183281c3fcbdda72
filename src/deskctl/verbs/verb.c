#include "verb.h"

#include <errno.h>
#include <string.h>

#include <deskd/id.h>

#include "client/waiting.h"
#include "values/network.h"

const char *option_field(const Option *option)
{
    return option->field ? option->field : option->name;
}

json_t *option_object(const Command *command, const Option *option)
{
    return option->local ? command->settings : command->fields;
}

static void store_operands(Command *command)
{
    const Option *target = &command->verb->operands_to;
    Error error;
    for (int i = command->verb->route.kinds ? 1 : 0; target->field && i < command->operand_count; i++)
        if (value_store(command->fields, target->field, target->type, command->operands[i], &error) < 0)
            exit_usage(command, "%s", error.message);
}

/* Replaces the list of NAME=VALUE that each option of limits has gathered with the object that the API takes. */
static void store_limits(Command *command)
{
    for (const Option *option = command->verb->options; option->name; option++) {
        const json_t *assignments = option->limits_of ? json_object_get(command->fields, option_field(option)) : NULL;
        json_auto_t *limits = json_object();
        Error error;
        for (size_t i = 0; i < json_array_size(assignments); i++)
            if (limit_store(limits, option->limits_of, json_string_value(json_array_get(assignments, i)), &error) < 0)
                exit_usage(command, "%s", error.message);
        if (assignments)
            json_object_set(command->fields, option_field(option), limits);
    }
}

static void store_no_record(Command *command)
{
    if (!command_has(command, "no-record"))
        return;
    if (json_object_get(command->fields, "record"))
        exit_usage(command, "give --record or --no-record, not both");
    json_object_set_new(command->fields, "record", json_false());
}

static void check_for_a_change(Command *command)
{
    AUTO_FREE char *others = NULL;
    const char *last = NULL;
    for (const Option *option = command->verb->options; option->name; option++) {
        if (option->required || option->local)
            continue;
        if (json_object_get(option_object(command, option), option_field(option)))
            return;
        if (last)
            others = cell_append(others, ", ", "--%s", last);
        last = option->name;
    }
    exit_usage(command, "%s needs %s or --%s", command->words, others, last);
}

static json_t *flags_of(const Verb *verb)
{
    json_t *flags = json_object();
    if (verb->operands_to.field)
        json_object_set_new(flags, verb->operands_to.field, json_string(verb->operands_to.value));
    for (const Option *option = verb->options; option->name; option++)
        if (!option->local)
            json_object_set_new(flags, option_field(option), json_sprintf("--%s", option->name));
    return flags;
}

int verb_run(Command *command)
{
    const Verb *verb = command->verb;
    command->flags = flags_of(verb);
    store_operands(command);
    store_limits(command);
    store_no_record(command);
    Error error;
    if (network_join_options(command->fields, &error) < 0)
        exit_usage(command, "%s", error.message);
    if (verb->needs_a_change)
        check_for_a_change(command);
    if (verb->defaults)
        json_object_update_missing_new(command->fields, memory_checked(json_loads(verb->defaults, 0, NULL)));
    command->patience = verb->patience;
    if (field_integer(command->fields, "wait") > 0)
        waiting_tell(&command->client);
    return verb->run ? verb->run(command) : verb_send(command);
}

static char *resource_path(Command *command, int kinds, const char *name, const char *suffix)
{
    return text_new("/v1/%s/%s%s", resource_check(command, kinds, name), name, suffix);
}

char *verb_path(Command *command, Route route)
{
    return route.kinds ? resource_path(command, route.kinds, command->operands[0], route.path)
                       : text_new("%s", route.path);
}

json_t *verb_fetch(Command *command, Route route)
{
    AUTO_FREE char *path = verb_path(command, route);
    return text_equal(route.method, "GET") ? api_fetch_list(command, path, command->fields)
                                           : api_fetch(command, route.method, path, command->fields);
}

void verb_print(Command *command, const json_t *answer)
{
    const Verb *verb = command->verb;
    if (command->json) {
        print_json(answer);
        return;
    }
    if (verb->one_record)
        print_record(answer, verb->columns);
    else if (verb->columns[0].title)
        print_records(json_object_get(answer, "items"), verb->columns);
    if (verb->print)
        verb->print(command, answer);
}

int verb_send_to(Command *command, Route route)
{
    json_auto_t *answer = verb_fetch(command, route);
    verb_print(command, answer);
    return STATUS_DONE;
}

int verb_send(Command *command)
{
    return verb_send_to(command, command->verb->route);
}

int verb_send_each(Command *command)
{
    const Route *route = &command->verb->route;
    for (int i = 0; i < command->operand_count; i++)
        resource_check(command, route->kinds, command->operands[i]);

    int first_failure = STATUS_DONE;
    for (int i = 0; i < command->operand_count; i++) {
        AUTO_FREE char *path = resource_path(command, route->kinds, command->operands[i], route->path);
        AUTO_RESPONSE Response response = {0};
        int status = STATUS_DONE;
        if (api_try_fetch(command, route->method, path, command->fields, &response))
            verb_print(command, response.json);
        else
            status = failure_report(command, response.json);
        if (first_failure == STATUS_DONE)
            first_failure = status;
    }
    return first_failure;
}

bool verb_try_peek(Command *command, Response *response)
{
    AUTO_FREE char *path = resource_path(command, command->verb->route.kinds, command->operands[0], "");
    json_auto_t *query = id_is(ID_DESKTOP, command->operands[0]) ? json_pack("{s:b}", "touch", false) : NULL;
    return api_try_transfer(command, "GET", path, query, NULL, response);
}

json_t *verb_peek(Command *command)
{
    AUTO_RESPONSE Response response = {0};
    if (!verb_try_peek(command, &response))
        exit(failure_report(command, response.json));
    return json_incref(response.json);
}

char *verb_read_input(Command *command, size_t max_kib, const char *purpose, size_t *size)
{
    char *bytes = memory_zeroed(max_kib * 1024 + 1, 1);
    *size = fread(bytes, 1, max_kib * 1024 + 1, stdin);
    if (ferror(stdin))
        exit_failed(command, "cannot read standard input: %s", strerror(errno));
    if (*size > max_kib * 1024)
        exit_usage(command, "standard input is over %zu KiB, the most that %s; send it with cp", max_kib, purpose);
    return bytes;
}

void print_id(Command *command, const json_t *answer)
{
    print_line("%s", field_text(answer, "id"));
}

void print_path(Command *command, const json_t *answer)
{
    print_line("%s", field_text(answer, "path"));
}

void print_item_ids(Command *command, const json_t *answer)
{
    const json_t *items = json_object_get(answer, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        print_id(command, json_array_get(items, i));
}

void print_stops(Command *command, const json_t *answer)
{
    const json_t *stops = json_object_get(answer, "stops");
    for (size_t i = 0; i < json_array_size(stops); i++)
        print_line("Nothing can start: %s", field_text(json_array_get(stops, i), "reason"));
}

void print_money_note(Command *command, const json_t *answer)
{
    puts("Money is " COST_NOTICE ".");
}
