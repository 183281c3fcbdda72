/* The life of an episode. verify.c scores it. */
#include "internal.h"

#include <deskd/disk.h>

const char *episode_snapshot(const LeaseRecord *desktop)
{
    return id_is(ID_SNAPSHOT, desktop->desktop.episode_origin) ? desktop->desktop.episode_origin : "";
}

void episode_begin(Supervisor *supervisor, Lease *desktop, const LeaseRecord *origin)
{
    desktop->held_ms = 0;
    if (desktop->purpose == FOR_PREPARATION)
        return;
    DesktopRecord *record = &desktop->record.desktop;
    const Group *group = group_find(supervisor, desktop->record.run);
    int64_t number = record->episode.number + 1;
    record->episode = (Episode){
        .id = ++supervisor->leases->last_episode_id,
        .number = number,
        .parent = origin->captured_at,
        .started_at_ms = supervisor->now_ms,
        .is_extra = group && group->has_tasks && (!record->job || number > 1),
        .is_recorded = record->records,
    };
    TEXT_COPY(record->episode_origin, *origin->snapshot ? origin->snapshot : origin->image_id);
    *record->episode_scoring = '\0';
    record->late_steps = 0;
    stored_release(supervisor, &desktop->episode_origin);
    desktop->episode_origin =
        stored_hold(supervisor, desktop->holdings->workspace, origin->snapshot, &origin->image_files);
}

void supervisor_count_step(Lease *desktop)
{
    DesktopRecord *record = &desktop->record.desktop;
    if (episode_is_open(&record->episode))
        record->episode.steps++;
    else if (record->episode.id)
        record->late_steps++;
}

void episode_end(Supervisor *supervisor, Lease *desktop, const double *reward)
{
    LeaseRecord *record = &desktop->record;
    Episode *episode = &record->desktop.episode;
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
    const EpisodeListener *listener = &supervisor->leases->episode_listener;
    if (episode->is_recorded && listener->ended)
        listener->ended(listener->context, record);
    score_add(&desktop->holdings->score, episode);
    score_add(&desktop->score, episode);
    const Group *group = group_find(supervisor, record->run);
    if (group && !episode->is_retried)
        group->listener->episode_ended(supervisor, group->context, record);
}

void episode_end_invalid(Supervisor *supervisor, Lease *desktop, InvalidCause cause, const char *reason)
{
    Episode *episode = &desktop->record.desktop.episode;
    if (!episode_is_open(episode))
        return;
    episode->invalid_cause = cause;
    TEXT_COPY(episode->invalid_reason, reason);
    episode_end(supervisor, desktop, NULL);
}

void episode_end_with_desktop(Supervisor *supervisor, Lease *desktop)
{
    LeaseRecord *record = &desktop->record;
    Episode *episode = &record->desktop.episode;
    bool failed = record->close_cause == CLOSE_FAILURE;
    FrozenCause frozen = record->desktop.frozen_cause;
    /* Another desktop of its workspace may have used up the limit. */
    bool wrote_too_much = !failed && frozen == FROZEN_DISK_LIMIT && record->desktop.disk_bytes >= DISK_LIGHT_BYTES;
    InvalidCause cause = desktop->has_powered_off || wrote_too_much ? INVALID_GUEST : INVALID_HOST;
    bool lost_its_time = record->close_cause == CLOSE_TTL && (frozen || desktop->held_ms > 0);
    bool never_started = false;

    const Group *group = group_find(supervisor, record->run);
    if (group && group->is_open) {
        episode->is_retried = group->listener->closed(supervisor, group->context, record,
                                                      (failed || lost_its_time) && cause == INVALID_HOST);
        /* A job's copy is one of the run's episodes even if it never ran. */
        never_started = record->desktop.job && episode->number == 0 && !episode->is_retried;
    }
    if (never_started)
        episode_begin(supervisor, desktop, record);
    char reason[TITLE_SIZE];
    if (frozen && !failed)
        episode_end_invalid(supervisor, desktop, cause,
                            TEXT_FORMAT(reason, "it was frozen: %s", frozen_reason(frozen)));
    /* One that deskd drives would have been scored by now, had it not been cut short. */
    else if (failed || never_started || desktop->purpose != FOR_CLIENT)
        episode_end_invalid(supervisor, desktop, cause, record->closed_reason);
    else
        episode_end(supervisor, desktop, NULL);
}

ScriptExit episode_keep_output(Supervisor *supervisor, const LeaseRecord *desktop, const char *script,
                               const ShellResult *result, json_t *more)
{
    OutputRow row = {.episode = desktop->desktop.episode.id};
    TEXT_COPY(row.workspace, desktop->workspace);
    TEXT_COPY(row.script, script);
    json_auto_t *output = json_pack("{ss ss}", "stdout", result->output, "stderr", result->errors);
    json_object_update_new(output, more);
    AUTO_FREE char *text = memory_checked(json_dumps(output, JSON_COMPACT));
    journal_write(supervisor, CHANGE_OUTPUT, &row, text);
    return (ScriptExit){true, result->timed_out, result->exit_code};
}

void episode_keep_command(Supervisor *supervisor, Lease *desktop, const ShellResult *result)
{
    Episode *episode = &desktop->record.desktop.episode;
    if (episode_is_open(episode))
        episode->command = episode_keep_output(supervisor, &desktop->record, "command", result, NULL);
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
