/* All that deskctl says. Results go to stdout and everything else to stderr, with control characters escaped. */
#pragma once

#include "table.h"
#include "values/cell.h"

/* Goes wherever money is shown. */
#define COST_NOTICE "measured cost (not billed)"

/* A list of these ends with {0}. */
typedef struct Column {
    const char *title;
    const char *field;
    Cell *cell;
    enum {
        LEFT,
        RIGHT
    } alignment;
} Column;

void print_json(const json_t *value);
__attribute__((format(printf, 1, 2))) void print_line(const char *format, ...);

/* One row for each record of the array `records`, under the columns' titles. */
void print_records(const json_t *records, const Column *columns);

/* One line for each column in which `record` has something. */
void print_record(const json_t *record, const Column *columns);

/* A remark on stderr. */
__attribute__((format(printf, 1, 2))) void notice(const char *format, ...);
