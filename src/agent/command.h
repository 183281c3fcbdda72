/* Turns an exec request into a process. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <deskd/error.h>

#include "account.h"

enum {
    COMMAND_STREAMS = 2, /* stdout, stderr */
    EXIT_CANNOT_RUN = 126,
};

/* It points into the request. */
typedef struct Command {
    json_t *argv;
    json_t *env;
    const char *folder; /* to begin in, in place of home; may be NULL */
    const char *cwd;
    const char *user;
    json_int_t input_size;
    json_int_t timeout_ms;
    bool background;
    bool announce;  /* the host wants to hear that it has started */
    bool is_hidden; /* even from its own user's other processes; command_parse leaves this as it is */
} Command;

/* It leads a session and a process group of its own. The descriptors are the caller's to close. */
typedef struct Process {
    pid_t pid;
    int pidfd;
    int output[COMMAND_STREAMS]; /* -1 in the background */
} Process;

int command_parse(json_t *request, Command *command, Error *error);

/* `input` becomes its stdin; -1 gives it none. Returns 0 if the program started, the shell's exit code if the process
 * could not run it, or a negative errno if there is no process. */
int command_spawn(const Command *command, int input, Process *process, Error *error);

/* Runs `work` as `account` in a copy of the agent, whose only descriptors are `input` and `output` as stdin and stdout,
 * and stderr. It ignores SIGPIPE, and nobody has to wait for it. */
int command_fork(const Account *account, int input, int output, void (*work)(void *context), void *context,
                 Error *error);

/* For the agent's own needs: runs a program without its stderr, waits for it, and returns whether it succeeded. */
#define COMMAND_RUN(...) command_run((const char *const[]){__VA_ARGS__, NULL})
bool command_run(const char *const *argv);
/* As a shell gives it, from a status of waitpid. */
int child_exit_code(int status);
/* Waits until it exits or is stopped. */
bool child_succeeds(pid_t child);
