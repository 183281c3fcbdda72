#include "run_report.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "values/quantity.h"

char *cell_valid_episodes(const json_t *record, const char *field)
{
    return text_new("%" PRId64 "/%" PRId64, field_integer(record, field), field_integer(record, "episodes"));
}

char *cell_unscored(const json_t *record, const char *field)
{
    int64_t count = field_integer(record, field) - field_integer(record, "verified_rewards");
    return count ? text_new("%" PRId64, count) : NULL;
}

/* "3 valid", or "3 valid (2 unscored)". */
static char *describe_valid(const json_t *score)
{
    AUTO_FREE char *unscored = cell_unscored(score, "valid_episodes");
    char *text = text_new("%" PRId64 " valid", field_integer(score, "valid_episodes"));
    return unscored ? cell_append(text, " ", "(%s unscored)", unscored) : text;
}

char *cell_script_end(const json_t *episode, const char *field)
{
    const json_t *script = json_object_get(episode, field);
    if (field_is_true(script, "timed_out"))
        return text_new("ran out of time");
    return json_is_object(script) ? text_new("exited with status %" PRId64, field_integer(script, "exit_code")) : NULL;
}

/* How many of its tasks could not be prepared. */
static size_t run_failed_tasks(const json_t *run)
{
    const json_t *tasks = json_object_get(run, "tasks");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(tasks); i++)
        count += *field_text(json_array_get(tasks, i), "failure") != '\0';
    return count;
}

static void print_tasks(const json_t *tasks)
{
    static const Column COLUMNS[] = {
        {"TASK", "name", cell_plain, LEFT},
        {"MEAN REWARD", "mean_reward", cell_reward, RIGHT},
        {"VALID EPISODES", "valid_episodes", cell_valid_episodes, RIGHT},
        {"COST", "amount_micros", cell_amount, RIGHT},
        {"UNSCORED", "valid_episodes", cell_unscored, RIGHT},
        {0},
    };
    if (json_array_size(tasks) == 0)
        return;
    print_records(tasks, COLUMNS);
    putchar('\n');
}

/* What follows the count in the episode's line, or NULL if nothing went wrong. */
static char *describe_trouble(const json_t *episode)
{
    const char *task = field_text(episode, "task");
    const char *reason = field_text(episode, "invalid_reason");
    const json_t *command = json_object_get(episode, "command");
    AUTO_FREE char *of_task = *task ? text_new(" of task \"%s\"", task) : text_new("%s", "");
    AUTO_FREE char *ending = cell_script_end(episode, "command");
    if (*reason)
        return text_new("%s: %s", of_task, reason);
    if (field_integer(command, "exit_code") != 0 || field_is_true(command, "timed_out"))
        return text_new("%s: the command %s", of_task, ending);
    return json_is_number(json_object_get(episode, "reward")) ? NULL : text_new("%s: never scored", of_task);
}

/* Equal troubles within a task make one line. Episodes that were retried or extra are not in the run's counts. */
static void print_troubles(const json_t *episodes)
{
    json_auto_t *groups = json_object();
    for (size_t i = 0; i < json_array_size(episodes); i++) {
        json_t *episode = json_array_get(episodes, i);
        AUTO_FREE char *line = describe_trouble(episode);
        if (!line || field_is_true(episode, "retried") || field_is_true(episode, "extra"))
            continue;
        if (!json_object_get(groups, line))
            json_object_set_new(groups, line, json_array());
        json_array_append(json_object_get(groups, line), episode);
    }
    if (json_object_size(groups) > 0)
        putchar('\n');
    const char *line;
    json_t *group;
    json_object_foreach (groups, line, group) {
        const json_t *first = json_array_get(group, 0);
        print_line("%zu %sepisode%s%s", json_array_size(group), *field_text(first, "invalid_reason") ? "invalid " : "",
                   json_array_size(group) == 1 ? "" : "s", line);
        print_line("  deskctl episode show %" PRId64, field_integer(first, "id"));
    }
}

static char *cell_run_time(const json_t *run, const char *field)
{
    json_auto_t *life =
        json_pack("{sO? sO?}", field, json_object_get(run, field), "closed_at", json_object_get(run, "ended_at"));
    return cell_age(life, field);
}

static char *cell_episodes(const json_t *run, const char *field)
{
    AUTO_FREE char *valid = describe_valid(run);
    char *text = text_new("%" PRId64 " ended, %s", field_integer(run, field), valid);
    int64_t planned = field_integer(run, "planned_episodes");
    return planned ? cell_append(text, ", ", "%" PRId64 " planned", planned) : text;
}

static char *cell_extra(const json_t *run, const char *field)
{
    const json_t *extra = json_object_get(run, field);
    return field_integer(extra, "episodes") ? cell_episodes(extra, "episodes") : NULL;
}

static char *cell_cost(const json_t *run, const char *field)
{
    const json_t *cost = json_object_get(run, field);
    AUTO_FREE char *amount = cell_micros(cost, "amount_micros");
    AUTO_FREE char *estimate = cell_micros(cost, "estimate_micros");
    char *text = text_new("%s " COST_NOTICE, amount);
    return field_integer(cost, "estimate_micros") ? cell_append(text, "; ", "the estimate was %s", estimate) : text;
}

static char *cell_cost_part(const json_t *run, const char *field)
{
    const json_t *cost = json_object_get(run, "cost");
    return field_integer(cost, field) ? cell_micros(cost, field) : NULL;
}

void run_report(Command *command, const json_t *run)
{
    static const Column SUMMARY[] = {
        {"Run", "id", cell_plain, LEFT},
        {"Name", "name", cell_plain, LEFT},
        {"Status", "status", cell_plain, LEFT},
        {"Waiting for", "waiting_reason", cell_plain, LEFT},
        {"Reason", "ended_reason", cell_plain, LEFT},
        {"Records", "record", cell_plain, LEFT},
        {"Time", "created_at", cell_run_time, LEFT},
        {"Episodes", "episodes", cell_episodes, LEFT},
        {"Mean reward", "mean_reward", cell_reward, LEFT},
        {"Resets and forks", "extra", cell_extra, LEFT},
        {"Cost", "cost", cell_cost, LEFT},
        {"Of which adjusted", "adjustment_micros", cell_cost_part, LEFT},
        {"Saved states, apart", "states_micros", cell_cost_part, LEFT},
        {0},
    };
    const json_t *tasks = json_object_get(run, "tasks");
    print_tasks(tasks);
    print_record(run, SUMMARY);

    if (run_failed_tasks(run) > 0)
        putchar('\n');
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        if (*field_text(task, "failure"))
            print_line("Task \"%s\" failed: %s", field_text(task, "name"), field_text(task, "failure"));
    }
    json_auto_t *query = json_pack("{ss si}", "run", field_text(run, "id"), "limit", 1000);
    json_auto_t *episodes = api_fetch_list(command, "/v1/episodes", query);
    print_troubles(json_object_get(episodes, "items"));
}

/* Pauses between reads of a run. At the longest, watching uses half the request rate of the lowest tier. */
enum {
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 2000,
};

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    interrupted = true;
}

void run_cancel_on_interrupt(void)
{
    const struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static bool is_running(const json_t *run)
{
    return text_equal(field_text(run, "status"), "running");
}

static char *describe_progress(const json_t *run)
{
    int64_t planned = field_integer(run, "planned_episodes");
    char *text = text_new("%" PRId64, field_integer(run, "episodes"));
    if (planned)
        text = cell_append(text, " of ", "%" PRId64, planned);
    AUTO_FREE char *valid = describe_valid(run);
    text = cell_append(text, " ", "episodes, %s", valid);
    AUTO_FREE char *reward = cell_reward(run, "mean_reward");
    if (reward)
        text = cell_append(text, ", ", "mean reward %s", reward);
    size_t failed = run_failed_tasks(run);
    if (failed)
        text = cell_append(text, ", ", "%zu task%s failed", failed, failed == 1 ? "" : "s");
    const char *obstacle = field_text(run, "waiting_reason");
    return *obstacle ? cell_append(text, "; ", "waiting for %s", obstacle) : text;
}

/* 0 unless stderr is a terminal that can redraw a line. */
static int live_width(void)
{
    struct winsize size;
    const char *terminal = getenv("TERM");
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || (terminal && text_equal(terminal, "dumb")))
        return 0;
    return size.ws_col > 0 ? size.ws_col : 80;
}

static void pause_showing(const json_t *run, const char *progress, int pause_ms)
{
    int width = live_width();
    int64_t planned = field_integer(run, "planned_episodes");
    AUTO_FREE char *line = planned ? meter_format(field_integer(run, "episodes"), planned) : NULL;
    AUTO_FREE char *age = cell_age(run, "created_at");
    line = cell_append(line, "  ", "%s  %s", age, progress);
    if (width)
        fprintf(stderr, "\r%.*s\033[K", width - 1, line);
    usleep((useconds_t)pause_ms * 1000);
    if (width)
        fputs("\r\033[K", stderr);
}

/* For a request that fails while the run is followed. */
static noreturn void stop_following(Command *command, const char *id, const json_t *failure)
{
    int status = failure_report(command, failure);
    notice("the run may still be going on: deskctl run watch %s", id);
    exit(status);
}

/* Cancels the run if deskctl was interrupted, and returns its record as it is then. */
static json_t *read_again(Command *command, const char *id)
{
    AUTO_FREE char *path = text_new("/v1/runs/%s", id);
    if (interrupted) {
        notice("cancelling the run");
        AUTO_RESPONSE Response cancelled = {0};
        /* A conflict means that the run has just ended by itself. */
        if (!api_try_fetch(command, "DELETE", path, NULL, &cancelled) && cancelled.status != 409)
            stop_following(command, id, cancelled.json);
    }
    AUTO_RESPONSE Response response = {0};
    if (!api_try_fetch(command, "GET", path, NULL, &response))
        stop_following(command, id, response.json);
    return json_incref(response.json);
}

static int status_of(const json_t *run)
{
    bool is_whole =
        run_failed_tasks(run) == 0 && field_integer(run, "valid_episodes") == field_integer(run, "episodes");
    if (text_equal(field_text(run, "status"), "finished"))
        return is_whole ? STATUS_DONE : STATUS_FAILED;
    if (strncmp(field_text(run, "ended_reason"), "budget:", strlen("budget:")) == 0)
        return STATUS_REFUSED;
    return interrupted ? STATUS_INTERRUPTED : STATUS_FAILED;
}

int run_watch(Command *command, json_t *run)
{
    const char *id = field_text(run, "id");
    resource_check(command, RUN, id);
    command->patience = WAITS_OUT_RESTARTS;
    json_auto_t *latest = json_incref(run);
    AUTO_FREE char *progress = NULL;
    for (int pause_ms = FIRST_PAUSE_MS; is_running(latest);
         pause_ms = MIN(pause_ms + FIRST_PAUSE_MS, LONGEST_PAUSE_MS)) {
        AUTO_FREE char *before = progress;
        progress = describe_progress(latest);
        if (!live_width() && !(before && text_equal(before, progress)))
            notice("%s", progress);
        pause_showing(latest, progress, interrupted ? 0 : pause_ms);
        json_decref(latest);
        latest = read_again(command, id);
    }
    if (command->json)
        print_json(latest);
    else
        run_report(command, latest);
    return status_of(latest);
}
