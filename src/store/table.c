#include "table.h"

#include <string.h>

#include <deskd/memory.h>

/* Appends `format` for each column from `first` on, with the column's name in it once or twice. */
static void append_columns(sqlite3_str *sql, const Table *table, size_t first, const char *format)
{
    for (size_t i = first; i < table->count; i++) {
        const char *name = table->columns[i].parameter + 1;
        sqlite3_str_appendall(sql, i > first ? ", " : "");
        sqlite3_str_appendf(sql, format, name, name);
    }
}

static char *writing_sql(const Table *table)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    const char *text = table->text_column;
    size_t first = table->writing == WRITE_APPEND;
    if (table->writing == WRITE_UPDATE) {
        sqlite3_str_appendf(sql, "UPDATE %s SET ", table->name);
    } else {
        sqlite3_str_appendf(sql, "INSERT INTO %s (%s%s", table->name, text ? text : "", text ? ", " : "");
        append_columns(sql, table, first, "%s");
        sqlite3_str_appendf(sql, ") VALUES (%s", text ? ":text, " : "");
        append_columns(sql, table, first, ":%s");
        sqlite3_str_appendall(sql, table->writing == WRITE_UPSERT ? ") ON CONFLICT DO UPDATE SET " : ")");
    }
    if (table->writing == WRITE_UPSERT && text)
        sqlite3_str_appendf(sql, "%s = ifnull(:text, %s), ", text, text);
    if (table->writing == WRITE_UPSERT || table->writing == WRITE_UPDATE)
        append_columns(sql, table, table->fixed_count, "%s = :%s");
    return memory_checked(sqlite3_str_finish(sql));
}

int table_write(Store *store, const Table *table, const void *record, const char *text, Error *error)
{
    AUTO_RESET sqlite3_stmt *statement = statement_find(store, table);
    if (!statement) {
        char *sql = writing_sql(table);
        statement = statement_prepare(store, table, sql);
        sqlite3_free(sql);
    }
    table_bind(table, statement, record);
    bind_text(statement, ":text", text ? text : "");
    return statement_step(store, statement, error);
}

void table_bind(const Table *table, sqlite3_stmt *statement, const void *record)
{
    for (const Column *column = table->columns; column < table->columns + table->count; column++) {
        const void *field = (const char *)record + column->offset;
        switch (column->type) {
        case COLUMN_INTEGER:
            bind_integer(statement, column->parameter, *(const int64_t *)field);
            break;
        case COLUMN_BOOLEAN:
            bind_integer(statement, column->parameter, *(const bool *)field);
            break;
        case COLUMN_REAL:
            bind_real(statement, column->parameter, *(const double *)field);
            break;
        case COLUMN_TEXT:
            bind_text(statement, column->parameter, field);
            break;
        case COLUMN_WORD:
            bind_text(statement, column->parameter, column->words[*(const unsigned *)field]);
            break;
        }
    }
}

static void read_column(const Column *column, sqlite3_stmt *statement, int index, void *field)
{
    switch (column->type) {
    case COLUMN_INTEGER:
        *(int64_t *)field = sqlite3_column_int64(statement, index);
        break;
    case COLUMN_BOOLEAN:
        *(bool *)field = sqlite3_column_int(statement, index);
        break;
    case COLUMN_REAL:
        *(double *)field = sqlite3_column_double(statement, index);
        break;
    case COLUMN_TEXT:
        text_format(field, column->size, "%s", column_text(statement, index));
        break;
    case COLUMN_WORD:
        *(unsigned *)field = column_word(statement, index, column->words);
        break;
    }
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

const char *table_read_text(const Table *table, sqlite3_stmt *statement)
{
    for (int index = 0; table->text_column && index < sqlite3_column_count(statement); index++)
        if (text_equal(sqlite3_column_name(statement, index), table->text_column))
            return column_text(statement, index);
    return "";
}

void table_add_row(const Table *table, sqlite3_stmt *statement, Rows *rows)
{
    rows->records = memory_grow(rows->records, rows->count, table->record_size);
    rows->texts = memory_grow(rows->texts, rows->count, sizeof(char *));
    table_read(table, statement, (char *)rows->records + rows->count * table->record_size);
    rows->texts[rows->count++] = text_new("%s", table_read_text(table, statement));
}

int table_read_rows(const Table *table, Store *store, sqlite3_stmt *statement, Rows *rows, Error *error)
{
    int result;
    while ((result = statement_step(store, statement, error)) > 0)
        table_add_row(table, statement, rows);
    return result;
}

void rows_clear(Rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        free(rows->texts[i]);
    free(rows->texts);
    free(rows->records);
    *rows = (Rows){0};
}
