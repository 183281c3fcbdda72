/* The program that input went to, with the processes that work for it:
 *
 *   - the owners of the windows concerned, and their descendants, but for a terminal's background jobs
 *   - what has started in one of their sessions since the input, as a program does that is picked from a menu
 *   - the guest's own servers, while something is connected to them */
#pragma once

#include "processes.h"

enum {
    PROGRAM_ROOTS_MAX = 32
};

typedef struct Member {
    pid_t pid;
    int64_t cpu_ns;
    bool has_terminal;
    bool is_in_foreground; /* of that terminal */
} Member;

/* Start with all zeros but the first three. */
typedef struct Program {
    int64_t input_at_ms; /* on CLOCK_BOOTTIME */
    pid_t window_manager;
    pid_t display_server;

    pid_t roots[PROGRAM_ROOTS_MAX];
    size_t root_count;
    Member *members; /* by pid */
    size_t member_count;
} Program;

void program_clear(Program *program);

/* Returns whether that is news. It counts from the next program_survey. */
bool program_add_root(Program *program, pid_t pid);
/* Finds its processes afresh, and returns whether any is new. */
bool program_survey(Program *program);
/* The processor time that they have used since the last call. */
int64_t program_take_cpu_ns(Program *program);
/* Whether one of them, or the display server, wants a processor or waits for the disk; or a job in a terminal sleeps
 * for no longer than `sleep_ms`. */
bool program_is_working(const Program *program, int64_t sleep_ms);
