#include "deadline.h"

#include <errno.h>
#include <sys/param.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "machine.h"
#include "vm/qemu/preload.h"

enum {
    TOLERANCE_MS = 250,
    RETRY_US = 200 * 1000,
    STOP_LAG_MS = 1000, /* enough to have the guest's clock set */
};

typedef struct Writing {
    Machine *machine;
    int64_t deadline_ms;
    bool retried;
    bool continued;
    int result;
    Error error;
} Writing;

static void submit(Machine *machine);

static void write_deadline(void *job)
{
    Writing *writing = job;
    const Qemu *qemu = &writing->machine->qemu;
    writing->result = preload_write_deadline(qemu->folder, writing->deadline_ms, &writing->error);
    if (writing->result == 0 && writing->deadline_ms > clock_ms(CLOCK_BOOTTIME))
        writing->continued = preload_continue(qemu->folder, &qemu->process);
}

static int on_retry(sd_event_source *source, uint64_t now_us, void *context)
{
    submit(context);
    return 0;
}

static void follow_up(const Writing *writing)
{
    Machine *machine = writing->machine;
    bool failed = writing->result < 0 && writing->error.code != ENOENT;
    if (failed && !writing->retried)
        log_message(LOG_WARNING, "%s; trying again", writing->error.message);
    if (writing->continued && !writing->retried) {
        log_message(LOG_INFO, "%s had stopped at its deadline, and goes on until a later one", machine->qemu.id);
        machine_note_pause(machine, STOP_LAG_MS);
    }
    if (machine->deadline.wanted_ms != writing->deadline_ms) {
        submit(machine);
        return;
    }
    machine->qemu.deadline_pending = false;
    if (failed || writing->continued)
        sd_event_add_time_relative(machine->host->event, &machine->deadline.retry, CLOCK_MONOTONIC, RETRY_US, 0,
                                   on_retry, machine);
}

static void on_written(void *job)
{
    AUTO_FREE Writing *writing = job;
    if (writing->machine->status == MACHINE_RUNNING)
        follow_up(writing);
    machine_unref(writing->machine);
}

/* Not on the machine's worker nor the file workers, which a capture can keep until after the old deadline. */
static void submit(Machine *machine)
{
    Deadline *deadline = &machine->deadline;
    Writing *writing = NEW(Writing);
    *writing = (Writing){
        .machine = machine_ref(machine), .deadline_ms = deadline->wanted_ms, .retried = deadline->retry != NULL};
    deadline->retry = sd_event_source_disable_unref(deadline->retry);
    machine->qemu.deadline_pending = true;
    workers_submit(machine->host->deadline_worker, write_deadline, on_written, writing);
}

void host_set_deadline(Hypervisor *self, const char *id, int64_t in_ms)
{
    Machine *machine = machine_find(host_of(self), id);
    int64_t now_ms = clock_ms(CLOCK_BOOTTIME);
    int64_t wanted_ms = now_ms + MAX(0, MIN(in_ms, DEADLINE_NONE - now_ms));
    if (!machine || machine->status != MACHINE_RUNNING || llabs(wanted_ms - machine->deadline.wanted_ms) < TOLERANCE_MS)
        return;
    machine->deadline.wanted_ms = wanted_ms;
    if (!machine->qemu.deadline_pending)
        submit(machine);
}
