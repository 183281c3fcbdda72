/* Episodes, and their scoring: run the checker, see whether the desktop broke, commit the verdict. */
#include "run.h"

typedef struct Verification {
    Operation operation; /* its text is the checker */
    int64_t timeout_ms;
    bool has_reward;
    double reward;
    char invalid_reason[TITLE_SIZE];
} Verification;

void episode_begin(Supervisor *supervisor, Resource *desktop)
{
    Record *record = &desktop->record;
    if (!record->job || !run_job_prepares(run_find(supervisor, record->run), record->job))
        record->episode = (Episode){.number = record->episode.number + 1, .started_at_ms = supervisor->now_ms};
}

static bool is_open(const Episode *episode)
{
    return episode->number > 0 && !episode->ended_at_ms;
}

void episode_end(Supervisor *supervisor, Resource *desktop, const double *reward, const char *invalid_reason)
{
    Record *record = &desktop->record;
    Episode *episode = &record->episode;
    if (!is_open(episode))
        return;
    episode->ended_at_ms = supervisor->now_ms;
    episode->has_reward = reward && !*invalid_reason;
    episode->reward = episode->has_reward ? *reward : 0;
    TEXT_COPY(episode->invalid_reason, invalid_reason);

    EpisodeRow row = {.episode = *episode};
    TEXT_COPY(row.desktop, record->id);
    TEXT_COPY(row.workspace, record->workspace);
    TEXT_COPY(row.run, record->run);
    TEXT_COPY(row.task, record->task);
    journal_write(supervisor, CHANGE_EPISODE, &row, NULL);
    score_add(&desktop->workspace->window.score, episode);
    score_add(&desktop->window_score, episode);
    run_note_episode(supervisor, record);
}

void script_describe_failure(const char *what, const ShellResult *result, char *text, size_t size)
{
    if (result->timed_out)
        text_format(text, size, "%s ran out of time", what);
    else
        text_format(text, size, "%s exited with status %d%s%s", what, result->exit_code, *result->errors ? ": " : "",
                    last_line(result->errors));
}

/* A checker that deskd itself cut short has said nothing about the episode. */
static bool may_go_on(Operation *operation)
{
    supervisor_catch_up(operation->supervisor);
    if (operation_is_intact(operation) && supervisor_takes_changes(operation->supervisor, &operation->refusal))
        return true;
    operation_conclude(operation);
    return false;
}

static void on_inspected(void *context, const ShellResult *result, const Error *error)
{
    Verification *verification = context;
    Operation *operation = &verification->operation;
    if (!may_go_on(operation))
        return;
    if (error || result->timed_out || *result->output)
        TEXT_FORMAT(verification->invalid_reason, "the desktop broke: %s",
                    error               ? error->message
                    : result->timed_out ? "it stopped answering"
                                        : last_line(result->output));

    Resource *desktop = operation->results[0];
    const Episode *episode = &desktop->record.episode;
    episode_end(operation->supervisor, desktop, verification->has_reward ? &verification->reward : NULL,
                verification->invalid_reason);
    resource_write(operation->supervisor, desktop);
    event_about(operation->supervisor, &desktop->record, "verified",
                json_pack("{sb so so}", "valid", !*episode->invalid_reason, "reward",
                          episode->has_reward ? json_real(episode->reward) : json_null(), "invalid_reason",
                          event_text(episode->invalid_reason)));
    operation_conclude(operation);
}

static void inspect(Operation *operation)
{
    Shell *shell = operation->supervisor->shell;
    shell->inspect(shell, operation->results[0]->record.machine, on_inspected, operation);
}

static void on_checked(void *context, const ShellResult *result, const Error *error)
{
    Verification *verification = context;
    if (!may_go_on(context))
        return;
    char *reason = verification->invalid_reason;
    size_t size = sizeof(verification->invalid_reason);
    if (error)
        text_format(reason, size, "the checker could not run: %s", error->message);
    else if (result->exit_code != 0 || result->timed_out)
        script_describe_failure("the checker", result, reason, size);
    else if (!(verification->has_reward = reward_parse(result->output, &verification->reward)))
        text_format(reason, size, "the checker's last line is not a number: %s", last_line(result->output));
    inspect(context);
}

static void check(Operation *operation)
{
    const Record *record = &operation->results[0]->record;
    Shell *shell = operation->supervisor->shell;
    if (!is_open(&record->episode) || !supervisor_takes_changes(operation->supervisor, &operation->refusal))
        operation_conclude(operation);
    else if (operation->text)
        shell->run(shell, record->machine, operation->text, true, ((Verification *)operation)->timeout_ms, on_checked,
                   operation);
    else
        inspect(operation);
}

static bool can_be_scored(const Record *record, bool has_means, Refusal *refusal)
{
    if (!record_is_ready(record, refusal))
        return false;
    if (record->episode.number == 0)
        return refuse(refusal, REFUSAL_CONFLICT, "desktop %s prepares a task, and has no episode.", record->id);
    if (has_means || !is_open(&record->episode))
        return true;
    refuse(refusal, REFUSAL_INVALID_REQUEST,
           "\"command\" or \"reward\" is required: this desktop has no task's checker.");
    TEXT_COPY(refusal->field, "command");
    return false;
}

void supervisor_verify(Supervisor *supervisor, Resource *desktop, const Scoring *scoring, Reply reply)
{
    const Task *task = run_task_of_desktop(supervisor, &desktop->record);
    const char *checker = scoring->checker || scoring->reward || !task ? scoring->checker : task_script(task, "verify");
    Refusal refusal;
    if (!can_be_scored(&desktop->record, checker || scoring->reward || task, &refusal)) {
        reply_refusal(reply, &refusal, desktop);
        return;
    }

    Verification *verification = operation_new(supervisor, sizeof(Verification), NULL, reply);
    verification->operation.text = checker ? text_new("%s", checker) : NULL;
    verification->timeout_ms = scoring->timeout_ms;
    verification->has_reward = scoring->reward;
    verification->reward = scoring->reward ? *scoring->reward : 0;
    operation_add_result(&verification->operation, desktop);
    operation_take_turn(&verification->operation, desktop, check);
}
