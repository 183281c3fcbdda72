/* Threads for work that blocks. One thread, the event loop's, owns all state: it hands a job to a worker and gets it
 * back through an eventfd. A job belongs to one thread at a time, so jobs need no locks. */
#pragma once

#include <systemd/sd-event.h>

#include <deskd/error.h>

typedef struct Workers Workers;
typedef void (*JobStep)(void *job);

/* Threads start on demand, up to `max_threads`. With one, jobs run in the order given. */
int workers_new(sd_event *event, const char *name, unsigned max_threads, Workers **workers, Error *error);

/* Runs `work` on a worker, then `done` (which may be NULL) on the loop's thread. */
void workers_submit(Workers *workers, JobStep work, JobStep done, void *job);

/* Runs `done` on the loop's thread, later. Any thread may call this. */
void workers_post(Workers *workers, JobStep done, void *job);

/* Waits until every job has finished and its `done` has run, including jobs that those submit. */
void workers_drain(Workers *workers);

/* Drains, then frees. */
void workers_free(Workers *workers);
