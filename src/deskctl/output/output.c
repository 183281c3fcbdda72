#include "output.h"

#include <deskd/memory.h>

void print_json(const json_t *value)
{
    /* JSON leaves the controls past ASCII as they are, and terminals obey some of them. */
    size_t style = isatty(STDOUT_FILENO) ? JSON_INDENT(2) | JSON_ENSURE_ASCII : JSON_COMPACT;
    json_dumpf(value, stdout, style | JSON_REAL_PRECISION(15));
    putchar('\n');
}

void print_line(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    AUTO_FREE char *text = format_new(format, list);
    va_end(list);
    AUTO_FREE char *safe = terminal_safe(text);
    puts(safe);
}

void print_records(const json_t *records, const Column *columns)
{
    Table table = {0};
    for (; columns[table.columns].title; table.columns++)
        table.right_aligned[table.columns] = columns[table.columns].alignment == RIGHT;
    for (const Column *column = columns; column->title; column++)
        table_add(&table, "%s", column->title);
    for (size_t i = 0; i < json_array_size(records); i++)
        for (const Column *column = columns; column->title; column++)
            table_take(&table, column->cell(json_array_get(records, i), column->field));
    table_finish(&table, stdout);
}

void print_record(const json_t *record, const Column *columns)
{
    Table table = {.columns = 2, .right_aligned = {true}};
    for (const Column *column = columns; column->title; column++) {
        char *text = column->cell(record, column->field);
        if (text) {
            table_add(&table, "%s:", column->title);
            table_take(&table, text);
        }
    }
    table_finish(&table, stdout);
}

void notice(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    AUTO_FREE char *text = format_new(format, list);
    va_end(list);
    AUTO_FREE char *safe = terminal_safe(text);
    fflush(stdout);
    fprintf(stderr, "deskctl: %s\n", safe);
}
