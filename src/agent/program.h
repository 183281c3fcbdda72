/* The program that input went to, with the processes that work for it:
 *
 *   - the owners of the windows concerned, and their descendants, but for a terminal's background jobs
 *   - what has started in one of their sessions since the input, as a program does that is picked from a menu
 *   - the guest's own servers, while something is connected to them */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    PROGRAM_ROOTS_MAX = 32,
    TICK_MS = 10, /* to which the kernel rounds a process's start down */
    REST_SAMPLES = 6,
};

/* Reads a file of /proc, or a small one, in one call. `text` is empty if that fails. */
bool read_text(int folder, const char *path, char *text, size_t size);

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
    Member *members; /* by pid; for the holder to free */
    size_t member_count;
} Program;

/* Returns whether that is news. It counts from the next sample. */
bool program_add_root(Program *program, pid_t pid);

/* Whether a program has come to rest. No length of silence shows that, since a busy host can hold a program up for any
 * time. What shows it is that its processes have used next to no processor time of late, and want none now. */

typedef struct Sample {
    int64_t at_ms;
    int64_t cpu_ns; /* in all so far */
} Sample;

/* Start with all zeros but `program` and `limit_ms`. */
typedef struct Rest {
    Program program;
    int64_t limit_ms;
    Sample samples[REST_SAMPLES + 1]; /* the latest, oldest first */
    size_t sample_count;
    int64_t cpu_ns;
    int64_t surveyed_at_ms;
    bool is_reached;
} Rest;

/* Takes one sample and sets `is_reached`, which needs REST_SAMPLES intervals without a disturbance. Counting samples
 * and not time makes the wait longer on a host that is slow to wake the guest. */
void rest_sample(Rest *rest);
/* Something has happened, so the count begins again. */
void rest_disturb(Rest *rest);
