/* Scoring episodes, and looking at them. */
#include <inttypes.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "arguments.h"
#include "options.h"
#include "resource.h"
#include "run_report.h"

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
     .help = "The checker, whose last line is the reward (the task's)"},
    {.name = "file",
     .letter = 'f',
     .type = VALUE_LIST,
     .value = "GUEST_PATH",
     .field = "files",
     .help = "Check in a clean copy that is given only this file or folder; may be repeated"},
    {.name = "user", .value = "NAME", .field = "user", .help = "Who runs the checker (root)"},
    {.name = "range", .type = VALUE_RANGE, .value = "MIN,MAX", .field = "range", .help = "Any other reward is invalid"},
    {.name = "reward", .type = VALUE_REAL, .value = "NUMBER", .field = "reward", .help = "Give the reward yourself"},
    {.name = "timeout",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "timeout",
     .help = "How long the checker may take"},
    {.name = "settle",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "settle",
     .help = "How long to wait first for input to take effect (10s)"},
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
    .example = "deskctl verify \"$id\" -f answer -c 'echo 42 | cmp -s - ~user/answer && echo 1 || echo 0'",
    .run = run_verify,
};

static int run_episodes(Command *command)
{
    static const Column COLUMNS[] = {
        {"EPISODE", "id", cell_plain, RIGHT},
        {"DESKTOP", "desktop", cell_plain, LEFT},
        {"NUMBER", "number", cell_plain, RIGHT},
        {"RUN", "run", cell_plain, LEFT},
        {"TASK", "task", cell_plain, LEFT},
        {"ENDED", "ended_at", cell_time, LEFT},
        {"REWARD", "reward", cell_decimal, RIGHT},
        {"RETRIED", "retried", cell_plain, LEFT},
        {"EXTRA", "extra", cell_plain, LEFT},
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

static char *cell_parent(const json_t *episode, const char *field)
{
    const json_t *parent = json_object_get(episode, field);
    if (!json_is_object(parent))
        return NULL;
    return text_new("episode %" PRId64 ", after step %" PRId64, field_integer(parent, "episode"),
                    field_integer(parent, "step"));
}

static void print_stream(const json_t *episode, const char *script, const char *stream)
{
    const char *text = field_text(json_object_get(episode, script), stream);
    if (*text)
        printf("\nThe %s's %s:\n", script, stream);
    while (*text) {
        int length = (int)strcspn(text, "\n");
        print_line("  %.*s", length, text);
        text += length + (text[length] == '\n');
    }
}

static void print_episode(const Command *command, const json_t *episode)
{
    static const Column FIELDS[] = {
        {"Episode", "id", cell_plain, LEFT},
        {"Desktop", "desktop", cell_plain, LEFT},
        {"Number", "number", cell_plain, LEFT},
        {"Run", "run", cell_plain, LEFT},
        {"Task", "task", cell_plain, LEFT},
        {"Parent", "parent", cell_parent, LEFT},
        {"Steps", "steps", cell_plain, LEFT},
        {"Started", "started_at", cell_time, LEFT},
        {"Ended", "ended_at", cell_time, LEFT},
        {"Command", "command", cell_script_end, LEFT},
        {"Settled", "settled", cell_plain, LEFT},
        {"Checker", "checker", cell_script_end, LEFT},
        {"Valid", "valid", cell_plain, LEFT},
        {"Reward", "reward", cell_plain, LEFT},
        {"Cause", "invalid_cause", cell_plain, LEFT},
        {"Reason", "invalid_reason", cell_plain, LEFT},
        {0},
    };
    print_record(episode, FIELDS);
    const json_t *left_out = json_object_get(episode, "left_out");
    for (size_t i = 0; i < json_array_size(left_out); i++)
        print_line("Left out of the clean copy: %s", json_string_value(json_array_get(left_out, i)));
    print_stream(episode, "command", "stdout");
    print_stream(episode, "command", "stderr");
    print_stream(episode, "checker", "stdout");
    print_stream(episode, "checker", "stderr");
}

static int run_show(Command *command)
{
    int64_t id = 0;
    char route[ROUTE_SIZE];
    if (!text_to_integer(command->operands[0], 1, INT64_MAX, &id))
        return fail_usage(command, "\"%s\" is not an episode's id, which is a number", command->operands[0]);
    return api_show(command, "GET", TEXT_FORMAT(route, "/v1/episodes/%" PRId64, id), print_episode);
}

const Verb verb_episode_show = {
    .name = "episode show",
    .operands = "EPISODE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show an episode, with what its command and its checker wrote",
    .example = "deskctl episode show 12",
    .run = run_show,
};
