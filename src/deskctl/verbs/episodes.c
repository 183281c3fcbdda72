/* Scoring episodes, listing them, and what they cost. */
#include <deskd/memory.h>

#include "arguments.h"
#include "options.h"
#include "resource.h"

static int run_verify(Command *command)
{
    if (json_object_get(command->fields, "command") && json_object_get(command->fields, "reward"))
        return fail_usage(command, "give --command or --reward, not both");
    char route[ROUTE_SIZE];
    json_auto_t *verdict = NULL;
    int status = resource_route(command, DESKTOP, command->operands[0], "/verify", route);
    if (status == STATUS_DONE)
        status = api_fetch(command, "POST", route, command->fields, &verdict);
    if (status != STATUS_DONE)
        return status;

    AUTO_FREE char *reward = cell_plain(verdict, "reward");
    if (command->json)
        print_json(verdict);
    else if (reward)
        print_line("%s", reward);
    if (json_is_true(json_object_get(verdict, "valid")))
        return STATUS_DONE;
    notice("the episode is invalid: %s", field_text(verdict, "invalid_reason"));
    return STATUS_FAILED;
}

static const Option VERIFY_OPTIONS[] = {
    {.name = "command",
     .letter = 'c',
     .value = "LINE",
     .field = "command",
     .help = "The checker: it runs as root, and its last line is the reward (the task's)"},
    {.name = "reward", .type = VALUE_REAL, .value = "NUMBER", .field = "reward", .help = "Give the reward yourself"},
    {.name = "timeout",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "timeout",
     .help = "How long the checker may take"},
    {0},
};

const Verb verb_verify = {
    .name = "verify",
    .operands = "DESKTOP",
    .min_operands = 1,
    .max_operands = 1,
    .options = {VERIFY_OPTIONS},
    .summary = "End a desktop's episode and print its reward",
    .details = "The desktop stays open, and a repeat gives the same. Exits 1 if the episode is invalid.",
    .example = "deskctl verify \"$id\" -c 'test -s ~user/report.txt && echo 1 || echo 0'",
    .run = run_verify,
};

static int run_episodes(Command *command)
{
    static const Column COLUMNS[] = {
        {"DESKTOP", "desktop", cell_plain, LEFT},
        {"NUMBER", "number", cell_plain, RIGHT},
        {"RUN", "run", cell_plain, LEFT},
        {"TASK", "task", cell_plain, LEFT},
        {"ENDED", "ended_at", cell_time, LEFT},
        {"REWARD", "reward", cell_decimal, RIGHT},
        {"RETRIED", "retried", cell_plain, LEFT},
        {"INVALID", "invalid_reason", cell_plain, LEFT},
        {0},
    };
    return api_list(command, "/v1/episodes", COLUMNS);
}

static const Option EPISODES_OPTIONS[] = {RUN_FILTER_OPTION, {0}};

const Verb verb_episodes = {
    .name = "episodes",
    .options = {EPISODES_OPTIONS},
    .summary = "List the episodes that have ended",
    .example = "deskctl episodes --run \"$run\"",
    .run = run_episodes,
};

static void print_window(const Command *command, const json_t *window)
{
    static const Column FIGURES[] = {
        {"Window", "wall_seconds", cell_duration, LEFT},
        {"Desktop time", "desktop_seconds", cell_duration, LEFT},
        {"Episodes", "episodes", cell_plain, LEFT},
        {"Valid episodes", "valid_episodes", cell_plain, LEFT},
        {"Verified rewards", "verified_rewards", cell_plain, LEFT},
        {"Mean reward", "mean_reward", cell_decimal, LEFT},
        {"Share of host cost", "host_cost_micros", cell_micros, LEFT},
        {"Per valid episode", "cost_per_valid_episode_micros", cell_micros, LEFT},
        {"Per verified reward", "cost_per_verified_reward_micros", cell_micros, LEFT},
        {0},
    };
    print_record(window, FIGURES);
    print_line("Money is " COST_NOTICE ".");
}

static int print_prometheus(Command *command)
{
    if (command->json || command->operand_count > 0)
        return fail_usage(command, "--prometheus goes with neither --json nor a desktop");
    AUTO_RESPONSE Response response = {0};
    int status = api_fetch_bytes(command, "GET", "/metrics", NULL, &response);
    if (status == STATUS_DONE)
        fwrite(response.bytes, 1, response.size, stdout);
    return status;
}

static int run_metrics(Command *command)
{
    if (command_has(command, "prometheus"))
        return print_prometheus(command);
    if (command->operand_count > 0)
        return resource_call(command, DESKTOP, "GET", "/metrics", print_window);
    return api_show(command, "GET", "/v1/metrics", print_window);
}

static const Option METRICS_OPTIONS[] = {
    {.name = "prometheus", .type = VALUE_FLAG, .help = "Print the host's Prometheus metrics instead"},
    {0},
};

const Verb verb_metrics = {
    .name = "metrics",
    .operands = "[DESKTOP]",
    .max_operands = 1,
    .options = {METRICS_OPTIONS},
    .summary = "Show episodes and what each has cost",
    .details = "Covers the window since the daemon's start or the last reset, or one desktop's share of it.",
    .example = "deskctl metrics",
    .run = run_metrics,
};

static int run_reset(Command *command)
{
    return api_show(command, "POST", "/v1/metrics/reset", NULL);
}

const Verb verb_metrics_reset = {
    .name = "metrics reset",
    .summary = "Begin a new window",
    .details = "The ledger and the quotas are not touched.",
    .example = "deskctl metrics reset && deskctl run tasks.json && deskctl metrics",
    .run = run_reset,
};
