/* What episodes cost. */
#include "arguments.h"
#include "resource.h"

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
