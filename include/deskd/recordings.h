/* The file of recordings. Every call here blocks.
 *
 * It is a second database, so that pictures neither slow the ledger's commits nor swell its backups. It has one writing
 * connection of its own, and the store's reading connections read it too.
 *
 *   1. A recording's steps are the first of its episode's, with no gap. One that would leave a gap cuts it.
 *   2. A workspace holds equal pictures once, for as long as one of its recordings shows them. */
#pragma once

#include <deskd/queries.h>
#include <deskd/screen.h>
#include <deskd/step.h>

#define RECORDINGS_FILE "recordings.db"

enum {
    PICTURE_NAME_SIZE = 37, /* 32 hex digits, and ".png" or ".jpg" */
};

typedef enum RecordingStatus {
    RECORDING_KEPT,
    RECORDING_CUT, /* what it has is kept, and it takes no more */
    RECORDING_DELETED,
    RECORDING_EXPIRED,
} RecordingStatus;

extern const char *const recording_status_names[];
extern const char *const step_kind_names[];

#define STEPS_WERE_LOST "deskd could not write the next step, or stopped before it had"

typedef struct RecordingRow {
    int64_t episode;
    char workspace[NAME_SIZE];
    char desktop[ID_SIZE];
    RecordingStatus status;
    char reason[TITLE_SIZE]; /* why it was cut or, if it is kept, interrupted */
    int64_t steps;
    int64_t ended_at_ms; /* of its episode; 0 while that is open */

    /* Only from store_find_recording: */
    int64_t bytes; /* with the whole of the pictures that it shares */
    char final_picture[PICTURE_NAME_SIZE];
} RecordingRow;

typedef struct StepRow {
    int64_t episode;
    int64_t number;
    StepKind kind;
    char operation[NAME_SIZE];
    bool by_viewer;
    int64_t at_ms;
    int64_t ended_at_ms;
} StepRow;

/* Where a picture stands around a step. From 0 up, a place is the index of the action that took it. */
#define PLACE_BEFORE (-1)  /* the last whole picture that the step's caller had got */
#define PLACE_CLOSING 1000 /* it came with the step's answer */
#define PLACE_AFTER 1001   /* the latest that its caller got before the next step */
#define PLACE_SCORED 1002  /* nobody got it: the screen as the checker began */

typedef struct Picture {
    int place;
    bool is_zoomed;
    PictureFormat format;
    void *bytes;
    size_t size;
} Picture;

typedef enum EntryKind {
    ENTRY_BEGIN,   /* of a step, with its request as `text` */
    ENTRY_FINISH,  /* of a step, with its outcome as `text`, and its pictures */
    ENTRY_PICTURE, /* after the step of that number, which may be 0 */
    ENTRY_CUT,
    ENTRY_INTERRUPT, /* entries may have been lost, though no gap shows */
    ENTRY_END,       /* of the episode */
    ENTRY_DELETE,
} EntryKind;

/* One thing to write in a recording. */
typedef struct Entry {
    EntryKind kind;
    RecordingRow recording; /* whose it is, and the `reason` or the `ended_at_ms` that it brings */
    Moment parent;
    StepRow step;
    char *text; /* JSON */
    Picture *pictures;
    size_t picture_count;
    int64_t room_bytes; /* that all the workspace's recordings may take */
} Entry;

typedef struct RecordingUse {
    char workspace[NAME_SIZE];
    int64_t bytes;
    int64_t oldest_end_ms; /* among those that are yet to be freed, or NEVER_MS. A deleted one ended long ago */
} RecordingUse;

/* Writing */

/* Close it with store_close. */
int store_open_recordings(const char *path, Store **store, Error *error);
/* Notes whether entries may be on their way to the file from now on, and returns 1 if that was so until now. */
int store_set_recording(Store *store, bool is_on, Error *error);
/* Writes all of the entry, or nothing if its recording takes no more. If it does not fit or cannot be written, that
 * cuts the recording. Returns 1 if this call cut it, and then the entry has the `reason`. Fails if even that was not
 * written. */
int store_record(Store *store, Entry *entry, Error *error);
/* Frees a little of the workspace's recordings that were deleted or ended before then. Returns 0 if none is left. */
int store_free_recordings(Store *store, const char *workspace, int64_t before_ms, Error *error);

/* Lists the RecordingUse of one workspace, or of all if that is empty. */
int store_list_recording_use(Store *store, const char *workspace, Rows *rows, Error *error);
/* Lists the recordings that have not heard of their episode's end, and gives the highest id of any episode. */
int store_list_open_recordings(Store *store, Rows *rows, int64_t *last_episode, Error *error);

/* Reading, on a connection from store_open_reader. Each sees only the workspace's. */

/* Gives one that is kept and empty if nothing was written. */
int store_find_recording(Store *store, const EpisodeRow *episode, RecordingRow *recording, Error *error);

typedef struct StepFilter {
    char workspace[NAME_SIZE];
    int64_t episode;
    bool with_inherited; /* those of its ancestors first, each up to the fork */
    Moment after;
    int64_t limit;
} StepFilter;

/* A row's text is {"request": ..., "outcome": ... or null, "pictures": {PLACE: NAME}}. It stops at the limit or at a
 * few MiB of those, and returns 1 if there are more. */
int store_list_steps(Store *store, const StepFilter *filter, Rows *rows, Error *error);
/* Fills `bytes`, for the caller to free, and `size`; or leaves them alone if that recording shows no such picture. */
int store_find_picture(Store *store, const char *workspace, int64_t episode, const char *name, Picture *picture,
                       Error *error);
