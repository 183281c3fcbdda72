/* The seam through which the supervisor runs a task's scripts inside a desktop.
 *
 * `done` runs exactly once, on the event loop's thread, and never from inside a call on this interface or on the
 * hypervisor. It has a result, or else an error: the guest could not be reached, or its machine ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <deskd/error.h>

enum {
    SHELL_TAIL_SIZE = 1024
};

typedef struct ShellResult {
    int exit_code;
    bool timed_out;
    char output[SHELL_TAIL_SIZE]; /* the end of each stream, as text, without the white space that ends it */
    char errors[SHELL_TAIL_SIZE];
} ShellResult;

typedef void (*ShellDone)(void *context, const ShellResult *result, const Error *error);

typedef struct Shell Shell;
struct Shell {
    void (*run)(Shell *self, const char *machine, const char *script, bool as_root, int64_t timeout_ms, ShellDone done,
                void *context);
    /* Its output says what has broken in the desktop, and is empty if nothing has. */
    void (*inspect)(Shell *self, const char *machine, ShellDone done, void *context);
    /* Fails every call in progress. */
    void (*abort)(Shell *self);
};
