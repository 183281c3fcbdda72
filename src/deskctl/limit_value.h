/* Limits as people type and read them. The limits table says which there are, and a limit's name what it measures. */
#pragma once

#include <deskd/error.h>
#include <deskd/limits.h>

#include "cell.h"

typedef enum LimitOwner {
    OF_WORKSPACE,
    OF_CEILINGS,
    OF_KEY,
} LimitOwner;

/* Reads NAME=VALUE into the object `limits`. */
int limit_store(json_t *limits, LimitOwner owner, const char *assignment, Error *error);

/* Reads an array of those, if there is one, into a new member `field` of `body`. */
int limit_store_all(json_t *body, const char *field, LimitOwner owner, const json_t *assignments, Error *error);

/* The name that goes with a value as cell_limit shows it: money is in dollars, so it has no "_micros". The caller frees
 * it. */
char *limit_title(const char *name);

/* `field` is a limit's name. */
Cell cell_limit;

/* NAME=VALUE for each limit that is set in the object `field`. */
Cell cell_limits;
