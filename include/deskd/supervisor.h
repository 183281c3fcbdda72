/* The supervisor owns every workspace, desktop, state and run, on one thread, and never blocks.
 *
 * Invariants, which the simulation checks:
 *
 *   1. Slots, memory and storage in use are counted from the leases each time, so none can leak.
 *   2. A start commits, then acts: its record, or that of the desktop that it replaces, is stored before its machine
 *      exists.
 *   3. What ends something acts at once and holds even while its commit is being retried: a desktop's close, a verdict
 *      on an episode, the end of a run, the revocation of a key. Nothing starts meanwhile. Any other change is undone
 *      if its commit fails. Desktops and runs that it ended meanwhile stay ended.
 *   4. A success is reported only once it is committed, except a running desktop's close or pause, which no crash can
 * undo.
 *   5. The ledger rows of a lease tile its life.
 *   6. Every machine and snapshot is held by a lease, a run or an operation in progress, or is set aside.
 *   7. An episode ends once.
 *   8. No desktop runs for long, or is charged at all, past its lifetime or its spend cap, even while deskd is down.
 *   9. A desktop's machines have the network in its record, which is within max_network. Each byte counts once.
 *  10. A workspace has at most one published image of a name. One commit exchanges a build for the next.
 *  11. A desktop's machine is killed for a pause only once its snapshot is durable, and that is discarded only once the
 *      next machine is committed. No request reaches that machine before then.
 *
 * This header has what all requests share. The requests are in supervisor_accounts.h, supervisor_leases.h,
 * supervisor_images.h and supervisor_runs.h. */
#pragma once

#include <deskd/admission.h>
#include <deskd/hypervisor.h>
#include <deskd/shell.h>
#include <deskd/store.h>

typedef struct Supervisor Supervisor;

typedef struct Clock Clock;
struct Clock {
    void (*read)(Clock *self, ClockReading *reading);
    /* Calls supervisor_on_timer once, after `ns` of CLOCK_BOOTTIME or never if that is negative. Replaces the last
     * call. */
    void (*set_timer)(Clock *self, int64_t ns);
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

/* Does what is due, and sets the timer again. Of a crowd of waiting requests it answers only a few each time. */
void supervisor_on_timer(Supervisor *supervisor);
/* Reads the clock and closes whatever is due by then, which costs nothing if nothing is. Call it before serving a
 * request, so that the request cannot overtake the timer. */
void supervisor_catch_up(Supervisor *supervisor);
/* As of the last supervisor_catch_up. All that happens until the next happens at this instant. */
int64_t supervisor_now_ms(const Supervisor *supervisor);

/* Refuses further changes and commits what is pending. Desktops keep running. */
void supervisor_stop(Supervisor *supervisor);
/* Stops, and has every desktop paused. One that cannot be, or is not within that time, closes with the reason. */
void supervisor_shut_down(Supervisor *supervisor, int64_t within_ms);
/* Whether no operation or shutdown is in progress and all is committed. */
bool supervisor_is_settled(const Supervisor *supervisor);

typedef struct Outcome {
    const Refusal *refusal;            /* NULL on success */
    const LeaseRecord *const *records; /* what was made, changed or closed; after REFUSAL_GONE, the one that is gone */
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

/* Succeeds, with no records, once the database has everything that happened before the call or cannot be written. */
void supervisor_flush(Supervisor *supervisor, Reply reply);
/* The same, but refused if it cannot be written. */
void supervisor_await_commit(Supervisor *supervisor, Reply reply);
/* Refuses the start or claim with this reply context if it is still waiting, or a fork that has yet to close its
 * parent. */
void supervisor_withdraw(Supervisor *supervisor, const void *context, const Refusal *why);

const HostCaps *supervisor_caps(const Supervisor *supervisor);
/* Lowering a cap closes nothing. */
void supervisor_set_caps(Supervisor *supervisor, const HostCaps *caps);

/* Why the last commit failed, or NULL. */
const Error *supervisor_commit_failure(const Supervisor *supervisor);
/* False, with the reason, while nothing can be recorded. */
bool supervisor_takes_changes(const Supervisor *supervisor, Refusal *refusal);
/* False, with the reason, while the database, libvirt or a shutdown rules out starting anything. */
bool supervisor_is_available(const Supervisor *supervisor, Refusal *refusal);
