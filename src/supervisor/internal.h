/* The supervisor's state, and what its files share. */
#pragma once

#include <sys/queue.h>

#include <deskd/cost.h>
#include <deskd/supervisor_accounts.h>
#include <deskd/supervisor_runs.h>

#define CLOSED_BY_CLIENT "closed by client"

typedef struct Operation Operation;
typedef TAILQ_HEAD(Operations, Operation) Operations;

typedef struct Run Run;
typedef struct Ticket Ticket;

enum {
    WARNING_LEVELS = 2,
    FAILED_IMAGES_MAX = 16,
};

/* For each level, until when its warning is not to be repeated. */
typedef struct Warned {
    int64_t until_ms[WARNING_LEVELS];
} Warned;

/* Where the running totals stood when a workspace's window began, and what has been scored since. */
typedef struct Window {
    int64_t from_ms;
    int64_t desktop_ms;
    int64_t host_desktop_ms;
    Score score;
} Window;

struct Workspace {
    TAILQ_ENTRY(Workspace) link;
    WorkspaceRecord record;
    Spend spend; /* of the buckets that are closed */
    Tally tally;
    bool tally_unwritten;
    int64_t reserved_at_ms; /* when a lease last took from the tally */
    Warned warned[LIMIT_COUNT];
    Bucket requests;
    Bucket remedies;
    Counts counts;
    Window window;
    uint64_t budget_pass; /* the last that looked at it */
};

typedef struct Key {
    KeyRecord record; /* first, so that a pointer to it is one to the Key */
    TAILQ_ENTRY(Key) link;
    Tally tally;
    Bucket second;
    Bucket minute;
    bool end_is_told;
} Key;

struct Resource {
    TAILQ_ENTRY(Resource) link;
    Record record;
    Workspace *workspace;
    int64_t metered_until_ms;
    int64_t clean_copy_metered_until_ms; /* 0 unless it has one */
    uint64_t written;                    /* the journal's position after the record was last written */
    bool use_unwritten;                  /* last_used_at_ms or `requests` has changed since */
    char other_machine[ID_SIZE];         /* its clean copy; or in a reset the one coming in, then the one going out */
    Operations turns;                    /* those that need its machine to themselves; the first has it */
    Reservation promised;                /* what it will reserve once it has its slot */
    Score window_score;
    bool is_worked; /* its run has begun to drive it */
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

/* A snapshot that may have lost its last name, as of a position in the journal. */
typedef struct Orphan {
    char snapshot[ID_SIZE];
    uint64_t position;
} Orphan;

typedef struct FailedImage {
    char id[ID_SIZE];
    int64_t at_ms;
} FailedImage;

struct Supervisor {
    Clock *clock;
    Hypervisor *hypervisor;
    Shell *shell;
    Committer *committer;
    Observer observer;
    HostCaps caps;

    ClockReading reading;
    LogicalClock logical_clock;
    int64_t now_ms; /* as of the last supervisor_catch_up; all that happens until the next happens at this instant */

    Journal journal;
    Prices *prices;
    size_t price_count;
    Switches switches;
    TAILQ_HEAD(, Workspace) workspaces;
    TAILQ_HEAD(, Key) keys;
    TAILQ_HEAD(, Resource) resources;
    TAILQ_HEAD(, Run) runs;
    TAILQ_HEAD(, Ticket) queue; /* oldest first */
    Operations operations;
    Orphan *orphans;
    size_t orphan_count;

    Spend spend; /* these three are of all workspaces */
    Warned warned;
    int64_t desktop_ms;
    FailedImage failed_images[FAILED_IMAGES_MAX];
    int64_t last_episode_id;
    uint64_t arrivals;
    uint64_t budget_pass;

    int64_t write_use_at_ms;
    int64_t stir_at_ms;
    int64_t sweep_keys_at_ms;
    bool is_serving_queue;
    bool stopping;
};

/* supervisor.c */

/* Has supervisor_wake run as soon as the current callback returns. */
void supervisor_poke(Supervisor *supervisor);
void supervisor_read_clock(Supervisor *supervisor);
/* Has the queue and the runs looked at again, no later than `at_ms`. */
void supervisor_stir(Supervisor *supervisor, int64_t at_ms);

/* standing.c */

/* `key` is NULL for the workspace's own. */
Account account_of(const Supervisor *supervisor, const Workspace *workspace, const Key *key);
int64_t host_spend_micros(const Supervisor *supervisor);
Windows workspace_windows(const Supervisor *supervisor, const Workspace *workspace);
/* The one way in: the key's limits, the workspace's, the host's, and whether anything can start at all. */
bool supervisor_admits(const Supervisor *supervisor, const Standing *standing, const Demand *demand, Refusal *refusal);

/* quota.c */

void quota_reserve(Supervisor *supervisor, Resource *desktop, const Reservation *more);
/* Gives back what a desktop that closes now has not used. */
void quota_settle(Supervisor *supervisor, Resource *desktop);
void quota_write(Supervisor *supervisor, Workspace *workspace);

/* key.c */

Key *key_add(Supervisor *supervisor, const KeyRecord *record);
/* Valid or not. NULL for an empty id. */
Key *key_find(const Supervisor *supervisor, const char *id);
/* Tells the observer of keys that have ended, and forgets them once no run needs their limits. */
void keys_sweep(Supervisor *supervisor);

/* events.c. Each takes `details`. */

void event_write(Supervisor *supervisor, const char *workspace, const char *type, json_t *details);
/* Adds the record's id, key, run and image to `details`. */
void event_about(Supervisor *supervisor, const Record *record, const char *type, json_t *details);
/* Null for an empty text. */
json_t *event_text(const char *text);

/* window.c */

void windows_advance(Supervisor *supervisor, int64_t elapsed_ms);

/* budget.c */

/* Warns, closes and cancels as the workspace's caps require. Returns when to look again. */
int64_t budget_enforce(Supervisor *supervisor, Workspace *workspace);
/* The same for every workspace that is spending or has a run, and for the host. */
int64_t budgets_enforce(Supervisor *supervisor);
void budget_load_warning(Supervisor *supervisor, const Warning *warning);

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
/* Closes its desktops and cancels its runs. */
void workspace_halt(Supervisor *supervisor, const Workspace *workspace, CloseCause cause, const char *reason);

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
/* Frees closed resources that are committed and not in use. */
void resources_collect(Supervisor *supervisor);
Source resource_source(const Resource *resource);

/* snapshots.c */

/* Has the snapshot discarded once all that was written so far is committed, unless something still names it. */
void snapshot_let_go(Supervisor *supervisor, const char *snapshot);
void snapshots_collect(Supervisor *supervisor);
/* At start-up: has the hypervisor remove whatever nothing names. */
void snapshots_sweep(Supervisor *supervisor);

/* meter.c */

/* Writes a row, and counts it in the spend of its workspace and the host. */
void meter_append(Supervisor *supervisor, Workspace *workspace, const LedgerRow *row);
/* Writes the row of every bucket that has ended. */
void meter_advance(Supervisor *supervisor, Resource *resource);
/* These write the remaining rows, up to now. */
void meter_stop(Supervisor *supervisor, Resource *resource);
void meter_stop_clean_copy(Supervisor *supervisor, Resource *desktop);
/* These include a desktop's clean copy. */
int64_t meter_open_micros(const Supervisor *supervisor, const Resource *resource);
int64_t meter_hour_micros(const Supervisor *supervisor, const Resource *resource);

/* deadlines.c */

/* For what changes with every request: waiting for a commit would cost each an fsync. */
void deadlines_write_use_soon(Supervisor *supervisor);
/* Returns the next deadline. */
int64_t deadlines_enforce(Supervisor *supervisor);

/* episode.c */

/* `origin` is the record whose snapshot or image the desktop now runs from: its own, or a state's. */
void episode_begin(Supervisor *supervisor, Resource *desktop, const Record *origin);
/* These do nothing unless one is open, and the caller writes the record. `reward` may be NULL. */
void episode_end(Supervisor *supervisor, Resource *desktop, const double *reward);
void episode_end_invalid(Supervisor *supervisor, Resource *desktop, InvalidCause cause, const char *reason);
/* The same for a desktop that has just closed. */
void episode_end_with_desktop(Supervisor *supervisor, Resource *desktop);
/* Stores what the episode's "command" or "checker" printed, and with it the members of `more`, which it takes and may
 * be NULL. */
ScriptExit episode_keep_output(Supervisor *supervisor, const Record *desktop, const char *script,
                               const ShellResult *result, json_t *more);
/* Empty if it began from its image, or that is not known. */
const char *episode_snapshot(const Record *desktop);

/* amend.c */

bool terms_apply(const Limits *limits, const Terms *terms, Record *record, Refusal *refusal);

/* settings.c */

void prices_add(Supervisor *supervisor, const Prices *prices);
/* Adds and writes the next version, in force from now. */
void prices_publish(Supervisor *supervisor, const Prices *rates);
