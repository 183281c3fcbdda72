/* How to score an episode, as the body of a verify and a task's `verify` give it. */
#pragma once

#include <deskd/fields.h>

enum {
    /* A script reaches its shell as one argument, which Linux bounds at twice this. */
    SCRIPT_SIZE = 64 * 1024
};

/* A new scoring, as supervisor_verify takes it. */
json_t *scoring_read(Fields *fields);
/* From the member `name`, which is a checker or such an object; NULL without one. */
json_t *scoring_read_member(Fields *fields, const char *name);
