#include "api.h"
#include "limit_table.h"
#include "limit_value.h"
#include "options.h"

#define ROUTE "/v1/limits"

static void print_limits(const Command *command, const json_t *answer)
{
    limit_table_print(answer);
}

static int run_show(Command *command)
{
    return api_show(command, "GET", ROUTE, print_limits);
}

const Verb verb_limits = {
    .name = "limits",
    .summary = "Show the workspace's limits and their use",
    .details = "The lower of the workspace's own setting and the operator's ceiling is in force.",
    .example = "deskctl limits --workspace acme",
    .run = run_show,
};

static int run_set(Command *command)
{
    Error error;
    for (int i = 0; i < command->operand_count; i++)
        if (limit_store(command->fields, OF_WORKSPACE, command->operands[i], &error) < 0)
            return fail_usage(command, "%s", error.message);
    return api_show(command, "PATCH", ROUTE, print_limits);
}

static const Option SET_OPTIONS[] = {REASON_OPTION(false), {0}};

const Verb verb_limits_set = {
    .name = "limits set",
    .operands = "NAME=VALUE...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = {SET_OPTIONS},
    .summary = "Change limits, all together and at once",
    .details =
        "A value is a number, a duration, a size, dollars or a word, as the limit needs. \"none\" lifts a limit.",
    .example = "deskctl limits set max_live_computers=4 max_ttl=2h spend_cap=5.00 max_states=none",
    .run = run_set,
};
