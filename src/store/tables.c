#include "database.h"

#include <string.h>

#include <deskd/memory.h>

typedef struct Column {
    const char *parameter; /* the column's name, after a colon */
    size_t offset;
    size_t text_size;         /* of a char array */
    const char *const *words; /* of an enum, which is stored by name; with neither, the field is an int64_t */
} Column;

struct Table {
    const Column *columns;
    size_t count;
    size_t record_size;
};

/* clang-format off */
#define INTEGER(Type, field) {":" #field, offsetof(Type, field), 0, NULL}
#define SHAPE(field) {":" #field, offsetof(Record, shape) + offsetof(Shape, field), 0, NULL}
#define TEXT(Type, field) {":" #field, offsetof(Type, field), sizeof(((Type *)NULL)->field), NULL}
#define WORD(Type, field, words) {":" #field, offsetof(Type, field), 0, words}
#define TABLE(Type, columns) {columns, ARRAY_LENGTH(columns), sizeof(Type)}
/* clang-format on */

static const Column clock_columns[] = {
    TEXT(LogicalClock, boot_id),
    INTEGER(LogicalClock, boottime_ns),
    INTEGER(LogicalClock, now_ns),
};

static const Column prices_columns[] = {
    INTEGER(Prices, version),           INTEGER(Prices, effective_at_ms),  INTEGER(Prices, desktop_hour_micros),
    INTEGER(Prices, vcpu_second_nanos), INTEGER(Prices, gib_second_nanos), INTEGER(Prices, state_hour_micros),
};

static const Column workspace_columns[] = {
    TEXT(WorkspaceRecord, name),
    INTEGER(WorkspaceRecord, created_at_ms),
    TEXT(WorkspaceRecord, suspended_reason),
};

static const Column record_columns[] = {
    TEXT(Record, id),
    WORD(Record, kind, kind_names),
    WORD(Record, status, status_names),
    TEXT(Record, workspace),
    TEXT(Record, key),
    TEXT(Record, run),
    TEXT(Record, parent),
    TEXT(Record, name),
    TEXT(Record, labels),
    TEXT(Record, image),
    TEXT(Record, image_id),
    SHAPE(vcpus),
    SHAPE(memory_mib),
    SHAPE(screen_width),
    SHAPE(screen_height),
    TEXT(Record, snapshot),
    TEXT(Record, machine),
    INTEGER(Record, size_bytes),
    INTEGER(Record, ttl),
    INTEGER(Record, idle_timeout),
    INTEGER(Record, requests),
    INTEGER(Record, created_at_ms),
    INTEGER(Record, last_used_at_ms),
    INTEGER(Record, closed_at_ms),
    WORD(Record, close_cause, close_cause_names),
    TEXT(Record, closed_reason),
};

static const Column ledger_columns[] = {
    INTEGER(LedgerRow, id),
    WORD(LedgerRow, kind, kind_names),
    TEXT(LedgerRow, workspace),
    TEXT(LedgerRow, resource),
    TEXT(LedgerRow, image),
    TEXT(LedgerRow, run),
    TEXT(LedgerRow, key),
    INTEGER(LedgerRow, start_ms),
    INTEGER(LedgerRow, end_ms),
    INTEGER(LedgerRow, vcpus),
    INTEGER(LedgerRow, memory_mib),
    INTEGER(LedgerRow, price_version),
    INTEGER(LedgerRow, amount_micros),
};

static const Column receipt_columns[] = {
    TEXT(Receipt, workspace),
    TEXT(Receipt, key),
    TEXT(Receipt, fingerprint),
    INTEGER(Receipt, created_at_ms),
};

const Table clock_table = TABLE(LogicalClock, clock_columns);
const Table prices_table = TABLE(Prices, prices_columns);
const Table workspace_table = TABLE(WorkspaceRecord, workspace_columns);
const Table record_table = TABLE(Record, record_columns);
const Table ledger_table = TABLE(LedgerRow, ledger_columns);
const Table receipt_table = TABLE(Receipt, receipt_columns);

void table_bind(const Table *table, sqlite3_stmt *statement, const void *record)
{
    for (const Column *column = table->columns; column < table->columns + table->count; column++) {
        const void *field = (const char *)record + column->offset;
        if (column->text_size)
            bind_text(statement, column->parameter, field);
        else if (column->words)
            bind_text(statement, column->parameter, column->words[*(const unsigned *)field]);
        else
            bind_integer(statement, column->parameter, *(const int64_t *)field);
    }
}

static void read_column(const Column *column, sqlite3_stmt *statement, int index, void *field)
{
    if (column->text_size)
        text_format(field, column->text_size, "%s", column_text(statement, index));
    else if (column->words)
        *(unsigned *)field = (unsigned)text_index(column->words, column_text(statement, index));
    else
        *(int64_t *)field = sqlite3_column_int64(statement, index);
}

void table_read(const Table *table, sqlite3_stmt *statement, void *record)
{
    memset(record, 0, table->record_size);
    for (int index = 0; index < sqlite3_column_count(statement); index++) {
        const char *name = sqlite3_column_name(statement, index);
        for (const Column *column = table->columns; column < table->columns + table->count; column++)
            if (text_equal(column->parameter + 1, name))
                read_column(column, statement, index, (char *)record + column->offset);
    }
}

int table_read_all(const Table *table, Store *store, sqlite3_stmt *statement, void **records, size_t *count,
                   Error *error)
{
    *records = NULL;
    *count = 0;
    int result;
    while ((result = statement_step(store, statement, error)) > 0) {
        *records = memory_grow(*records, *count, table->record_size);
        table_read(table, statement, (char *)*records + (*count)++ * table->record_size);
    }
    return result;
}
