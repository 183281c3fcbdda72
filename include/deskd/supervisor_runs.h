/* The supervisor's runs and episodes. */
#pragma once

#include <deskd/supervisor_leases.h>

#define CHECKER_TIMEOUT_MS MINUTE_MS

enum {
    CHECKER_FILES_MAX = 256
};

/* How to score an episode is a JSON object, as which a task stores it too. Its members are all optional:
 *
 *   reward      the caller's own; or else
 *   command     a checker. With neither, the members are laid over those of the desktop's task
 *   user        who runs the checker
 *   timeout_ms  for the checker
 *   settle_ms   for the desktop to come to rest before that
 *   range       [min, max] of a valid reward
 *   files       paths that are brought into a clean copy, where the checker then runs
 *
 * This ends the desktop's episode, unless the same scoring has ended it already. The outcome is the desktop, with that
 * episode. */
void supervisor_verify(Supervisor *supervisor, Lease *desktop, json_t *scoring, Reply reply);

typedef struct TaskRequest {
    const char *name;
    const char *image; /* unless there is a state */
    const char *state; /* this and the scripts may be NULL */
    const char *setup;
    const char *command;
    json_t *verify; /* a scoring */
    int64_t ttl;
    const Network *network; /* NULL for "none" */
} TaskRequest;

typedef struct RunRequest {
    Caller caller;
    char id[ID_SIZE]; /* a new one */
    const char *name;
    int64_t copies;
    int64_t idle_timeout;
    bool retry_long;
    bool records;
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
/* With the cost of the running minute. */
RunRecord supervisor_run_so_far(const Supervisor *supervisor, const RunRecord *run);
/* What its next desktop waits for, though others may be at work. */
Obstacle supervisor_run_obstacle(const Supervisor *supervisor, const RunRecord *record);

/* These two are for a run that is running. */

/* Starts its next copy that has no command. Succeeds with no record when none is left. A task that is being prepared
 * is always waited for; `wait_ms` is for room. */
void supervisor_claim(Supervisor *supervisor, const Caller *caller, const char *id, int64_t wait_ms, Reply reply);
void supervisor_end_run(Supervisor *supervisor, const char *id, RunStatus status, Reply reply);
