#pragma once

#include "../form.h"

#define COPIES_FIELD "copies", "Of each task", INTEGER(1, RUN_EPISODES_MAX)

/* All of a new run but its name and its copies. The route's job starts with the RunRequest that they fill. */
extern const Field run_fields[];
