/* Scoring episodes, looking at them, and what they cost. */
#include <inttypes.h>
#include <string.h>

#include "recordings.h"
#include "run_report.h"

static void print_reward(Command *command, const json_t *verdict)
{
    AUTO_FREE char *reward = cell_plain(verdict, "reward");
    if (reward)
        print_line("%s", reward);
}

static int run_verify(Command *command)
{
    if (json_object_get(command->fields, "command") && json_object_get(command->fields, "reward"))
        exit_usage(command, "give --command or --reward, not both");
    json_auto_t *verdict = verb_fetch(command, command->verb->route);
    verb_print(command, verdict);
    if (field_is_true(verdict, "valid"))
        return STATUS_DONE;
    notice("the episode is invalid: %s", field_text(verdict, "invalid_reason"));
    return STATUS_FAILED;
}

const Verb verb_verify = {
    .name = "verify",
    .operands = "DESKTOP",
    .options = {{"command", VALUE_TEXT, "LINE", .letter = 'c',
                 .help = "The checker, whose last line is the reward (the task's)"},
                {"file", VALUE_LIST, "GUEST_PATH", .letter = 'f', .field = "files",
                 .help = "Check in a clean copy that is given only this file or folder; may be repeated"},
                {"user", VALUE_TEXT, "NAME", .help = "Who runs the checker (root)"},
                {"range", VALUE_RANGE, "MIN,MAX", .help = "Any other reward is invalid"},
                {"reward", VALUE_REAL, "NUMBER", .help = "Give the reward yourself"},
                {"timeout", VALUE_DURATION, "DURATION", .help = "How long the checker may take"},
                {"settle", VALUE_DURATION, "DURATION",
                 .help = "How long to wait first for input to take effect (10s)"}},
    .summary = "End a desktop's episode and print its reward",
    .details = "The desktop stays open, and a repeat gives the same. Exits 1 if the episode is invalid.",
    .example = "deskctl verify \"$id\" -f answer -c 'echo 42 | cmp -s - ~user/answer && echo 1 || echo 0'",
    .route = {"POST", DESKTOP, "/verify"},
    .print = print_reward,
    .run = run_verify,
};

const Verb verb_episodes = {
    .name = "episodes",
    .options = {RUN_FILTER_OPTION,
                {"task", VALUE_TEXT, "NAME", .help = "Only those of this task of the run"},
                {"parent", VALUE_INTEGER, "EPISODE", .help = "Only those that began from this episode"},
                {"parent-step", VALUE_INTEGER, "N", .field = "parent_step",
                 .help = "And after this many of its steps"}},
    .summary = "List the episodes that have ended",
    .example = "deskctl episodes --run \"$run\"",
    .route = {"GET", .path = "/v1/episodes"},
    .columns = {{"EPISODE", "id", cell_plain, RIGHT},
                {"DESKTOP", "desktop", cell_plain, LEFT},
                {"NUMBER", "number", cell_plain, RIGHT},
                {"RUN", "run", cell_plain, LEFT},
                {"TASK", "task", cell_plain, LEFT},
                {"ENDED", "ended_at", cell_time, LEFT},
                {"REWARD", "reward", cell_reward, RIGHT},
                {"RETRIED", "retried", cell_plain, LEFT},
                {"EXTRA", "extra", cell_plain, LEFT},
                {"INVALID", "invalid_reason", cell_plain, LEFT}},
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

static void print_script_output(Command *command, const json_t *episode)
{
    const json_t *left_out = json_object_get(episode, "left_out");
    for (size_t i = 0; i < json_array_size(left_out); i++)
        print_line("Left out of the clean copy: %s", json_string_value(json_array_get(left_out, i)));
    print_stream(episode, "command", "stdout");
    print_stream(episode, "command", "stderr");
    print_stream(episode, "checker", "stdout");
    print_stream(episode, "checker", "stderr");
}

const Verb verb_episode_show = {
    .name = "episode show",
    .operands = "EPISODE",
    .summary = "Show an episode, with what its command and its checker wrote",
    .example = "deskctl episode show 12",
    .route = {"GET", EPISODE, ""},
    .columns = {{"Episode", "id", cell_plain, LEFT},
                {"Desktop", "desktop", cell_plain, LEFT},
                {"Number", "number", cell_plain, LEFT},
                {"Run", "run", cell_plain, LEFT},
                {"Task", "task", cell_plain, LEFT},
                {"Parent", "parent", cell_parent, LEFT},
                {"Steps", "steps", cell_plain, LEFT},
                {"Recording", "recording", cell_recording, LEFT},
                {"Started", "started_at", cell_time, LEFT},
                {"Ended", "ended_at", cell_time, LEFT},
                {"Command", "command", cell_script_end, LEFT},
                {"Settled", "settled", cell_plain, LEFT},
                {"Checker", "checker", cell_script_end, LEFT},
                {"Valid", "valid", cell_plain, LEFT},
                {"Reward", "reward", cell_plain, LEFT},
                {"Cause", "invalid_cause", cell_plain, LEFT},
                {"Reason", "invalid_reason", cell_plain, LEFT}},
    .one_record = true,
    .print = print_script_output,
};

static int print_prometheus(Command *command)
{
    if (command->json || command->operand_count > 0)
        exit_usage(command, "--prometheus goes with neither --json nor a desktop");
    AUTO_RESPONSE Response response = {0};
    api_transfer(command, "GET", "/metrics", NULL, NULL, &response);
    fwrite(response.bytes, 1, response.size, stdout);
    return STATUS_DONE;
}

static int run_metrics(Command *command)
{
    if (command_has(command, "prometheus"))
        return print_prometheus(command);
    return command->operand_count > 0 ? verb_send_to(command, (Route){"GET", DESKTOP, "/metrics"}) : verb_send(command);
}

const Verb verb_metrics = {
    .name = "metrics",
    .operands = "[DESKTOP]",
    .options = {{"prometheus", VALUE_FLAG, .local = true, .help = "Print the host's Prometheus metrics instead"}},
    .summary = "Show episodes and what each has cost",
    .details = "Covers the window since the daemon's start or the last reset, or one desktop's share of it.",
    .example = "deskctl metrics",
    .route = {"GET", .path = "/v1/metrics"},
    .columns = {{"Window", "wall_seconds", cell_duration, LEFT},
                {"Desktop time", "desktop_seconds", cell_duration, LEFT},
                {"Episodes", "episodes", cell_plain, LEFT},
                {"Valid episodes", "valid_episodes", cell_plain, LEFT},
                {"Verified rewards", "verified_rewards", cell_plain, LEFT},
                {"Mean reward", "mean_reward", cell_reward, LEFT},
                {"Share of host cost", "host_cost_micros", cell_micros, LEFT},
                {"Per valid episode", "cost_per_valid_episode_micros", cell_micros, LEFT},
                {"Per verified reward", "cost_per_verified_reward_micros", cell_micros, LEFT}},
    .one_record = true,
    .print = print_money_note,
    .run = run_metrics,
};

const Verb verb_metrics_reset = {
    .name = "metrics reset",
    .summary = "Begin a new window",
    .details = "The ledger and the quotas are not touched.",
    .example = "deskctl metrics reset && deskctl run tasks.json && deskctl metrics",
    .route = {"POST", .path = "/v1/metrics/reset"},
};
