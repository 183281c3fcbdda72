/* The database. Every call here blocks; store_threads.h runs them off the event loop.
 *
 * While deskd runs, the supervisor's memory is the truth and the database follows it, one batch of changes at a time.
 * At start-up the database is the truth. There is one writing connection, and any number of reading ones. */
#pragma once

#include <stddef.h>

#include <deskd/error.h>
#include <deskd/logical_clock.h>
#include <deskd/records.h>

typedef struct Store Store;

/* Creates or migrates the database at `path`. One in a newer format is refused untouched. */
int store_open(const char *path, Store **store, Error *error);
int store_open_reader(const char *path, Store **store, Error *error);
void store_close(Store *store);

/* The id that this database's machines carry, made with the database. */
const char *store_instance(const Store *store);

typedef enum ChangeKind {
    CHANGE_WORKSPACE,       /* WorkspaceRecord */
    CHANGE_RECORD,          /* Record */
    CHANGE_PRICES,          /* Prices */
    CHANGE_LEDGER_ROW,      /* LedgerRow */
    CHANGE_RECEIPT,         /* Receipt, with the answer as `text` */
    CHANGE_RECEIPT_REVOKED, /* Receipt */
} ChangeKind;

typedef struct Change {
    ChangeKind kind;
    void *record;
    char *text;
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
void batch_clear(Batch *batch);

/* Applies all of the batch or none, durably. */
int store_commit(Store *store, const Batch *batch, Error *error);

/* The seam through which the supervisor commits. The batch is left alone until `done`, which runs later. */
typedef struct Committer Committer;
struct Committer {
    void (*commit)(Committer *self, const Batch *batch, void (*done)(void *context, const Error *error), void *context);
};

/* Receives what the supervisor keeps in memory, in this order. */
typedef struct Loader {
    void (*clock)(void *context, const LogicalClock *clock);
    void (*prices)(void *context, const Prices *prices);
    void (*workspace)(void *context, const WorkspaceRecord *workspace);
    void (*day_spend)(void *context, const char *workspace, int64_t day_ms, int64_t micros); /* the last month's */
    void (*live)(void *context, const Record *record, int64_t metered_until_ms);
} Loader;

int store_load(Store *store, const Loader *loader, void *context, Error *error);
