/* The database. Every call here blocks; store_threads.h runs them off the event loop.
 *
 * While deskd runs, the supervisor's memory is the truth and the database follows it, one batch of changes at a time.
 * At start-up the database is the truth. There is one writing connection, and any number of reading ones. */
#pragma once

#include <stddef.h>

#include <deskd/accounts.h>
#include <deskd/error.h>
#include <deskd/logical_clock.h>
#include <deskd/quota.h>
#include <deskd/runs.h>

typedef struct Store Store;

/* Creates or migrates the database at `path`. One in a newer format is refused untouched. */
int store_open(const char *path, Store **store, Error *error);
int store_open_reader(const char *path, Store **store, Error *error);
/* Whether store_open would start afresh there: the file is missing or has no tables. */
bool store_is_new(const char *path);
void store_close(Store *store);

/* The id that this database's machines carry, made with the database. */
const char *store_instance(const Store *store);

/* With the type of its record, and the text that travels beside it. */
typedef enum ChangeKind {
    CHANGE_SWITCHES,   /* Switches */
    CHANGE_PRICES,     /* Prices */
    CHANGE_WORKSPACE,  /* WorkspaceRecord */
    CHANGE_KEY,        /* KeyRecord */
    CHANGE_QUOTA_USE,  /* QuotaUse */
    CHANGE_WARNING,    /* Warning */
    CHANGE_RUN,        /* RunRecord */
    CHANGE_TASK,       /* TaskRecord; the first time, with its scripts */
    CHANGE_JOB,        /* Job */
    CHANGE_LEASE,      /* LeaseRecord */
    CHANGE_READY,      /* ReadyImage */
    CHANGE_EPISODE,    /* EpisodeRow */
    CHANGE_OUTPUT,     /* OutputRow, with the output */
    CHANGE_LEDGER_ROW, /* LedgerRow */
    CHANGE_AUDIT,      /* AuditEntry, with its changes */
    CHANGE_EVENT,      /* Event, with its details */
    CHANGE_RECEIPT,    /* Receipt, with the answer */
} ChangeKind;

typedef struct Change {
    ChangeKind kind;
    void *record;
    char *text;
    bool is_provisional; /* for the journal: it is dropped if its commit fails */
    bool is_rejected;    /* set by store_commit: it breaks a constraint, so no later try could store it */
} Change;

typedef struct Batch {
    Change *changes;
    size_t count;
    LogicalClock clock; /* when the batch was sealed: whatever it leaves live was alive then */
} Batch;

/* Copies `record` and `text`, which may be NULL. */
void batch_add(Batch *batch, ChangeKind kind, const void *record, const char *text);
/* Moves all of `later` to the end of `batch`. */
void batch_append(Batch *batch, Batch *later);
/* Drops the changes that are provisional or rejected. */
void batch_prune(Batch *batch);
void batch_clear(Batch *batch);

/* Applies all of the batch or none, durably. Fails with EBADMSG if all that is wrong is that changes were rejected;
 * each of those is logged. */
int store_commit(Store *store, const Batch *batch, Error *error);

/* The seam through which the supervisor commits. The batch is left alone until `done`, which runs later. */
typedef struct Committer Committer;
struct Committer {
    void (*commit)(Committer *self, const Batch *batch, void (*done)(void *context, const Error *error), void *context);
};

/* Gives `take` what the supervisor keeps in memory, in the order of ChangeKind, as the changes that would store it:
 * switches, prices, workspaces, the keys that still matter, quota use, warnings, runs in progress with their tasks and
 * jobs, live leases, the images that are to be ready, and an episode that has only the highest id. Ledger rows follow:
 * one without a resource for each day's sum of the last month, then for each live lease one with the end of its latest
 * row and the network bytes of all. */
int store_load(Store *store, LogicalClock *clock, void (*take)(void *context, const Change *change), void *context,
               Error *error);
