/* An episode as the rows of the dataset. The SDK's _export.py does the same, and tests hold the two to equal files. */
#pragma once

#include "client/command.h"

typedef struct RowOptions {
    bool inherited;    /* begin with the ancestors' steps */
    bool quotes_tasks; /* as for dataset_begin */
} RowOptions;

typedef struct RowsWritten {
    int64_t steps;
    bool has_history; /* none of the inherited steps that were asked for is missing */
} RowsWritten;

/* Whether pyarrow would turn the text into a time, as it does whatever type the card gives its column. */
bool rows_is_like_a_date(const char *text);

/* Fetches its steps and pictures, and points its `final_screenshot` at the file. It must have a recording. */
RowsWritten rows_write(Command *command, json_t *episode, RowOptions options);
