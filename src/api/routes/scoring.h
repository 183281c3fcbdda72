/* How to score an episode, as the body of a verify and a task's `verify` give it. */
#pragma once

#include "../request.h"

enum {
    /* A script reaches its shell as one argument, which Linux bounds at twice this. */
    SCRIPT_SIZE = 64 * 1024
};

typedef struct Scoring {
    const char *command, *user;
    int64_t timeout_ms, settle_ms;
    json_t *json; /* the result, as supervisor_verify takes it; it lasts as long as the request */
} Scoring;

extern const Field scoring_form[];
