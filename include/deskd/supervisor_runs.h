/* The supervisor's runs and episodes. */
#pragma once

#include <deskd/supervisor.h>

/* How to score an episode. With neither of the first two, by its task's checker. */
typedef struct Scoring {
    const char *checker;
    const double *reward;
    int64_t timeout_ms; /* for the checker */
} Scoring;

#define CHECKER_TIMEOUT_MS MINUTE_MS

/* Ends the desktop's episode, unless it has ended already. The outcome is the desktop, with that episode. */
void supervisor_verify(Supervisor *supervisor, Resource *desktop, const Scoring *scoring, Reply reply);

typedef struct TaskRequest {
    const char *name;
    const char *image; /* unless there is a state */
    const char *state; /* this and the scripts may be NULL */
    const char *setup;
    const char *command;
    const char *verify;
    int64_t ttl;
} TaskRequest;

typedef struct RunRequest {
    Caller caller;
    char id[ID_SIZE]; /* a new one */
    const char *name;
    int64_t copies;
    int64_t idle_timeout;
    bool retry_long;
    TaskRequest *tasks;
    size_t task_count;
} RunRequest;

/* Checks the whole run against the quotas and reserves nothing: each of its desktops is admitted in its turn. */
void supervisor_begin_run(Supervisor *supervisor, const RunRequest *request, Reply reply);
/* A choice's count stands for `copies`, and its ttl for the longest of any task. */
void supervisor_quote_run(Supervisor *supervisor, const RunRequest *request, Quote *quote);

/* A run in memory: one that is running, or has only just ended. NULL if the workspace has none with that id. */
const RunRecord *supervisor_find_run(const Supervisor *supervisor, const Workspace *workspace, const char *id);
const TaskRecord *run_task(const RunRecord *run, size_t position);
/* With the cost of its open buckets. */
RunRecord supervisor_run_so_far(const Supervisor *supervisor, const RunRecord *run);

/* These two are for a run that is running. */

/* Starts its next copy that has no command. Succeeds with no record when none is left. A task that is being prepared
 * is always waited for; `wait_ms` is for room. */
void supervisor_claim(Supervisor *supervisor, const Caller *caller, const char *id, int64_t wait_ms, Reply reply);
void supervisor_end_run(Supervisor *supervisor, const char *id, RunStatus status, Reply reply);
