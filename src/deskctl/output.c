#include "output.h"

#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "choices.h"

__attribute__((format(printf, 1, 0))) static char *format_new(const char *format, va_list list)
{
    char *text;
    return memory_checked(vasprintf(&text, format, list) < 0 ? NULL : text);
}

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
    AUTO_TABLE Table table = {0};
    for (; columns[table.columns].title; table.columns++)
        table.right_aligned[table.columns] = columns[table.columns].alignment == RIGHT;
    for (const Column *column = columns; column->title; column++)
        table_add(&table, "%s", column->title);
    for (size_t i = 0; i < json_array_size(records); i++)
        for (const Column *column = columns; column->title; column++)
            table_take(&table, column->cell(json_array_get(records, i), column->field));
    table_print(&table, stdout);
}

void print_record(const json_t *record, const Column *columns)
{
    AUTO_TABLE Table table = {.columns = 2, .right_aligned = {true}};
    for (const Column *column = columns; column->title; column++) {
        char *text = column->cell(record, column->field);
        if (text) {
            table_add(&table, "%s:", column->title);
            table_take(&table, text);
        }
    }
    table_print(&table, stdout);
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

int fail_with(const Command *command, const json_t *error)
{
    if (command->json)
        print_json(error);
    notice("%s", field_text(error, "message"));
    choices_print(command, json_object_get(json_object_get(error, "details"), "choices"));
    if (command->verb && command->verb->failure_status)
        return command->verb->failure_status;
    return exit_status_for(field_text(error, "code"));
}

static int fail_as(const Command *command, const char *code, const char *text)
{
    size_t length;
    AUTO_FREE char *message = text_from_bytes(text, strlen(text), &length);
    json_auto_t *error = json_pack("{s:s, s:s, s:{}}", "code", code, "message", message, "details");
    return fail_with(command, error);
}

int fail(const Command *command, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    AUTO_FREE char *text = format_new(format, list);
    va_end(list);
    return fail_as(command, "client_failed", text);
}

int fail_usage(const Command *command, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    AUTO_FREE char *text = format_new(format, list);
    va_end(list);
    return fail_as(command, "invalid_request", text);
}
