/* Text for a terminal: columns aligned by display width, with nothing in them that a terminal would obey. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum {
    TABLE_MAX_COLUMNS = 40
};

/* Start one as `Table table = {.columns = 2};`. */
typedef struct Table {
    size_t columns;
    bool right_aligned[TABLE_MAX_COLUMNS];
    size_t widths[TABLE_MAX_COLUMNS];
    char **cells;
    size_t count;
} Table;

/* A copy of `text` for the caller to free, as valid UTF-8 with its control characters spelled as escapes. */
char *terminal_safe(const char *text);

/* Fills the next cell, row by row. */
__attribute__((format(printf, 2, 3))) void table_add(Table *table, const char *format, ...);

/* Like table_add, and frees `text`. NULL is shown as a dash. */
void table_take(Table *table, char *text);

/* Prints the table and frees its cells. */
void table_finish(Table *table, FILE *stream);
