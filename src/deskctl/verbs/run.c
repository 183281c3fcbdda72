/* deskctl run FILE */
#include <deskd/memory.h>

#include "arguments.h"
#include "options.h"
#include "quote.h"
#include "run_watch.h"
#include "task_file.h"

static int cut_lifetimes(Command *command, int64_t max_ttl)
{
    if (max_ttl == 0)
        return fail_usage(command, "--max-ttl must be at least 1s");
    json_auto_t *limits = NULL;
    int status = api_fetch(command, "GET", "/v1/limits", NULL, &limits);
    int64_t default_ttl = field_integer(json_object_get(limits, "in_force"), "default_ttl");

    const json_t *tasks = json_object_get(command->fields, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        json_t *task = json_array_get(tasks, i);
        const json_t *given = json_object_get(task, "ttl");
        /* One of the wrong type stays, for the daemon to name. */
        if (given && !json_is_null(given) && !json_is_number(given))
            continue;
        int64_t ttl = field_integer(task, "ttl") > 0 ? field_integer(task, "ttl") : default_ttl;
        if (ttl == 0 || ttl > max_ttl)
            json_object_set_new(task, "ttl", json_integer(max_ttl));
    }
    return status;
}

/* Leaves the run's body in the command's fields. Options win over the file. */
static int read_run(Command *command)
{
    json_auto_t *run = NULL;
    Error error;
    if (task_file_read(command->operands[0], &run, &error) < 0)
        return fail_usage(command, "%s", error.message);
    json_object_update_missing(command->fields, run);
    if (command_has(command, "name"))
        json_object_set(command->fields, "name", json_object_get(command->settings, "name"));
    return command_has(command, "max-ttl") ? cut_lifetimes(command, field_integer(command->settings, "max-ttl"))
                                           : STATUS_DONE;
}

/* A refusal is left for the start to give: with an idempotency key, that may be a repeat which passes. */
static int show_estimate(Command *command)
{
    json_auto_t *quote = NULL;
    int status = api_fetch(command, "POST", QUOTE_ROUTE, command->fields, &quote);
    if (json_is_true(json_object_get(quote, "allowed"))) {
        AUTO_FREE char *cost = quote_describe(quote);
        notice("estimate: %s", cost);
    }
    return status;
}

static void notice_start(const json_t *run)
{
    const char *id = field_text(run, "id");
    notice("started run %s; Ctrl-C cancels it", id);
    const json_t *tasks = json_object_get(run, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        if (json_is_true(json_object_get(task, "claimed"))) {
            notice("tasks without a command, such as \"%s\", wait for a worker: deskctl run claim %s",
                   field_text(task, "name"), id);
            return;
        }
    }
}

static void print_id(const Command *command, const json_t *run)
{
    print_line("%s", field_text(run, "id"));
}

static int run_file(Command *command)
{
    command->patience = WAITS_OUT_RATES;
    int status = read_run(command);
    if (status != STATUS_DONE)
        return status;
    if (command_has(command, "quote"))
        return quote_show(command);
    status = show_estimate(command);
    if (status != STATUS_DONE)
        return status;
    if (command_has(command, "detach"))
        return api_show(command, "POST", "/v1/runs", print_id);

    run_cancel_on_interrupt();
    json_auto_t *run = NULL;
    status = api_fetch(command, "POST", "/v1/runs", command->fields, &run);
    if (status != STATUS_DONE)
        return status;
    notice_start(run);
    return run_watch(command, run);
}

static const Option OPTIONS[] = {
    {.name = "copies",
     .letter = 'n',
     .type = VALUE_INTEGER,
     .value = "N",
     .field = "copies",
     .help = "Episodes of each task (the file's, or 1)"},
    {.name = "name", .value = "NAME", .help = "The run's name (the one in the file, or the file's own)"},
    {.name = "max-ttl", .type = VALUE_DURATION, .value = "DURATION", .help = "Cut each task's ttl to this"},
    {.name = "quote", .type = VALUE_FLAG, .help = "Only say whether it would pass, and its estimate"},
    {.name = "detach", .letter = 'd', .type = VALUE_FLAG, .help = "Print the run's id and leave it running"},
    IDEMPOTENCY_OPTION,
    {0},
};

const Verb verb_run = {
    .name = "run",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .options = {OPTIONS},
    .summary = "Run a file of tasks and show their rewards and cost",
    .details = "The file is {\"tasks\": [{\"name\", \"setup\", \"command\", \"verify\", \"ttl\"}, ...]}. Ctrl-C "
               "cancels the run.\n"
               "Exits 0 if it finished with every task prepared and every episode valid, whatever the rewards.",
    .example = "deskctl run contrib/examples/tasks.json --copies 4",
    .run = run_file,
};

static int run_create(Command *command)
{
    Error error;
    if (value_store(command->fields, "name", VALUE_TEXT, command->operands[0], &error) < 0)
        return fail_usage(command, "%s", error.message);
    return api_show(command, "POST", "/v1/runs", print_id);
}

static const Option CREATE_OPTIONS[] = {
    {.name = "idle-timeout",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "idle_timeout",
     .help = "Cancel it after this long without a desktop (30m)"},
    IDEMPOTENCY_OPTION,
    {0},
};

const Verb verb_run_create = {
    .name = "run create",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .options = {CREATE_OPTIONS},
    .summary = "Open a run without tasks and print its id",
    .details = "It groups the desktops that are started with --run, until run finish.",
    .example = "run=$(deskctl run create nightly) && deskctl create --run \"$run\"",
    .run = run_create,
};
