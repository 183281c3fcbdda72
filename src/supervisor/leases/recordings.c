#include "internal.h"

#include <sys/param.h>

#include <deskd/disk.h>

void supervisor_follow_episodes(Supervisor *supervisor, EpisodeListener listener)
{
    supervisor->leases->episode_listener = listener;
}

bool desktop_is_recording(const Lease *desktop)
{
    const Episode *episode = &desktop->record.desktop.episode;
    return episode->is_recorded && episode_is_open(episode) && desktop->stopped_recording != episode->id;
}

static Lease *find_in_episode(const Supervisor *supervisor, const char *desktop, int64_t episode)
{
    Lease *lease = supervisor_find_lease(supervisor, desktop);
    return lease && lease->record.desktop.episode.id == episode ? lease : NULL;
}

void supervisor_stop_recording(Supervisor *supervisor, const char *desktop, int64_t episode)
{
    Lease *lease = find_in_episode(supervisor, desktop, episode);
    if (lease)
        lease->stopped_recording = episode;
}

void supervisor_report_cut(Supervisor *supervisor, const char *workspace, const char *desktop, int64_t episode,
                           const char *reason)
{
    journal_write_event(
        supervisor, workspace, "recording_cut",
        json_pack("{ss sI so}", "resource", desktop, "episode", (json_int_t)episode, "message", event_text(reason)));
}

bool supervisor_has_disk_for_recordings(const Supervisor *supervisor)
{
    HostRoom room;
    supervisor->hypervisor->room(supervisor->hypervisor, &room);
    return disk_is_roomy(
        &(DiskFacts){room.disk_available_mib << 20, .reserve_bytes = supervisor->caps.min_free_disk_mib << 20});
}

int64_t supervisor_recording_room(const Supervisor *supervisor, const char *workspace)
{
    const Holdings *holdings = holdings_find(supervisor, workspace);
    int64_t limit = account_limit(supervisor, holdings->workspace, LIMIT_STORAGE_BYTES);
    if (limit == UNLIMITED)
        return UNLIMITED;
    return limit - holdings_account(supervisor, holdings, NULL).used[LIMIT_STORAGE_BYTES] + holdings->recording_bytes;
}

int64_t supervisor_recording_ttl_ms(const Supervisor *supervisor, const char *workspace)
{
    const Holdings *holdings = holdings_find(supervisor, workspace);
    int64_t ttl = holdings ? account_limit(supervisor, holdings->workspace, LIMIT_RECORDING_TTL)
                           : limit_rows[LIMIT_RECORDING_TTL].initial;
    return ttl > NEVER_MS / SECOND_MS / 2 ? NEVER_MS : ttl * SECOND_MS;
}

void supervisor_count_recordings(Supervisor *supervisor, const char *workspace, int64_t bytes)
{
    Holdings *holdings = holdings_find(supervisor, workspace);
    if (!holdings || holdings->recording_bytes == bytes)
        return;
    holdings->recording_bytes = bytes;
    holdings_review_by(supervisor, holdings, supervisor->now_ms + SECOND_MS); /* for the warnings */
}

bool supervisor_continue_episode(Supervisor *supervisor, const char *desktop, int64_t episode, int64_t steps)
{
    Lease *lease = find_in_episode(supervisor, desktop, episode);
    Episode *latest = lease ? &lease->record.desktop.episode : NULL;
    if (!latest || !episode_is_open(latest))
        return false;
    latest->steps = MAX(latest->steps, steps);
    return true;
}

void supervisor_skip_episode_ids(Supervisor *supervisor, int64_t through)
{
    supervisor->leases->last_episode_id = MAX(supervisor->leases->last_episode_id, through);
}
