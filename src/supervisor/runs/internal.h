/* A run's progress is a list of jobs, one for each desktop that it has to see through. Nothing chains one job to the
 * next: advance.c looks at the list and starts whatever can start, so resuming after a restart is the ordinary path. */
#pragma once

#include <deskd/memory.h>

#include "runs.h"

typedef struct Task {
    TaskRecord record;
    json_t *scripts;
    Stored *capture;
    bool lacks_storage; /* its preparation is closing for that, and will be done again */
} Task;

/* A worker's request for a copy, while none is ready to start. */
typedef struct Claim {
    TAILQ_ENTRY(Claim) link;
    Caller caller;
    int64_t deadline_ms;
    Reply reply;
} Claim;

typedef struct Run {
    RunRecord record; /* first, so that a pointer to it is one to the Run */
    TAILQ_ENTRY(Run) link;
    Group group;
    Task *tasks;
    Job *jobs;
    bool *is_requested;   /* for each job: its start has been asked for, and has no slot yet */
    bool has_own_request; /* one of those is a job that deskd drives */
    TAILQ_HEAD(, Claim) claims;
    Refusal obstacle; /* what its last start met, if that was refused */
    int64_t paused_until_ms;
    int64_t due_ms;
    uint64_t written; /* the journal's position after it ended */
} Run;

typedef TAILQ_HEAD(Runs, Run) Runs;

/* run.c */

Run *run_add(Supervisor *supervisor, const RunRecord *record, const GroupListener *listener);
void run_put_task(Supervisor *supervisor, Run *run, const TaskRecord *record, const char *scripts);
/* Meters the capture that the task has, from its metered_until_ms. */
void run_meter_capture(Supervisor *supervisor, const Run *run, const Task *task);
void run_release_capture(Supervisor *supervisor, Task *task);
void run_write(Supervisor *supervisor, const Run *run);
/* Has it advanced no later than `at_ms`. */
void run_look_by(Supervisor *supervisor, Run *run, int64_t at_ms);
/* Closes its desktops, and releases its captures. */
void run_end(Supervisor *supervisor, Run *run, RunStatus status, const char *reason);
void run_free(Supervisor *supervisor, Run *run);
Run *run_find(const Supervisor *supervisor, const char *id);
/* On whose account its own starts are made. */
Caller run_caller(const Run *run);

/* Jobs count from 1. */
int64_t run_job_count(const Run *run);
Job *run_job(const Run *run, int64_t job);
Task *run_task_of(const Run *run, int64_t job);
/* The job that prepares the task. Its copies follow. */
int64_t run_first_job(const Run *run, const Task *task);
Purpose run_job_purpose(const Run *run, int64_t job);
/* NULL if it has none. `run` may be NULL. */
Task *run_task_of_desktop(const Run *run, const LeaseRecord *desktop);

/* work.c */

/* Drives a running desktop through its job, and closes it. */
void work_begin(Supervisor *supervisor, Lease *desktop);

/* progress.c */

extern const GroupListener run_listener;
