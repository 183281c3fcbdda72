/* A run in memory.
 *
 * Its progress is a list of jobs, one for each desktop that it has to see through. Nothing chains one job to the next:
 * runs_advance looks at the list and starts whatever can start, so resuming after a restart is the ordinary path. */
#pragma once

#include "operation.h"

#define STOPPED_WHILE_DRIVEN "deskd stopped while it was driving this desktop"

typedef struct Task {
    TaskRecord record;
    json_t *scripts;
} Task;

/* A worker's request for a copy, while none is ready to start. */
typedef struct PendingClaim {
    TAILQ_ENTRY(PendingClaim) link;
    Caller caller;
    int64_t wait_ms;
    int64_t since_ms;
    Reply reply;
} PendingClaim;

struct Run {
    RunRecord record; /* first, so that a pointer to it is one to the Run */
    TAILQ_ENTRY(Run) link;
    Workspace *workspace;
    Task *tasks;
    Job *jobs;
    TAILQ_HEAD(, PendingClaim) claims;
    uint64_t written;
    Refusal obstacle; /* what its last start met, if that was refused */
    int64_t paused_until_ms;
};

/* run.c */

Run *run_add(Supervisor *supervisor, const RunRecord *record);
void run_put_task(Run *run, const TaskRecord *record, const char *scripts);
void run_write(Supervisor *supervisor, Run *run);
/* Closes its desktops, and lets go of its snapshots. */
void run_end(Supervisor *supervisor, Run *run, RunStatus status, const char *reason);
void run_free(Supervisor *supervisor, Run *run);
void runs_collect(Supervisor *supervisor);

Run *run_find(const Supervisor *supervisor, const char *id);
Run *run_next_running(const Supervisor *supervisor, const Run *previous);
#define FOR_EACH_RUNNING(run, supervisor) \
    for (Run *run = NULL; ((run) = run_next_running(supervisor, run));) /* NOLINT */

/* Jobs count from 1. */
int64_t run_job_count(const Run *run);
Job *run_job(const Run *run, int64_t position);
Task *run_task_of(const Run *run, int64_t job);
/* The job that prepares the task. Its copies follow. */
int64_t run_first_job(const Run *run, const Task *task);
bool run_job_prepares(const Run *run, int64_t job);
/* Whether deskd does the job itself, without a worker. False without a run or a job. */
bool run_drives_job(const Run *run, int64_t job);
bool run_drives(const Supervisor *supervisor, const Record *desktop);
/* NULL if it has none. */
Task *run_task_of_desktop(const Supervisor *supervisor, const Record *desktop);
/* These are NULL if it has none. */
const char *task_script(const Task *task, const char *name);
json_t *task_scoring(const Task *task);

/* run_progress.c: what becomes of a job */

void run_note_open(Supervisor *supervisor, const Resource *desktop);
void run_note_close(Supervisor *supervisor, Resource *desktop);
void run_note_cost(Supervisor *supervisor, const Record *resource, const LedgerRow *row);
void run_note_episode(Supervisor *supervisor, const Record *desktop);
/* A start has left the queue. Its run was not idle while it waited. */
void run_note_wait(Supervisor *supervisor, const StartRequest *request);
/* The start of a job was refused before it had a slot. */
void run_note_refusal(Supervisor *supervisor, const StartRequest *request, const Refusal *refusal);

/* run_advance.c: what happens next */

void runs_advance(Supervisor *supervisor);
/* The first copy of a prepared task that can start now, among the tasks that are claimed or those that are not; or 0.
 */
int64_t run_next_copy(Supervisor *supervisor, const Run *run, bool is_claimed);
StartRequest run_start_request(const Run *run, int64_t job);
/* The ticket of that job, or with 0 of any that deskd drives. */
const Ticket *run_find_ticket(const Supervisor *supervisor, const Run *run, int64_t job);

/* run_claim.c */

void claims_serve(Supervisor *supervisor, Run *run);
void claims_withdraw(Supervisor *supervisor, const void *context, const Refusal *refusal);

/* run_work.c */

/* Drives a running desktop through its job, and closes it. */
void work_begin(Supervisor *supervisor, Resource *desktop);

/* episode.c */

void script_describe_failure(const char *what, const ShellResult *result, char *text, size_t size);
