/* The daemon's answer says which limits there are, and a limit's name says what it measures. So a new limit needs no
 * change here. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "api.h"

#define ROUTE "/v1/limits"
#define MONEY_SUFFIX "_micros"

typedef struct Unit {
    const char *pattern;
    ValueType type;
    Cell *cell;
} Unit;

static const Unit UNITS[] = {
    {"*" MONEY_SUFFIX, VALUE_INTEGER, cell_micros},
    {"*_ttl", VALUE_DURATION, cell_duration},
    {"*_timeout", VALUE_DURATION, cell_duration},
    {"*_bytes*", VALUE_SIZE, cell_bytes},
    {"*", VALUE_INTEGER, cell_plain},
};

static const Unit *unit_of(const char *name)
{
    const Unit *unit = UNITS;
    while (fnmatch(unit->pattern, name, 0) != 0)
        unit++;
    return unit;
}

static void add_row(Table *table, const json_t *answer, const char *name)
{
    Cell *cell = unit_of(name)->cell;
    bool money = cell == cell_micros;
    table_add(table, "%.*s", (int)(strlen(name) - (money ? strlen(MONEY_SUFFIX) : 0)), name);
    char *limit = cell(json_object_get(answer, "limits"), name);
    table_take(table, limit ? limit : text_new("none"));
    table_take(table, cell(json_object_get(answer, "ceilings"), name));
    table_take(table, cell(json_object_get(answer, "used"), name));
    table_add(table, "%s", money ? COST_NOTICE : "");
}

static void print_limits(const Command *command, const json_t *answer)
{
    static const char *const TITLES[] = {"LIMIT", "VALUE", "CEILING", "USED", ""};
    AUTO_TABLE Table table = {.columns = ARRAY_LENGTH(TITLES), .right_aligned = {false, true, true, true}};
    for (size_t i = 0; i < ARRAY_LENGTH(TITLES); i++)
        table_add(&table, "%s", TITLES[i]);

    json_t *limits = json_object_get(answer, "limits");
    const char *name;
    json_t *value;
    json_object_foreach (limits, name, value)
        add_row(&table, answer, name);
    table_print(&table, stdout);
}

static int run_show(Command *command)
{
    return api_show(command, "GET", ROUTE, print_limits);
}

const Verb verb_limits = {
    .name = "limits",
    .summary = "Show the workspace's limits and their use",
    .example = "deskctl limits --workspace acme",
    .run = run_show,
};

static char *normal_name(const char *assignment)
{
    char *name = text_new("%.*s", (int)strcspn(assignment, "="), assignment);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : tolower((unsigned char)*at));
    return name;
}

static int add_change(Command *command, const json_t *limits, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return fail_usage(command, "\"%s\" is not of the form NAME=VALUE", assignment);

    AUTO_FREE char *name = normal_name(assignment);
    AUTO_FREE char *money_name = text_new("%s" MONEY_SUFFIX, name);
    bool in_dollars = json_object_get(limits, money_name);
    const char *field = in_dollars ? money_name : name;
    const json_t *current = json_object_get(limits, field);
    if (!current)
        return fail_usage(command, "there is no limit \"%s\"; deskctl limits lists them", name);

    ValueType type = in_dollars ? VALUE_MICROS : json_is_string(current) ? VALUE_TEXT : unit_of(field)->type;
    Error error;
    if (strcasecmp(equals + 1, "none") == 0 || strcasecmp(equals + 1, "null") == 0)
        json_object_set_new(command->fields, field, json_null());
    else if (value_store(command->fields, field, type, equals + 1, &error) < 0)
        return fail_usage(command, "%s: %s", name, error.message);
    return STATUS_DONE;
}

static int run_set(Command *command)
{
    json_auto_t *current = NULL;
    int status = api_fetch(command, "GET", ROUTE, NULL, &current);
    for (int i = 0; status == STATUS_DONE && i < command->operand_count; i++)
        status = add_change(command, json_object_get(current, "limits"), command->operands[i]);
    return status != STATUS_DONE ? status : api_show(command, "PATCH", ROUTE, print_limits);
}

const Verb verb_limits_set = {
    .name = "limits set",
    .operands = "NAME=VALUE...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Change limits, all together and at once",
    .details =
        "A value is a number, a duration, a size, dollars or a word, as the limit needs. \"none\" lifts a limit.",
    .example = "deskctl limits set max_live_computers=4 max_ttl=2h spend_cap=5.00 max_states=none",
    .run = run_set,
};
