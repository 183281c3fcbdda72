#include "run_report.h"

#include <inttypes.h>

#include <deskd/memory.h>
#include <deskd/text.h>

char *cell_valid_episodes(const json_t *record, const char *field)
{
    return text_new("%" PRId64 "/%" PRId64, field_integer(record, field), field_integer(record, "episodes"));
}

size_t run_failed_tasks(const json_t *run)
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
        {"MEAN REWARD", "mean_reward", cell_decimal, RIGHT},
        {"VALID EPISODES", "valid_episodes", cell_valid_episodes, RIGHT},
        {"COST", "amount_micros", cell_amount, RIGHT},
        {0},
    };
    if (json_array_size(tasks) == 0)
        return;
    print_records(tasks, COLUMNS);
    putchar('\n');
}

/* Equal reasons within a task make one line. An episode that was retried is not one of the run's. */
static void print_invalid(const json_t *episodes)
{
    json_auto_t *counts = json_object();
    for (size_t i = 0; i < json_array_size(episodes); i++) {
        const json_t *episode = json_array_get(episodes, i);
        const char *task = field_text(episode, "task");
        const char *reason = field_text(episode, "invalid_reason");
        if (!*reason || json_is_true(json_object_get(episode, "retried")))
            continue;
        AUTO_FREE char *line = *task ? text_new(" of task \"%s\": %s", task, reason) : text_new(": %s", reason);
        json_object_set_new(counts, line, json_integer(field_integer(counts, line) + 1));
    }
    const char *line;
    json_t *count;
    json_object_foreach (counts, line, count)
        print_line("%" JSON_INTEGER_FORMAT " invalid episode%s%s", json_integer_value(count),
                   json_integer_value(count) == 1 ? "" : "s", line);
}

static void print_failures(const json_t *tasks)
{
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        if (*field_text(task, "failure"))
            print_line("Task \"%s\" failed: %s", field_text(task, "name"), field_text(task, "failure"));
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
    char *text = text_new("%" PRId64 " ended, %" PRId64 " valid", field_integer(run, field),
                          field_integer(run, "valid_episodes"));
    int64_t planned = field_integer(run, "planned_episodes");
    return planned ? cell_append(text, ", ", "%" PRId64 " planned", planned) : text;
}

static char *cell_cost(const json_t *run, const char *field)
{
    const json_t *cost = json_object_get(run, field);
    AUTO_FREE char *amount = cell_micros(cost, "amount_micros");
    AUTO_FREE char *estimate = cell_micros(cost, "estimate_micros");
    char *text = text_new("%s " COST_NOTICE, amount);
    return field_integer(cost, "estimate_micros") ? cell_append(text, "; ", "the estimate was %s", estimate) : text;
}

int run_report(Command *command, const json_t *run)
{
    static const Column SUMMARY[] = {
        {"Run", "id", cell_plain, LEFT},
        {"Name", "name", cell_plain, LEFT},
        {"Status", "status", cell_plain, LEFT},
        {"Reason", "ended_reason", cell_plain, LEFT},
        {"Time", "created_at", cell_run_time, LEFT},
        {"Episodes", "episodes", cell_episodes, LEFT},
        {"Mean reward", "mean_reward", cell_decimal, LEFT},
        {"Cost", "cost", cell_cost, LEFT},
        {0},
    };
    if (command->json) {
        print_json(run);
        return STATUS_DONE;
    }
    print_tasks(json_object_get(run, "tasks"));
    print_record(run, SUMMARY);

    bool has_invalid = field_integer(run, "valid_episodes") < field_integer(run, "episodes");
    if (has_invalid || run_failed_tasks(run) > 0)
        putchar('\n');
    print_failures(json_object_get(run, "tasks"));
    if (!has_invalid)
        return STATUS_DONE;
    json_auto_t *query = json_pack("{ss si}", "run", field_text(run, "id"), "limit", 1000);
    json_auto_t *episodes = NULL;
    int status = api_fetch_list(command, "/v1/episodes", query, &episodes);
    print_invalid(json_object_get(episodes, "items"));
    return status;
}
