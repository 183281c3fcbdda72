/* The supervisor's state, and what its files share. */
#pragma once

#include <sys/queue.h>

#include <deskd/cost.h>
#include <deskd/supervisor.h>

#define CLOSED_BY_CLIENT "closed by client"

typedef struct Operation Operation;
typedef TAILQ_HEAD(Operations, Operation) Operations;

struct Workspace {
    TAILQ_ENTRY(Workspace) link;
    WorkspaceRecord record;
    Spend spend; /* of the buckets that are closed */
};

struct Resource {
    TAILQ_ENTRY(Resource) link;
    Record record;
    Workspace *workspace;
    int64_t metered_until_ms;
    uint64_t written;            /* the journal's position after the record was last written */
    bool use_unwritten;          /* last_used_at_ms or `requests` has changed since */
    char other_machine[ID_SIZE]; /* during a reset: the machine coming in, then the one going out */
    Operations turns;            /* those that need its machine to themselves; the first has it */
};

typedef void (*JournalDone)(void *context, const Error *error);

typedef struct Waiter {
    TAILQ_ENTRY(Waiter) link;
    uint64_t position;
    JournalDone done;
    void *context;
} Waiter;

typedef TAILQ_HEAD(Waiters, Waiter) Waiters;

typedef struct Journal {
    Batch pending;
    Batch committing;
    /* Positions, counted in changes: committed <= sealed <= written. A commit is in flight if committed < sealed. */
    uint64_t committed;
    uint64_t sealed;
    uint64_t written;
    Waiters waiters;
    Error failure; /* of the last commit; its code is 0 after a success */
    int64_t retry_at_ms;
} Journal;

struct Supervisor {
    Clock *clock;
    Hypervisor *hypervisor;
    Committer *committer;
    HostCaps caps;

    ClockReading reading;
    LogicalClock logical_clock;
    int64_t now_ms; /* as of the last supervisor_catch_up; all that happens until the next happens at this instant */

    Journal journal;
    Prices *prices;
    size_t price_count;
    TAILQ_HEAD(, Workspace) workspaces;
    TAILQ_HEAD(, Resource) resources;
    Operations operations;
    int64_t write_use_at_ms;
    bool stopping;
};

/* supervisor.c */

/* Has supervisor_wake run as soon as the current callback returns. */
void supervisor_poke(Supervisor *supervisor);
void supervisor_read_clock(Supervisor *supervisor);
bool supervisor_takes_changes(const Supervisor *supervisor, Refusal *refusal);
/* The one way in: asks the workspace's limits, then the host's. */
bool supervisor_admits(const Supervisor *supervisor, const Workspace *workspace, const Demand *demand,
                       Refusal *refusal);

/* journal.c */

void journal_write(Supervisor *supervisor, ChangeKind kind, const void *record, const char *text);
/* Asks for a commit even without a change, to store the time. */
void journal_mark_alive(Supervisor *supervisor);
/* Calls `done`, possibly at once, when all that was written so far is committed or a commit has failed. */
void journal_wait(Supervisor *supervisor, JournalDone done, void *context);
/* Starts a commit if one is due. Returns when to call again. */
int64_t journal_run(Supervisor *supervisor);
void journal_clear(Journal *journal);

/* workspace.c */

Workspace *workspace_add(Supervisor *supervisor, const WorkspaceRecord *record);
void workspace_close_desktops(Supervisor *supervisor, const Workspace *workspace, CloseCause cause, const char *reason);

/* resource.c */

Resource *resource_add(Supervisor *supervisor, const Record *record);
/* The model of something made from `parent`. A desktop's offspring name a new snapshot, yet to be captured. */
Record resource_offspring(const Resource *parent);
/* A new, reserved resource like `model`. */
Resource *resource_reserve(Supervisor *supervisor, const Record *model);
/* Gives a reserved resource its slot. Its lease and its meter start now. */
void resource_open(Supervisor *supervisor, Resource *resource);
void resource_write(Supervisor *supervisor, Resource *resource);
/* Kills the machine that one of a resource's fields names, if any, and empties the field. */
void resource_kill(Supervisor *supervisor, char machine[ID_SIZE]);
/* The one way out. Does nothing to a resource that is already closed. */
__attribute__((format(printf, 4, 5))) void resource_close(Supervisor *supervisor, Resource *resource, CloseCause cause,
                                                          const char *format, ...);
/* Frees closed resources that are committed and not in use, with the snapshots that only they named. */
void resources_collect(Supervisor *supervisor);
Source resource_source(const Resource *resource);

/* meter.c */

/* Writes the row of every bucket that has ended. */
void meter_advance(Supervisor *supervisor, Resource *resource);
/* Writes the remaining rows, up to now. */
void meter_stop(Supervisor *supervisor, Resource *resource);
int64_t meter_open_micros(const Supervisor *supervisor, const Resource *resource);
int64_t meter_hour_micros(const Supervisor *supervisor, const Resource *resource);

/* deadlines.c */

void deadlines_enforce(Supervisor *supervisor);
int64_t deadlines_next_ms(const Supervisor *supervisor);

/* start.c */

bool start_deserves_retry(const Resource *desktop, int tries, const Error *error);

/* amend.c */

bool terms_apply(const Supervisor *supervisor, const Terms *terms, Record *record, Refusal *refusal);

/* settings.c */

void prices_add(Supervisor *supervisor, const Prices *prices);
/* Adds and writes the next version, in force from now. */
void prices_publish(Supervisor *supervisor, const Prices *rates);
