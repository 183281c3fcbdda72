/* What the files of the store share: the connection and its statements. */
#pragma once

#include <sqlite3.h>

#include <deskd/queries.h>

enum {
    TRIGGER_FAILURES_MAX = 60,
    RECORDINGS_FORMAT = 1,
};

struct Store {
    sqlite3 *db;
    char instance[ID_SIZE];
    char *ballast_path; /* NULL for a reader and for a database in memory */
    bool has_ballast;
    int trigger_failures; /* in a row; see statement_step */
    struct CachedStatement *cache;
    size_t cache_count;
};

/* statement.c */

#define AUTO_RESET __attribute__((cleanup(statement_reset)))
#define AUTO_FINALIZE __attribute__((cleanup(statement_finalize)))

/* Describes the connection's last failure. The code is ENOSPC for a full disk, otherwise EIO. */
int database_error(Store *store, Error *error);
int database_run(Store *store, const char *sql, Error *error);

/* Prepares `sql` once per connection; it is recognised by its address. NULL on failure, which the functions below pass
 * on to the step, so that a caller checks once. */
sqlite3_stmt *statement_cached(Store *store, const char *sql);
/* The two halves of that, for SQL that is put together. `name` is any address that stands for it. */
sqlite3_stmt *statement_find(Store *store, const void *name);
sqlite3_stmt *statement_prepare(Store *store, const void *name, const char *sql);
void statement_cache_clear(Store *store);
void statement_reset(sqlite3_stmt **statement);
void statement_finalize(sqlite3_stmt **statement);

/* Parameters go by name; one that the statement lacks is ignored. An empty text is bound as NULL. */
void bind_integer(sqlite3_stmt *statement, const char *name, int64_t value);
void bind_real(sqlite3_stmt *statement, const char *name, double value);
void bind_text(sqlite3_stmt *statement, const char *name, const char *text);
void bind_blob(sqlite3_stmt *statement, const char *name, const void *bytes, size_t size);
/* "" for NULL. */
const char *column_text(sqlite3_stmt *statement, int index);
/* An index into `words`; 0 for a word that is not among them. */
unsigned column_word(sqlite3_stmt *statement, int index, const char *const *words);

/* 1 with a row, 0 at the end, or a negative errno. A row that breaks a constraint is logged, and gives EBADMSG. A
 * trigger may be removed again, so a row that one refuses gives EIO, until that has failed TRIGGER_FAILURES_MAX
 * commits. */
int statement_step(Store *store, sqlite3_stmt *statement, Error *error);

/* schema.c */

bool schema_is_blank(Store *store);
int schema_check(Store *store, const char *path, Error *error);
int schema_migrate(Store *store, Error *error);

/* events.c */

/* Once, for the connection that writes. */
int events_count(Store *store, Error *error);
/* Forgets those that are too old or too many. */
int events_forget(Store *store, int64_t now_ms, Error *error);

/* open.c */

/* Makes a store even if it fails. */
int database_connect(const char *path, int flags, Store **store, Error *error);

/* The ballast is a file of reserved space. Giving it up lets closes and ledger rows be written on a full disk. */
void ballast_take_on(Store *store);
bool ballast_give_up(Store *store);
