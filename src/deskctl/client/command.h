/* One run of deskctl, and how it ends. */
#pragma once

#include "http.h"

/* Scripts depend on these numbers. */
typedef enum ExitStatus {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_REFUSED = 3,
    STATUS_NO_CAPACITY = 4,
    STATUS_GONE = 5,
    /* Only for exec, which otherwise passes its command's status on. They are those of timeout(1). */
    STATUS_EXEC_TIMED_OUT = 124,
    STATUS_EXEC_FAILED = 125,
    STATUS_INTERRUPTED = 130, /* as a shell reports SIGINT */
} ExitStatus;

/* What a request waits out, where it would otherwise fail. Each includes those before it. */
typedef enum Patience {
    WAITS_FOR_NOTHING,
    WAITS_OUT_RATES,
    WAITS_OUT_RESTARTS, /* only for requests that are safe to send twice */
} Patience;

typedef struct Command {
    const struct Verb *verb; /* NULL if `words` name none */
    char words[64];
    char **operands;
    int operand_count;
    json_t *fields;   /* the request's body or query */
    json_t *settings; /* options that deskctl acts on itself */
    bool json;
    Patience patience;
    Client client;
    ExitStatus failure_status; /* if set, every reported failure returns this */
    json_t *choices;           /* what the last refusal offered instead */
} Command;

/* Whether the option `name`, one that has no `field`, was given. */
bool command_has(Command *command, const char *name);
void command_clear(Command *command);

/* The status for an error's `code`. One that this version does not know is a plain failure. */
ExitStatus exit_status_for(const char *code);

/* Each reports a failure and returns the exit status for it. With --json it is also printed to stdout, in the API's
 * form. fail_with takes an error that the API gave. */
int fail_with(Command *command, const json_t *error);
__attribute__((format(printf, 3, 4))) int fail_as(Command *command, const char *code, const char *format, ...);
#define fail(command, ...) fail_as(command, "client_failed", __VA_ARGS__)
#define fail_usage(command, ...) fail_as(command, "invalid_request", __VA_ARGS__)
