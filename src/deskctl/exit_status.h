/* What deskctl exits with. Scripts depend on these numbers. */
#pragma once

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

/* The status for an error's `code`. One that this version does not know is a plain failure. */
ExitStatus exit_status_for(const char *code);
