/* What the routes of episodes and of their recordings share. */
#pragma once

#include "../paging.h"

/* The job of both. */
typedef struct EpisodeRead {
    Paging paging;
    int64_t id;
    Rows found; /* one EpisodeRow */
    Rows outputs;
    RecordingRow recording;
    int64_t recording_ttl_ms;
    Handler then;
} EpisodeRead;

extern const Field episode_id_parameter[];

/* Finds the episode in the path, and waits until its steps so far can be read. Then calls `then`, or answers. */
void episode_look_up(Request *request, Handler then);
/* After that, fills in its `recording` if it has one. This adds up all its steps and pictures. */
void recording_read(Request *request, Handler then);
json_t *show_recording(const void *subject); /* EpisodeRead */
