/* The supervisor's desktops and states, and its figures about them. */
#pragma once

#include <jansson.h>

#include <deskd/choices.h>
#include <deskd/fairness.h>
#include <deskd/obstacle.h>
#include <deskd/supervisor_accounts.h>

/* A desktop or state in memory. Unless it is in use, a pointer to one is good only until the event loop runs again. */
typedef struct Lease Lease;

/* Finds a live one, or one closed so lately that the database may not have that yet. */
Lease *supervisor_find_lease(const Supervisor *supervisor, const char *id);
/* The live ones of `workspace`, or of all if that is NULL, starting from NULL. */
Lease *supervisor_next_live(const Supervisor *supervisor, const Workspace *workspace, const Lease *previous);
#define FOR_EACH_LIVE(lease, supervisor, workspace) \
    for (Lease *lease = NULL; ((lease) = supervisor_next_live(supervisor, workspace, lease));) /* NOLINT */
const LeaseRecord *lease_record(const Lease *lease);

/* A desktop in use does not go idle, and a lease in use stays in memory. */
void supervisor_begin_use(Supervisor *supervisor, Lease *lease);
void supervisor_end_use(Supervisor *supervisor, Lease *lease);
/* A request has begun to act on the desktop. */
void supervisor_count_step(Lease *desktop);

/* Create and fork. All the copies start, or none. */
typedef struct StartRequest {
    Caller caller;
    Lease *parent;          /* the desktop or state to fork */
    char image[TITLE_SIZE]; /* without a parent */
    char run[TITLE_SIZE];   /* empty for the parent's, if that is still running */
    int64_t count;
    bool close_parent;
    int64_t ttl;
    int64_t idle_timeout;
    OnIdle on_idle;
    char labels[LABELS_SIZE];
    bool sets_network; /* otherwise a copy of a desktop gets its parent's, and any other start "none" */
    Network network;
    bool sets_records; /* otherwise it records if its run or its parent desktop does */
    bool records;
    int64_t wait_ms; /* for room */
    Priority priority;
    bool resumes; /* its parent, in place of making copies: see supervisor_resume */
} StartRequest;

void supervisor_start(Supervisor *supervisor, const StartRequest *request, Reply reply);

typedef struct QueuedStart {
    int64_t number; /* later ones have higher ones */
    const StartRequest *request;
    const char *idempotency_key; /* NULL if it has none */
    int64_t queued_at_ms;
    int64_t deadline_ms;
    Obstacle obstacle;
} QueuedStart;

/* Passes `take` the waiting starts of `workspace`, or of all if that is NULL, oldest first, until it returns false. */
void supervisor_list_queue(const Supervisor *supervisor, const Workspace *workspace,
                           bool (*take)(void *context, const QueuedStart *start), void *context);

typedef struct Quote {
    Refusal refusal; /* its code is REFUSAL_NONE if the request is allowed */
    int64_t vcpu_seconds;
    int64_t estimate_micros;
    Choices choices; /* after a refusal by a limit */
} Quote;

/* What supervisor_start would decide now, were it not to wait. Reserves nothing. */
void supervisor_quote(Supervisor *supervisor, const StartRequest *request, Quote *quote);

void supervisor_save(Supervisor *supervisor, const Caller *caller, Lease *desktop, const Terms *terms, Reply reply);
/* What an undone extension reserved of the quotas goes back, like all that is unused, when the desktop closes. */
void supervisor_amend(Supervisor *supervisor, const Caller *caller, Lease *lease, const Terms *terms, Reply reply);
/* Without a `state`, back to how the desktop began. */
void supervisor_reset(Supervisor *supervisor, Lease *desktop, Lease *state, Reply reply);
void supervisor_close(Supervisor *supervisor, Lease *const *leases, size_t count, Reply reply);
/* The same for desktops whose client has failed: they close as failed, and their episodes are invalid by the host. */
void supervisor_close_lost(Supervisor *supervisor, Lease *const *desktops, size_t count, Reply reply);

/* Succeeds too if it is paused already. Refused while it resumes, or waits to. */
void supervisor_pause(Supervisor *supervisor, Lease *desktop, Reply reply);
/* False from when a pause begins until a resume is committed. No request may reach its machine meanwhile. */
bool desktop_is_awake(const Lease *desktop);
/* Resumes a paused desktop, through the admission and the queue of starts. If it is pausing or resuming, this only
 * waits for the end of that. So after a success, ask again unless it is awake. */
void supervisor_resume(Supervisor *supervisor, Lease *desktop, int64_t wait_ms, Priority priority, Reply reply);

/* The latest connections of a ready desktop since its start or last reset, newest first, for the caller to free. */
ConnectionRecord *supervisor_connections(const Supervisor *supervisor, const Lease *desktop, size_t *count);

/* Figures */

AdmissionFacts supervisor_admission_facts(const Supervisor *supervisor, const Caller *caller);
HostUse supervisor_host_use(const Supervisor *supervisor);
/* As supervisor_is_available, and also false while the host's disk is under its reserve or has a desktop frozen. The
 * problem names no tenant's things. */
bool supervisor_is_healthy(const Supervisor *supervisor, Refusal *problem);
bool supervisor_allows_download(const Supervisor *supervisor, const Caller *caller, Refusal *refusal);
/* How many starts of `workspace`, or of all if that is NULL, are waiting for room. */
int64_t supervisor_waiting(const Supervisor *supervisor, const Workspace *workspace);
/* The cost that the database may not have yet: the running minute, and rows not committed. For the caller to free. */
LedgerRow *supervisor_unwritten_rows(const Supervisor *supervisor, size_t *count);

/* Since the daemon started. */
typedef struct Counts {
    int64_t started;
    int64_t start_ms; /* from slot to first command, summed over those */
    int64_t closed[CLOSE_CAUSE_COUNT];
    int64_t refused[REFUSAL_COUNT];
    int64_t desktop_ms;
} Counts;

Counts supervisor_counts(const Supervisor *supervisor, const Workspace *workspace);
/* Counts a refusal and, unless `details` is NULL, publishes it as an event. Takes `details`. */
void supervisor_note_refusal(Supervisor *supervisor, Workspace *workspace, RefusalCode code, json_t *details);

/* Since the daemon started or the workspace last reset them. */
typedef struct Metrics {
    int64_t wall_ms;
    int64_t desktop_ms;
    int64_t host_cost_micros;
    Score score;
} Metrics;

/* The workspace's, or with a `desktop` its share of those. */
Metrics supervisor_metrics(const Supervisor *supervisor, const Workspace *workspace, const Lease *desktop);
void supervisor_reset_metrics(Supervisor *supervisor, const Workspace *workspace);
