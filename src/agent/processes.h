/* What /proc says about the guest's processes. Reading it is slow in an emulated guest, so each call reads little. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    TICK_MS = 10 /* to which the kernel rounds a process's start down */
};

typedef struct Task {
    pid_t pid;
    pid_t parent;
    pid_t group;
    pid_t session;
    pid_t foreground_group; /* of its terminal; -1 without one */
    int64_t started_at_ms;  /* on CLOCK_BOOTTIME, rounded down to 10 ms */
    bool is_kernel;
} Task;

/* By pid. Start with all zeros. */
typedef struct Processes {
    Task *items;
    size_t count;
} Processes;

void processes_refresh(Processes *processes);
/* NULL if it is not there. */
const Task *processes_find(const Processes *processes, pid_t pid);

/* Whether any thread but the caller's wants a processor or waits for the disk. */
bool processes_are_active(void);
/* The same of one process's threads. */
bool process_is_active(pid_t pid);
/* The processor time of all its threads, or -1 if it has gone. */
int64_t process_cpu_ns(pid_t pid);
/* Whether it is in a timed sleep of at most `ms`, and so will go on by itself. */
bool process_sleeps_briefly(pid_t pid, int64_t ms);
