/* The supervisor's part in recordings: it says which episodes are recorded and on what terms, and counts what they
 * take. It never sees their contents, which are the recorder's. */
#pragma once

#include <deskd/supervisor_leases.h>

/* Told only of episodes that are recorded. */
typedef struct EpisodeListener {
    void (*checker_begins)(void *context, Lease *desktop);
    void (*ended)(void *context, const LeaseRecord *desktop);
    void *context;
} EpisodeListener;

void supervisor_follow_episodes(Supervisor *supervisor, EpisodeListener listener);

/* Whether its episode is open and recorded, and that recording has not been stopped. */
bool desktop_is_recording(const Lease *desktop);
/* Does nothing unless that is the desktop's latest episode. */
void supervisor_stop_recording(Supervisor *supervisor, const char *desktop, int64_t episode);
void supervisor_report_cut(Supervisor *supervisor, const char *workspace, const char *desktop, int64_t episode,
                           const char *reason);

/* Recordings give way first: they stop while the disk is still roomy enough that no desktop is frozen for it. */
bool supervisor_has_disk_for_recordings(const Supervisor *supervisor);
/* How much all of the workspace's recordings may take. */
int64_t supervisor_recording_room(const Supervisor *supervisor, const char *workspace);
/* A workspace that a restored database does not have gets the default. */
int64_t supervisor_recording_ttl_ms(const Supervisor *supervisor, const char *workspace);
void supervisor_count_recordings(Supervisor *supervisor, const char *workspace, int64_t bytes);

/* After a crash or a restore, recordings can be ahead of the database. */

/* Returns whether that episode is still open, and then counts at least so many steps in it. */
bool supervisor_continue_episode(Supervisor *supervisor, const char *desktop, int64_t episode, int64_t steps);
void supervisor_skip_episode_ids(Supervisor *supervisor, int64_t through);
