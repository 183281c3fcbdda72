/* CSV for spreadsheets. */
#pragma once

#include <jansson.h>

/* `rows` is a list of lists of strings, numbers and nulls. The result is the caller's to free. */
char *csv_from_rows(const json_t *rows, size_t *size);
