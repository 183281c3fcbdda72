/* A QEMU process, held by a pidfd so that it can be watched and killed without libvirt, and never mistaken for a later
 * process with its pid. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <deskd/error.h>
#include <deskd/id.h>

typedef struct Process {
    int pidfd; /* -1 if there is no process */
    pid_t pid;
    int64_t start_ticks;
} Process;

#define PROCESS_NONE ((Process){.pidfd = -1})

/* Opens the process in libvirt's `pid_file`, if it is the QEMU of `domain_name`. */
int process_find(const char *pid_file, const char *domain_name, Process *process, Error *error);
void process_close(Process *process);

/* What a process runs. */
typedef struct Assignment {
    char machine[ID_SIZE];
    char image_id[ID_SIZE];
} Assignment;

/* Writes the process and its assignment into its folder. */
int process_save(const Process *process, const char *folder, const char *machine, const char *image_id, Error *error);
/* Opens a recorded process. Fails with ESRCH if it has ended, or the host has rebooted. Even then it gives the
 * assignment, which is empty if there is no record. */
int process_load(const char *folder, Process *process, Assignment *assignment, Error *error);

/* Where the files are that a process has open. If they differ, the first of the last three that fits one holds. */
typedef enum Home {
    HOME_UNKNOWN, /* it has ended, or has yet to open any */
    HOME_HERE,
    HOME_ELSEWHERE, /* in another folder of the same name, of which this one is a copy */
    HOME_DELETED,   /* the same, and that folder has been deleted */
} Home;

/* Compares them with the files in the machine's `folder`. Nothing stored takes part, since that would be copied too. */
Home process_find_home(const Process *process, const char *folder);

/* Whether it has ended, waiting up to `timeout_ms` for that. */
bool process_has_ended(const Process *process, int timeout_ms);
/* Whether a signal such as SIGSTOP holds it. */
bool process_is_stopped(const Process *process);
void process_kill(const Process *process);
void process_continue(const Process *process);

/* Returns a descriptor for /proc/PID/`name` that is sure to be this process's. */
int process_open(const Process *process, const char *name, int flags, Error *error);

/* The memory that no other process shares, or 0 if that cannot be told. */
int64_t process_own_memory_mib(const Process *process);

/* The host's memory, whoever holds it. */
void process_host_memory_mib(int64_t *total, int64_t *available);

/* Makes the process the OOM killer's choice before the daemon, and a spare before a desktop. */
int process_set_oom_score(const Process *process, bool spare, Error *error);
