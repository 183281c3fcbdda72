/* Tables with a row for each limit. */
#pragma once

#include <jansson.h>

/* The answer of /v1/limits: use against each limit in force, and against those of the caller's key. */
void limit_table_print(const json_t *answer);

/* A column for each of the array `tiers`. Limits that none has a ceiling for are left out. */
void limit_table_print_tiers(const json_t *tiers);
