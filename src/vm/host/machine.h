/* A machine as the event loop sees it.
 *
 * Each has a worker thread of its own, which runs its blocking steps in order, so a QEMU that hangs holds up nothing
 * else. There is one way out, machine_end: it kills QEMU at once, which makes any step in progress fail, and queues the
 * removal behind those steps, so nothing that they create is missed. */
#pragma once

#include <deskd/guest.h>

#include "deadline.h"
#include "host.h"
#include "network.h"
#include "vm/files/folder_use.h"
#include "vm/qemu/qemu.h"

typedef struct Start Start;

typedef enum MachineStatus {
    MACHINE_FOUND,    /* at start-up, and neither adopted nor swept away yet */
    MACHINE_STARTING, /* or a spare */
    MACHINE_RUNNING,
    MACHINE_ENDED,
} MachineStatus;

struct Machine {
    char id[ID_SIZE]; /* the supervisor's name, which is not its QEMU's if it began as a spare */
    TAILQ_ENTRY(Machine) link;
    IndexEntry by_id;
    IndexEntry by_qemu_id;
    Host *host;
    Workers *worker;
    unsigned references; /* one until it is removed, and one for each operation */
    MachineStatus status;
    Error ending;                     /* why it ended, or why a found one has no process */
    void (*on_end)(Machine *machine); /* may be NULL */

    Qemu qemu; /* the worker's, except for `frozen`, `board`, and reading its process once `exit_watch` is set */
    sd_event_source *exit_watch; /* waits for QEMU's exit, and then for its cause */
    sd_event_source *timer;      /* limits its start; once it has ended, the wait for its removal */
    char image_id[ID_SIZE];
    char origin[ID_SIZE]; /* the snapshot that it began from; empty if there is none, or it was adopted */
    int64_t running_since_ms;
    bool is_sampled; /* for that snapshot's working set */
    Build *build;    /* NULL for a spare, once ended, or if an adopted machine's build is gone */
    Guest *guest;    /* NULL while an adopted machine waits for `reconnect` */
    int agent_fd;    /* a worker's, until it becomes `guest` */
    sd_event_source *reconnect;
    sd_event_source *reapply; /* set from a failure of machine_apply_frozen until a success */
    FolderUse disk_use;
    int64_t written_bytes;
    unsigned measuring_merge_steps; /* its QEMU's, as the latest measurement began */
    unsigned measured_merge_steps;  /* and as the one that gave `disk_use` did */
    int64_t clock_lag_ms;           /* the pauses since the guest's clock was last set */
    Deadline deadline;
    Gateway gateway;

    Start *start;              /* until it runs */
    HypervisorDone start_done; /* from when a desktop gets the machine until the start is over */
    void *start_context;
};

/* Fails with EEXIST if the name is taken, even by a machine that is being removed. */
int machine_check_name(const Host *host, const char *id, Error *error);
int machine_new(Host *host, const char *id, Machine **machine, Error *error);
/* Gives it the supervisor's name, which must be free. */
void machine_rename(Machine *machine, const char *id);
/* Frees a machine with no work left, and leaves its QEMU as it is. */
void machine_free(Machine *machine);

Machine *machine_ref(Machine *machine);
void machine_unref(Machine *machine);

/* The machine of that name or whose QEMU has it, in any status, or NULL. */
Machine *machine_find(const Host *host, const char *id);
/* A running machine whose libvirt can be reached, with a reference; or NULL with the reason. */
Machine *machine_for_work(const Host *host, const char *id, Error *error);

/* Starts watching the process of `machine->qemu`. */
int machine_watch(Machine *machine, Error *error);
/* At start-up: makes a found machine a running one. If its agent cannot be reached, as when a stopped QEMU's backlog
 * is full, it goes on trying until the machine ends. */
int machine_adopt(Machine *machine, Error *error);

/* In start.c: launches a new machine as a spare on the base of `source`; with `restored`, also loads that source. */
void start_spare(Machine *machine, const Source *source, bool restored, void (*on_ready)(Machine *machine));
/* In start.c: takes a new machine, or a spare that can serve `source`, on until its guest takes commands. */
void start_desktop(Machine *machine, const Source *source, const char *hostname, int64_t deadline_in_ms,
                   HypervisorDone done, void *context);
/* Ends a start that has succeeded, and runs its callback. */
void machine_set_running(Machine *machine);

/* Has QEMU stop the machine if it is frozen, and resume it if not. Tries until that is done or the machine ends. */
void machine_apply_frozen(Machine *machine);
/* Freezes a running machine whose write the host could not do, and reports it. A start fails instead. */
void machine_note_failed_write(Machine *machine);
/* Accounts for a pause, and sets the guest's clock once it is noticeably behind. */
void machine_note_pause(Machine *machine, int64_t paused_ms);

/* Ends the machine, if it has not ended. A start fails with `reason`, once all is removed or that is overdue. */
void machine_end(Machine *machine, const Error *reason);
/* The same, and reports it lost if it was running. */
void machine_lose(Machine *machine, const Error *cause);

/* The outcome of an operation: ECANCELED if the machine has ended or is about to, else `error` if `result` < 0. */
const Error *machine_outcome(const Machine *machine, int result, Error *error);

void host_set_frozen(Hypervisor *self, const char *id, bool frozen);
void host_screenshot(Hypervisor *self, const char *machine, const Shot *wanted, ScreenshotDone done, void *context);
