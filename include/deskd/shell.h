/* The seam through which the supervisor runs scripts inside a machine.
 *
 * `done` runs exactly once, on the event loop's thread, and never from inside a call on this interface or on the
 * hypervisor. It has a result, or else an error: EINVAL if the guest refused the request, as it does an unknown user;
 * ENOTSUP if its agent is too old; otherwise the guest could not be reached, or its machine ended.
 *
 * `workspace` is charged for the memory that a call holds. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include <deskd/error.h>

enum {
    SHELL_TAIL_BYTES = 64 * 1024,
    SHELL_EXIT_BAD_PATH = 2,
    SHELL_RECEIVER_FAILED = EPIPE, /* an error's code, which nothing else here has */
    /* How long a wait for the desktop to come to rest may take. */
    SETTLE_DEFAULT_MS = 10000,
    SETTLE_MAX_MS = 300000,
};

typedef struct ShellScript {
    const char *text;
    const char *user; /* NULL for the desktop's */
    bool is_checker;  /* so the guest's other processes must not see it */
    int64_t timeout_ms;
} ShellScript;

typedef struct ShellResult {
    int exit_code;
    bool timed_out;
    const char *output; /* the last SHELL_TAIL_BYTES of each stream, as text */
    const char *errors;
} ShellResult;

typedef void (*ShellDone)(void *context, const ShellResult *result, const Error *error);

typedef struct Shell Shell;
struct Shell {
    void (*run)(Shell *self, const char *workspace, const char *machine, const ShellScript *script, ShellDone done,
                void *context);
    /* Waits for the desktop to come to rest, if it has not since its last input. `timed_out` if it did not. */
    void (*settle)(Shell *self, const char *workspace, const char *machine, int64_t timeout_ms, ShellDone done,
                   void *context);
    /* Its output says what has broken in the desktop, and is empty if nothing has. */
    void (*inspect)(Shell *self, const char *workspace, const char *machine, ShellDone done, void *context);

    /* The two halves of bringing files from one machine to another. `paths` ends with NULL. The `errors` of a success
     * are a line for each thing that was left out, and the exit code SHELL_EXIT_BAD_PATH blames the paths. */

    /* Reads them in `machine` and stores them in `receiver`. An error blames `machine` unless it is
     * SHELL_RECEIVER_FAILED. */
    void (*pack)(Shell *self, const char *workspace, const char *machine, const char *receiver,
                 const char *const *paths, int64_t timeout_ms, ShellDone done, void *context);
    /* Puts them in place. */
    void (*unpack)(Shell *self, const char *workspace, const char *receiver, const char *const *paths,
                   int64_t timeout_ms, ShellDone done, void *context);

    /* Fails every call in progress. */
    void (*abort)(Shell *self);
};
