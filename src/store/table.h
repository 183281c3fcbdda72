/* The mapping of flat records to tables, from which the statements that write them are made. */
#pragma once

#include "database.h"

typedef enum ColumnType {
    COLUMN_INTEGER, /* int64_t */
    COLUMN_BOOLEAN,
    COLUMN_REAL,
    COLUMN_TEXT, /* a char array */
    COLUMN_WORD, /* an enum, stored by name */
} ColumnType;

typedef struct Column {
    const char *parameter; /* the column's name, after a colon */
    size_t offset;
    size_t size;
    ColumnType type;
    const char *const *words;
} Column;

typedef enum Writing {
    WRITE_APPEND, /* the first column is an id that the database gives */
    WRITE_INSERT,
    WRITE_UPSERT,
    WRITE_UPDATE, /* the table's only row */
} Writing;

typedef struct Table {
    const char *name;
    const Column *columns;
    size_t count;
    size_t record_size;
    Writing writing;
    size_t fixed_count;      /* in an upsert, so many leading columns never change */
    const char *text_column; /* takes the text that travels beside a new record; may be NULL */
} Table;

extern const Table clock_table, switches_table, prices_table, workspace_table, key_table, quota_use_table,
    warning_table, lease_table, episode_table, output_table, ledger_table, unwritten_table, receipt_table, audit_table,
    named_audit_table, event_table, run_table, task_table, job_table, ready_image_table, recording_table, step_table,
    recording_use_table;

/* SQL for the name of the key with that id. No key is ever deleted, so one that has ended keeps its name. */
#define KEY_NAME(key) \
    "(SELECT iif(role IN ('operator', 'metrics') AND NOT :for_operator, 'operator', name)" \
    " FROM keys WHERE keys.id = " key ")"

/* By ChangeKind. */
extern const Table *const change_tables[];

int table_write(Store *store, const Table *table, const void *record, const char *text, Error *error);

/* Binds each of the table's columns from `record` to the parameter ":COLUMN". */
void table_bind(const Table *table, sqlite3_stmt *statement, const void *record);
/* Fills `record` from the result columns that have the table's names. */
void table_read(const Table *table, sqlite3_stmt *statement, void *record);
/* The text that travels beside the current row's record. */
const char *table_read_text(const Table *table, sqlite3_stmt *statement);

/* Adds the current row. */
void table_add_row(const Table *table, sqlite3_stmt *statement, Rows *rows);
/* Steps to the end, reading every row. */
int table_read_rows(const Table *table, Store *store, sqlite3_stmt *statement, Rows *rows, Error *error);

/* limits.c. `holder` is a workspace's name or a key's id, and `kind` "limit", "ceiling" or "key". */

int limits_write(Store *store, const char *kind, const char *holder, const Limits *limits, Error *error);
/* Leaves alone the limits that have no row. */
int limits_read(Store *store, const char *kind, const char *holder, Limits *limits, Error *error);
