/* Keeps SQLite off the event loop: an fsync behind a large capture takes seconds, and so can a report. */
#pragma once

#include <systemd/sd-event.h>

#include <deskd/store.h>

typedef struct StoreThreads StoreThreads;

/* From here on only the writer's thread may use `writer`, which must outlive the result. */
int store_threads_new(sd_event *event, Store *writer, const char *path, StoreThreads **threads, Error *error);
/* Finishes what is in flight, then frees. */
void store_threads_free(StoreThreads *threads);

Committer *store_threads_committer(StoreThreads *threads);

/* Each lane has threads of its own, so that reports cannot hold up a start. */
typedef enum ReadLane {
    READ_LOOKUP, /* one at a time, in order */
    READ_REPORT, /* several at once; reports.h shares them between workspaces */
    READ_SPOOL,  /* for the files of finished reports; its work gets no connection */
    READ_LANE_COUNT,
} ReadLane;

typedef int (*ReadWork)(Store *reader, void *job, Error *error);
typedef void (*ReadDone)(void *job, const Error *error);

/* Runs `work` on a reading connection, then `done` on the loop's thread, with NULL if it succeeded. */
void store_read(StoreThreads *threads, ReadLane lane, ReadWork work, ReadDone done, void *job);
