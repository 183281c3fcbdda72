/* The supervisor owns every workspace, desktop and state, on one thread, and never blocks.
 *
 * Invariants, which the simulation checks:
 *
 *   1. A slot is a live record. Nothing else is counted, so a slot cannot leak.
 *   2. A start commits, then acts: its record is stored before its machine exists.
 *   3. A close acts regardless: the machine dies even while the commit is being retried, and nothing starts meanwhile.
 *   4. Any other success is reported only once it is committed, and is undone if its commit fails.
 *   5. The ledger rows of a resource tile its life.
 *   6. Every machine and snapshot is named by a record or by an operation in progress.
 *   7. An episode ends once.
 *
 * This header has desktops and states. supervisor_accounts.h and supervisor_runs.h have the rest. */
#pragma once

#include <deskd/choices.h>
#include <deskd/fairness.h>
#include <deskd/hypervisor.h>
#include <deskd/shell.h>
#include <deskd/store.h>

#define DEFAULT_WORKSPACE "default"

typedef struct Supervisor Supervisor;
typedef struct Workspace Workspace;
/* A desktop or state in memory. Unless it is in use, a pointer to one is good only until the event loop runs again. */
typedef struct Resource Resource;

typedef struct Clock Clock;
struct Clock {
    void (*read)(Clock *self, ClockReading *reading);
    /* Calls supervisor_wake once, after `ns` of CLOCK_BOOTTIME or never if that is negative. Replaces the last call. */
    void (*wake_after)(Clock *self, int64_t ns);
};

typedef struct SupervisorParts {
    Clock *clock;
    Hypervisor *hypervisor;
    Shell *shell;
    Committer *committer;
    HostCaps caps;
} SupervisorParts;

/* Loads from `store`, which it does not keep, and reconciles that with the machines that exist. */
int supervisor_new(const SupervisorParts *parts, Store *store, Supervisor **supervisor, Error *error);
/* Drops operations in progress without replying, as a crash would. */
void supervisor_free(Supervisor *supervisor);

/* Told of things between requests. Either function may be NULL. */
typedef struct Observer {
    void (*events_stored)(void *context);
    void (*key_ended)(void *context, const char *key); /* revoked or expired */
    void *context;
} Observer;

void supervisor_observe(Supervisor *supervisor, Observer observer);

/* Does what is due, starts a commit if there is one to make, and sets the timer. */
void supervisor_wake(Supervisor *supervisor);
/* Closes whatever is due now. Call it before serving a request, so that the request cannot overtake the timer. */
void supervisor_catch_up(Supervisor *supervisor);

/* Refuses further changes and commits what is pending. Desktops keep running. */
void supervisor_stop(Supervisor *supervisor);
/* Whether no operation is in progress and all is committed. */
bool supervisor_is_settled(const Supervisor *supervisor);

/* Requests */

typedef struct Outcome {
    const Refusal *refusal;       /* NULL on success */
    const Record *const *records; /* what was made, changed or closed; after REFUSAL_GONE, the one that is gone */
    size_t count;
} Outcome;

typedef struct Reply {
    /* Runs exactly once, possibly before the request's function returns. */
    void (*done)(void *context, const Outcome *outcome);
    void *context;
    /* If set, a success is committed together with this receipt and the text that `answer` gives for it. */
    const Receipt *receipt;
    const char *(*answer)(void *context, const Outcome *outcome);
} Reply;

/* On whose account something is done. */
typedef struct Caller {
    Workspace *workspace;
    char key[ID_SIZE]; /* empty for the operator */
} Caller;

/* Create and fork. All the copies start, or none. */
typedef struct StartRequest {
    Caller caller;
    Resource *parent;       /* the desktop or state to fork */
    char image[TITLE_SIZE]; /* without a parent */
    char run[TITLE_SIZE];   /* empty for the parent's, if that is still running */
    int64_t count;
    bool close_parent;
    int64_t ttl;
    int64_t idle_timeout;
    char labels[LABELS_SIZE];
    int64_t wait_ms; /* for room */
    Priority priority;
    int64_t job; /* set only by a run, for its own desktops, in place of a parent or an image */
} StartRequest;

void supervisor_start(Supervisor *supervisor, const StartRequest *request, Reply reply);
/* Refuses the start or claim with this reply context if it is still waiting. */
void supervisor_withdraw(Supervisor *supervisor, const void *context, const Refusal *why);

typedef struct Quote {
    Refusal refusal; /* its code is REFUSAL_NONE if the request is allowed */
    int64_t vcpu_seconds;
    int64_t estimate_micros;
    Choices choices; /* after a refusal by a limit */
} Quote;

/* What supervisor_start would decide now, were it not to wait. Reserves nothing. */
void supervisor_quote(Supervisor *supervisor, const StartRequest *request, Quote *quote);

/* What a user may choose about a desktop or a state. A NULL leaves that part as it is. */
typedef struct Terms {
    const int64_t *ttl;
    const int64_t *idle_timeout;
    const char *name;
    const char *labels;
} Terms;

void supervisor_save(Supervisor *supervisor, const Caller *caller, Resource *desktop, const Terms *terms, Reply reply);
void supervisor_amend(Supervisor *supervisor, Resource *resource, const Terms *terms, Reply reply);
/* Without a `state`, back to how the desktop began. */
void supervisor_reset(Supervisor *supervisor, Resource *desktop, Resource *state, Reply reply);
void supervisor_close(Supervisor *supervisor, Resource *const *resources, size_t count, Reply reply);

bool supervisor_delete_image(Supervisor *supervisor, const char *name, Refusal *refusal);

/* Succeeds, with no records, once the database has everything that happened before the call or cannot be written. */
void supervisor_flush(Supervisor *supervisor, Reply reply);

/* Lowering a cap closes nothing. */
void supervisor_set_caps(Supervisor *supervisor, const HostCaps *caps);

/* A desktop in use does not go idle, and a resource in use stays in memory. */
void supervisor_begin_use(Supervisor *supervisor, Resource *resource);
void supervisor_end_use(Supervisor *supervisor, Resource *resource);

/* Questions */

int64_t supervisor_now_ms(const Supervisor *supervisor);
/* False, with the reason, while nothing can be recorded. */
bool supervisor_takes_changes(const Supervisor *supervisor, Refusal *refusal);
/* Why the last commit failed, or NULL. */
const Error *supervisor_commit_failure(const Supervisor *supervisor);
/* False, with the reason, while the database, libvirt or a shutdown rules out starting anything. */
bool supervisor_is_available(const Supervisor *supervisor, Refusal *refusal);
const HostCaps *supervisor_caps(const Supervisor *supervisor);
HostUse supervisor_host_use(const Supervisor *supervisor);
const Prices *supervisor_prices(const Supervisor *supervisor, size_t *count);

Workspace *supervisor_find_workspace(const Supervisor *supervisor, const char *name);
/* By name, starting from NULL. */
Workspace *supervisor_next_workspace(const Supervisor *supervisor, const Workspace *previous);
const WorkspaceRecord *workspace_record(const Workspace *workspace);

/* Finds a live resource, or one closed so lately that the database may not have that yet. */
Resource *supervisor_find_resource(const Supervisor *supervisor, const char *id);
/* The live ones in no particular order, starting from NULL. */
Resource *supervisor_next_live(const Supervisor *supervisor, const Resource *previous);
#define FOR_EACH_LIVE(resource, supervisor) \
    for (Resource *resource = NULL; ((resource) = supervisor_next_live(supervisor, resource));) /* NOLINT */
const Record *resource_record(const Resource *resource);

/* The cost that the database may not have yet: open buckets and rows not committed. For the caller to free. */
LedgerRow *supervisor_unwritten_rows(const Supervisor *supervisor, size_t *count);
