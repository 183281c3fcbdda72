/* Keeps the steps of recorded episodes, and frees them when they are deleted or have expired.
 *
 * Nothing here waits or fails, so no step does for its recording: entries go in order to a thread of their own, and one
 * that cannot be kept cuts its recording. Everything is called on the event loop's thread. */
#pragma once

#include <systemd/sd-event.h>

#include <deskd/recordings.h>
#include <deskd/supervisor_recordings.h>

typedef struct Recorder Recorder;

/* Makes the supervisor's episodes and the file at `path` agree. A file that cannot be used is logged and tried again.
 */
int recorder_new(sd_event *event, Supervisor *supervisor, Hypervisor *hypervisor, const char *path, Recorder **recorder,
                 Error *error);
/* Whether all that it was given is written. */
bool recorder_is_settled(const Recorder *recorder);
/* Once it is settled. NULL is ignored. */
void recorder_free(Recorder *recorder);

/* An entry for the desktop's episode, at its latest step. */
Entry recorder_entry(EntryKind kind, const LeaseRecord *desktop);
/* Copies the entry, with its text and pictures. */
void recorder_add(Recorder *recorder, const Entry *entry);

/* With NULL after a success. */
typedef void (*RecorderDone)(void *context, const Error *error);

/* Done, perhaps at once, when readers see all that the workspace added before. */
void recorder_flush(Recorder *recorder, const char *workspace, RecorderDone done, void *context);
/* Done when its room is free. An episode that is still open is recorded no further. */
void recorder_delete(Recorder *recorder, const EpisodeRow *episode, RecorderDone done, void *context);
