#pragma once

#include <deskd/queries.h>

#include "support.h"

/* Runs SQL on a connection of its own, as an outside program would. Returns SQLite's result. */
int run_sql(const char *path, const char *sql);
