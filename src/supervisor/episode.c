/* The life of an episode. verify.c scores it. */
#include "run.h"

#include <string.h>

#include <deskd/memory.h>

const char *episode_snapshot(const Record *desktop)
{
    return id_is(ID_SNAPSHOT, desktop->episode_origin) ? desktop->episode_origin : "";
}

void episode_begin(Supervisor *supervisor, Resource *desktop, const Record *origin)
{
    Record *record = &desktop->record;
    const Run *run = run_find(supervisor, record->run);
    if (record->job && run_job_prepares(run, record->job))
        return;
    int64_t number = record->episode.number + 1;
    record->episode = (Episode){
        .id = ++supervisor->last_episode_id,
        .number = number,
        .parent = origin->captured_at,
        .started_at_ms = supervisor->now_ms,
        .is_extra = run && run->record.task_count > 0 && (!record->job || number > 1),
    };
    TEXT_COPY(record->episode_origin, *origin->snapshot ? origin->snapshot : origin->image_id);
    *record->episode_scoring = '\0';
}

void supervisor_count_step(Resource *desktop)
{
    desktop->record.episode.steps += episode_is_open(&desktop->record.episode);
}

void episode_end(Supervisor *supervisor, Resource *desktop, const double *reward)
{
    Record *record = &desktop->record;
    Episode *episode = &record->episode;
    if (!episode_is_open(episode))
        return;
    episode->ended_at_ms = supervisor->now_ms;
    episode->has_reward = reward;
    episode->reward = reward ? *reward : 0;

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

void episode_end_invalid(Supervisor *supervisor, Resource *desktop, InvalidCause cause, const char *reason)
{
    Episode *episode = &desktop->record.episode;
    if (!episode_is_open(episode))
        return;
    episode->invalid_cause = cause;
    TEXT_COPY(episode->invalid_reason, reason);
    episode_end(supervisor, desktop, NULL);
}

void episode_end_with_desktop(Supervisor *supervisor, Resource *desktop)
{
    const Record *record = &desktop->record;
    bool failed = record->close_cause == CLOSE_FAILURE;
    InvalidCause cause = failed && strstr(record->closed_reason, GUEST_POWERED_OFF) ? INVALID_GUEST : INVALID_HOST;
    /* One that deskd drives would have been scored by now, had it not been cut short. */
    if (failed || run_drives(supervisor, record))
        episode_end_invalid(supervisor, desktop, cause, record->closed_reason);
    else
        episode_end(supervisor, desktop, NULL);
}

ScriptExit episode_keep_output(Supervisor *supervisor, const Record *desktop, const char *script,
                               const ShellResult *result, json_t *more)
{
    OutputRow row = {.episode = desktop->episode.id};
    TEXT_COPY(row.workspace, desktop->workspace);
    TEXT_COPY(row.script, script);
    json_auto_t *output = json_pack("{ss ss}", "stdout", result->output, "stderr", result->errors);
    json_object_update_new(output, more);
    AUTO_FREE char *text = memory_checked(json_dumps(output, JSON_COMPACT));
    journal_write(supervisor, CHANGE_OUTPUT, &row, text);
    return (ScriptExit){true, result->timed_out, result->exit_code};
}

void script_describe_failure(const char *what, const ShellResult *result, char *text, size_t size)
{
    AUTO_FREE char *complaint = last_line(result->errors);
    if (result->timed_out)
        text_format(text, size, "%s ran out of time", what);
    else
        text_format(text, size, "%s exited with status %d%s%s", what, result->exit_code, *complaint ? ": " : "",
                    complaint);
}
