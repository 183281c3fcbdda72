/* Runs that exist. */
#include "options.h"
#include "resource.h"
#include "run_report.h"
#include "run_watch.h"

#define ONE_RUN .operands = "RUN", .min_operands = 1, .max_operands = 1

static char *cell_cost(const json_t *run, const char *field)
{
    return cell_amount(json_object_get(run, "cost"), field);
}

static int run_list(Command *command)
{
    static const Column COLUMNS[] = {
        {"RUN", "id", cell_plain, LEFT},
        {"NAME", "name", cell_plain, LEFT},
        {"STATUS", "status", cell_plain, LEFT},
        {"CREATED", "created_at", cell_time, LEFT},
        {"PLANNED", "planned_episodes", cell_plain, RIGHT},
        {"VALID", "valid_episodes", cell_valid_episodes, RIGHT},
        {"REWARD", "mean_reward", cell_decimal, RIGHT},
        {"COST", "amount_micros", cell_cost, RIGHT},
        {0},
    };
    int status = api_list(command, "/v1/runs", COLUMNS);
    if (status == STATUS_DONE && !command->json)
        notice("COST is " COST_NOTICE);
    return status;
}

static const Option LIST_OPTIONS[] = {
    {.name = "status", .value = "running|finished|cancelled|failed", .field = "status", .help = "Only these"},
    {0},
};

const Verb verb_runs = {
    .name = "runs",
    .options = {LIST_OPTIONS},
    .summary = "List runs, the newest first",
    .example = "deskctl runs --status running",
    .run = run_list,
};

static int call(Command *command, const char *method, const char *suffix, json_t **answer)
{
    char route[ROUTE_SIZE];
    int status = resource_route(command, RUN, command->operands[0], suffix, route);
    return status != STATUS_DONE ? status : api_fetch(command, method, route, command->fields, answer);
}

static int call_and_report(Command *command, const char *method, const char *suffix)
{
    command->patience = WAITS_OUT_RATES;
    json_auto_t *run = NULL;
    int status = call(command, method, suffix, &run);
    return status != STATUS_DONE ? status : run_report(command, run);
}

static int show(Command *command)
{
    return call_and_report(command, "GET", "");
}

const Verb verb_run_show = {
    .name = "run show",
    ONE_RUN,
    .summary = "Show a run's rewards and cost so far",
    .example = "deskctl run show \"$run\"",
    .run = show,
};

static int watch(Command *command)
{
    command->patience = WAITS_OUT_RATES;
    json_auto_t *run = NULL;
    int status = call(command, "GET", "", &run);
    return status != STATUS_DONE ? status : run_watch(command, run);
}

const Verb verb_run_watch = {
    .name = "run watch",
    ONE_RUN,
    .summary = "Follow a run to its end",
    .details = "Prints and exits as run does, but Ctrl-C leaves the run alone.",
    .example = "run=$(deskctl run tasks.json --detach) && deskctl run watch \"$run\"",
    .run = watch,
};

static int cancel(Command *command)
{
    return call_and_report(command, "DELETE", "");
}

const Verb verb_run_cancel = {
    .name = "run cancel",
    ONE_RUN,
    .summary = "Cancel a run and close its desktops",
    .example = "deskctl run cancel \"$run\"",
    .run = cancel,
};

static int finish(Command *command)
{
    return call_and_report(command, "POST", "/finish");
}

const Verb verb_run_finish = {
    .name = "run finish",
    ONE_RUN,
    .summary = "End a run without tasks and close its desktops",
    .example = "deskctl run finish \"$run\"",
    .run = finish,
};

static int claim(Command *command)
{
    command->patience = WAITS_OUT_RATES;
    json_auto_t *desktop = NULL;
    int status = call(command, "POST", "/claim", &desktop);
    if (status != STATUS_DONE)
        return status;
    if (json_object_size(desktop) == 0) {
        json_auto_t *none =
            json_pack("{ss ss s{}}", "code", "gone", "message", "the run has no copy left to claim", "details");
        return fail_with(command, none);
    }
    if (command->json)
        print_json(desktop);
    else
        print_line("%s", field_text(desktop, "id"));
    return STATUS_DONE;
}

static const Option CLAIM_OPTIONS[] = {WAIT_OPTION, IDEMPOTENCY_OPTION, {0}};

const Verb verb_run_claim = {
    .name = "run claim",
    ONE_RUN,
    .options = {CLAIM_OPTIONS},
    .summary = "Start a run's next copy and print its id",
    .details = "For tasks without a command; show names the copy's task. Exits 5 when none is left.",
    .example = "while id=$(deskctl run claim \"$run\" --wait 10m); do\n"
               "    ./agent \"$id\"; deskctl verify \"$id\"; deskctl close \"$id\"\n"
               "  done",
    .run = claim,
};
