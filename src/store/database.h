/* What the files of the store share: the connection, its statements, and the mapping of records to tables. */
#pragma once

#include <sqlite3.h>

#include <deskd/store.h>

struct Store {
    sqlite3 *db;
    char instance[ID_SIZE];
    char *ballast_path; /* NULL for a reader and for a database in memory */
    bool has_ballast;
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
void statement_cache_clear(Store *store);
void statement_reset(sqlite3_stmt **statement);
void statement_finalize(sqlite3_stmt **statement);

/* Parameters go by name; one that the statement lacks is ignored. An empty text is bound as NULL. */
void bind_integer(sqlite3_stmt *statement, const char *name, int64_t value);
void bind_text(sqlite3_stmt *statement, const char *name, const char *text);
/* "" for NULL. */
const char *column_text(sqlite3_stmt *statement, int index);

/* 1 with a row, 0 at the end, or a negative errno. */
int statement_step(Store *store, sqlite3_stmt *statement, Error *error);

/* tables.c */

typedef struct Table Table;
extern const Table clock_table, prices_table, workspace_table, record_table, ledger_table, receipt_table;

/* Binds each of the table's columns from `record` to the parameter ":COLUMN". */
void table_bind(const Table *table, sqlite3_stmt *statement, const void *record);
/* Fills `record` from the result columns that have the table's names. */
void table_read(const Table *table, sqlite3_stmt *statement, void *record);
/* Steps to the end, reading every row into a new array. */
int table_read_all(const Table *table, Store *store, sqlite3_stmt *statement, void **records, size_t *count,
                   Error *error);

#define LEDGER_COLUMNS_AND_VALUES \
    "(kind, workspace, resource, image, run, key, start_ms, end_ms, vcpus, memory_mib, price_version, amount_micros)" \
    " VALUES (:kind, :workspace, :resource, :image, :run, :key, :start_ms, :end_ms, :vcpus, :memory_mib," \
    " :price_version, :amount_micros)"

/* schema.c */

int schema_check(Store *store, const char *path, Error *error);
int schema_migrate(Store *store, Error *error);

/* open.c */

/* The ballast is a file of reserved space. Giving it up lets closes and ledger rows be written on a full disk. */
void ballast_take_on(Store *store);
bool ballast_give_up(Store *store);
