/* One run of deskctl, and how it ends. */
#pragma once

#include <stdnoreturn.h>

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
    json_t *flags;    /* for the name of each field, what is typed to set it */
    bool json;
    Patience patience;
    Client client;
    ExitStatus failure_status; /* if set, every reported failure returns this */
    json_t *choices;           /* what the last refusal offered instead */
} Command;

/* Whether the local option `name` was given. */
bool command_has(Command *command, const char *name);

/* Calls `clean_up`, from a handler, before SIGINT, SIGTERM or SIGHUP ends deskctl. It replaces any earlier one. */
void on_interruption(void (*clean_up)(void));

/* The status for an error's `code`. One that this version does not know is a plain failure. */
ExitStatus exit_status_for(const char *code);

/* The code of a failure that is neither the daemon's nor a mistake in the command line. */
#define CLIENT_FAILED "client_failed"

/* A failure in the form of the API's errors. */
json_t *failure_new(const char *code, const char *message);

/* Prints its message, in which a field goes by its flag, and with --json all of it to stdout too. Returns the exit
 * status for it. */
int failure_report(Command *command, const json_t *failure);

/* Each reports a failure and ends deskctl. */
__attribute__((format(printf, 3, 4))) noreturn void exit_as(Command *command, const char *code, const char *format,
                                                            ...);
#define exit_failed(command, ...) exit_as(command, CLIENT_FAILED, __VA_ARGS__)
#define exit_usage(command, ...) exit_as(command, "invalid_request", __VA_ARGS__)
