/* Starting runs, and the verbs for those that exist. */
#include <errno.h>
#include <string.h>

#include "leases.h"
#include "run_report.h"

enum {
    TASK_FILE_BYTES_MAX = 1 << 20
};

static char *read_bytes(Command *command, const char *path, size_t *size)
{
    char *bytes = memory_zeroed(TASK_FILE_BYTES_MAX + 1, 1);
    FILE *file = fopen(path, "re");
    *size = file ? fread(bytes, 1, TASK_FILE_BYTES_MAX + 1, file) : 0;
    if (!file || ferror(file))
        exit_usage(command, "cannot read %s: %s", path, strerror(errno));
    fclose(file);
    if (*size > TASK_FILE_BYTES_MAX)
        exit_usage(command, "%s is over 1 MiB, the most that a run can be", path);
    return bytes;
}

/* The daemon reads it, so that it means the same in every client. */
static json_t *read_task_file(Command *command, const char *path)
{
    size_t size;
    AUTO_FREE char *bytes = read_bytes(command, path, &size);
    json_auto_t *query = json_pack("{so}", "file_name", json_from_bytes(basename(path)));
    AUTO_RESPONSE Response response = {0};
    if (api_try_transfer(command, "POST", "/v1/task-file", query, &(Transfer){.json = bytes, .json_size = size},
                         &response))
        return json_incref(response.json);
    AUTO_FREE char *message = text_new("%s: %s", path, field_text(response.json, "message"));
    if (response.status == 400)
        json_object_set_new(response.json, "message", json_from_bytes(message));
    exit(failure_report(command, response.json));
}

static void cut_lifetimes(Command *command, int64_t max_ttl)
{
    if (max_ttl == 0)
        exit_usage(command, "--max-ttl must be at least 1s");
    json_auto_t *limits = api_fetch(command, "GET", "/v1/limits", NULL);
    int64_t default_ttl = field_integer(json_object_get(limits, "in_force"), "default_ttl");

    const json_t *tasks = json_object_get(command->fields, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        json_t *task = json_array_get(tasks, i);
        int64_t ttl = field_integer(task, "ttl") > 0 ? field_integer(task, "ttl") : default_ttl;
        if (ttl == 0 || ttl > max_ttl)
            json_object_set_new(task, "ttl", json_integer(max_ttl));
    }
}

/* Leaves the file's run in the command's fields, where options win over it. */
static void read_run(Command *command)
{
    json_auto_t *run = read_task_file(command, command->operands[0]);
    /* --name is local, so that a refusal's choices repeat it only if it was typed. */
    if (command_has(command, "name"))
        json_object_set(run, "name", json_object_get(command->settings, "name"));
    json_object_update_missing(command->fields, run);
    if (command_has(command, "max-ttl"))
        cut_lifetimes(command, field_integer(command->settings, "max-ttl"));
}

static void notice_cut_tasks(Command *command, const json_t *run)
{
    const json_t *asked = json_object_get(command->fields, "tasks");
    const json_t *tasks = json_object_get(run, "tasks");
    const json_t *cut = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        if (field_integer(json_array_get(tasks, i), "ttl") < field_integer(json_array_get(asked, i), "ttl")) {
            cut = json_array_get(tasks, i);
            count++;
        }
    }
    AUTO_FREE char *given = cell_duration(cut, "ttl");
    if (given)
        notice("the lifetime of %zu task%s was cut to %s, " CUT_REASON, count, count == 1 ? "" : "s", given);
}

static void notice_start(const json_t *run)
{
    const char *id = field_text(run, "id");
    notice("started run %s; Ctrl-C cancels it", id);
    const json_t *tasks = json_object_get(run, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        if (field_is_true(task, "claimed")) {
            notice("tasks without a command, such as \"%s\", wait for a worker: deskctl run claim %s",
                   field_text(task, "name"), id);
            return;
        }
    }
}

static int run_file(Command *command)
{
    read_run(command);
    if (command_has(command, "quote"))
        return quote_show(command);
    quote_show_estimate(command);
    bool detaches = command_has(command, "detach");
    if (!detaches)
        run_cancel_on_interrupt();
    json_auto_t *run = verb_fetch(command, command->verb->route);
    notice_cut_tasks(command, run);
    if (detaches) {
        verb_print(command, run);
        return STATUS_DONE;
    }
    notice_start(run);
    return run_watch(command, run);
}

const Verb verb_run_file = {
    .name = "run",
    .operands = "FILE",
    .options = {{"copies", VALUE_INTEGER, "N", .letter = 'n', .help = "Episodes of each task (the file's, or 1)"},
                {"name", VALUE_TEXT, "NAME", .local = true,
                 .help = "The run's name (the one in the file, or the file's own)"},
                {"max-ttl", VALUE_DURATION, "DURATION", .local = true, .help = "Cut each task's ttl to this"},
                {"quote", VALUE_FLAG, .local = true, .help = "Only say whether it would pass, and its estimate"},
                {"detach", VALUE_FLAG, .letter = 'd', .local = true, .help = "Print the run's id and leave it running"},
                RECORD_OPTION,
                IDEMPOTENCY_OPTION},
    .summary = "Run a file of tasks and show their rewards and cost",
    .details = "The file is {\"tasks\": [{\"name\", \"setup\", \"command\", \"verify\", \"ttl\", \"network\"}, ...]}.\n"
               "Ctrl-C cancels the run.\n"
               "Exits 0 if it finished with every task prepared and every episode valid, whatever the rewards.",
    .example = "deskctl run contrib/examples/tasks.json --copies 4",
    .route = {"POST", .path = "/v1/runs"},
    .patience = WAITS_OUT_RATES,
    .print = print_id,
    .run = run_file,
};

const Verb verb_run_create = {
    .name = "run create",
    .operands = "NAME",
    .options = {{"idle-timeout", VALUE_DURATION, "DURATION", .field = "idle_timeout",
                 .help = "Cancel it after this long without a desktop (30m)"},
                RECORD_OPTION,
                IDEMPOTENCY_OPTION},
    .summary = "Open a run without tasks and print its id",
    .details = "It groups the desktops that are started with --run, until run finish.",
    .example = "run=$(deskctl run create nightly) && deskctl create --run \"$run\"",
    .route = {"POST", .path = "/v1/runs"},
    .operands_to = {.value = "NAME", .field = "name"},
    .print = print_id,
};

static char *cell_cost(const json_t *run, const char *field)
{
    return cell_amount(json_object_get(run, "cost"), field);
}

static void notice_cost(Command *command, const json_t *answer)
{
    notice("COST is " COST_NOTICE);
}

const Verb verb_runs = {
    .name = "runs",
    .options = {{"status", VALUE_TEXT, "running|finished|cancelled|failed", .help = "Only these"}},
    .summary = "List runs, the newest first",
    .example = "deskctl runs --status running",
    .route = {"GET", .path = "/v1/runs"},
    .columns = {{"RUN", "id", cell_plain, LEFT},
                {"NAME", "name", cell_plain, LEFT},
                {"STATUS", "status", cell_plain, LEFT},
                {"CREATED", "created_at", cell_time, LEFT},
                {"PLANNED", "planned_episodes", cell_plain, RIGHT},
                {"VALID", "valid_episodes", cell_valid_episodes, RIGHT},
                {"REWARD", "mean_reward", cell_reward, RIGHT},
                {"COST", "amount_micros", cell_cost, RIGHT},
                {"UNSCORED", "valid_episodes", cell_unscored, RIGHT},
                {"WAITING FOR", "waiting_reason", cell_plain, LEFT}},
    .print = notice_cost,
};

const Verb verb_run_show = {
    .name = "run show",
    .operands = "RUN",
    .summary = "Show a run's rewards and cost so far",
    .example = "deskctl run show \"$run\"",
    .route = {"GET", RUN, ""},
    .patience = WAITS_OUT_RATES,
    .print = run_report,
};

static int watch_existing(Command *command)
{
    json_auto_t *run = verb_fetch(command, command->verb->route);
    return run_watch(command, run);
}

const Verb verb_run_watch = {
    .name = "run watch",
    .operands = "RUN",
    .summary = "Follow a run to its end",
    .details = "Prints and exits as run does, but Ctrl-C leaves the run alone.",
    .example = "run=$(deskctl run tasks.json --detach) && deskctl run watch \"$run\"",
    .route = {"GET", RUN, ""},
    .patience = WAITS_OUT_RATES,
    .run = watch_existing,
};

const Verb verb_run_cancel = {
    .name = "run cancel",
    .operands = "RUN",
    .summary = "Cancel a run and close its desktops",
    .example = "deskctl run cancel \"$run\"",
    .route = {"DELETE", RUN, ""},
    .patience = WAITS_OUT_RATES,
    .print = run_report,
};

const Verb verb_run_finish = {
    .name = "run finish",
    .operands = "RUN",
    .summary = "End a run without tasks and close its desktops",
    .example = "deskctl run finish \"$run\"",
    .route = {"POST", RUN, "/finish"},
    .patience = WAITS_OUT_RATES,
    .print = run_report,
};

static int run_claim(Command *command)
{
    json_auto_t *desktop = verb_fetch(command, command->verb->route);
    if (json_object_size(desktop) == 0)
        exit_as(command, "gone", "the run has no copy left to claim");
    verb_print(command, desktop);
    return STATUS_DONE;
}

const Verb verb_run_claim = {
    .name = "run claim",
    .operands = "RUN",
    .options = {WAIT_OPTION, IDEMPOTENCY_OPTION},
    .summary = "Start a run's next copy and print its id",
    .details = "For tasks without a command; show names the copy's task. Exits 5 when none is left.",
    .example = "while id=$(deskctl run claim \"$run\" --wait 10m); do\n"
               "    ./agent \"$id\"; deskctl verify \"$id\"; deskctl close \"$id\"\n"
               "  done",
    .route = {"POST", RUN, "/claim"},
    .patience = WAITS_OUT_RATES,
    .print = print_id,
    .run = run_claim,
};
