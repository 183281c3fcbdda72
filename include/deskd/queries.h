/* Questions about the past, for a reading connection. Results are the caller's to free. */
#pragma once

#include <deskd/store.h>

/* Starts zeroed. */
typedef struct Rows {
    void *records; /* of the type that the function lists */
    char **texts;  /* what travels beside each; "" if nothing does */
    size_t count;
} Rows;

void rows_clear(Rows *rows);

/* Fails with ENOENT if there is no such record. */
int store_find_lease(Store *store, const char *id, LeaseRecord *record, Error *error);

#define ASIDE_DELETE_ACTION "aside.delete"

/* Of snapshots that nothing holds, those that the database knows to be given up or never finished. `snapshots` is a
 * JSON object that says of each whether it is described, as only a finished one is; `given_up` has a member for each
 * that is found. It reads every record, so it is for start-up. */
int store_find_given_up(Store *store, const char *snapshots, char **given_up, Error *error);

/* Finds `receipt->key` in `receipt->workspace`, made after `receipt->created_at_ms`, and fills in the rest.
 * Fails with ENOENT if there is none. */
int store_find_receipt(Store *store, Receipt *receipt, char **answer, Error *error);

/* Returns a descriptor of an unnamed file that holds the whole database as of one moment. */
int store_copy(Store *store, Error *error);

/* Records are listed by age or by when they closed, then by id. Empty strings match anything. */
typedef struct LeaseFilter {
    Kind kind;
    char workspace[NAME_SIZE];
    bool closed_only;
    bool by_close;     /* only with `closed_only` */
    bool newest_first; /* "after" then goes downward */
    char run[TITLE_SIZE];
    char labels[LABELS_SIZE]; /* a JSON object; each of its labels must match */
    int64_t after_ms;
    char after_id[ID_SIZE];
    int64_t limit;
} LeaseFilter;

int store_list_leases(Store *store, const LeaseFilter *filter, Rows *rows, Error *error);

/* Rows that start within [from_ms, to_ms), by start, then id. */
typedef struct LedgerFilter {
    char workspace[NAME_SIZE];
    char resource[ID_SIZE];
    int64_t from_ms;
    int64_t to_ms;
    int64_t after_start_ms;
    int64_t after_id;
    int64_t limit;
} LedgerFilter;

int store_list_ledger(Store *store, const LedgerFilter *filter, Rows *rows, Error *error);

/* For the lists below. Each reads the fields that apply to it; empty strings match anything. */
typedef struct PageFilter {
    char workspace[NAME_SIZE];
    char run[TITLE_SIZE];
    char task[TITLE_SIZE];
    Moment parent; /* an `episode` of 0 matches any, and a `step` of -1 any of that episode's */
    char status[NAME_SIZE];
    bool newest_first; /* for those that have ids; "after" then goes downward */
    int64_t after;     /* an id, or for runs a time */
    char after_id[ID_SIZE];
    int64_t limit;
    bool for_operator; /* who alone is told the names of the host's keys */
} PageFilter;

typedef int (*PageQuery)(Store *store, const PageFilter *filter, Rows *rows, Error *error);

/* An audit entry as it is read. A console's key stands in for another, which is the one that acted. */
typedef struct NamedAuditEntry {
    AuditEntry entry;
    char actor[ID_SIZE]; /* empty for the operator without a key */
    char actor_name[TITLE_SIZE];
    char console[ID_SIZE];
    char subject_name[TITLE_SIZE]; /* of a key */
} NamedAuditEntry;

/* Gives NamedAuditEntry records. */
int store_list_audit(Store *store, const PageFilter *filter, Rows *rows, Error *error);
int store_list_events(Store *store, const PageFilter *filter, Rows *rows, Error *error);
/* The newest first. */
int store_list_runs(Store *store, const PageFilter *filter, Rows *rows, Error *error);
/* All of one run's. */
int store_list_tasks(Store *store, const PageFilter *filter, Rows *rows, Error *error);
/* Those that have ended, in that order; `after` is the id of one. */
int store_list_episodes(Store *store, const PageFilter *filter, Rows *rows, Error *error);

/* Gives the workspace's episode with that id, open or not, if there is one; and its outputs. */
int store_find_episode(Store *store, const char *workspace, int64_t id, Rows *episodes, Rows *outputs, Error *error);

/* The id of the newest event that there has been, or 0. */
int store_last_event(Store *store, int64_t *id, Error *error);
