/* A screenshot: QEMU dumps raw pixels, and the machine's worker encodes them. */
#include <deskd/memory.h>

#include "machine.h"
#include "monitor.h"
#include "picture.h"

typedef struct Screenshot {
    Machine *machine; /* NULL if it was refused */
    Shot wanted;
    Picture picture;
    int result;
    Error error;
    ScreenshotDone done;
    void *context;
} Screenshot;

static void deliver(void *job)
{
    Screenshot *shot = job;
    AUTO_FREE char *bytes = shot->picture.bytes;
    const Error *error = machine_outcome(shot->machine, shot->result, &shot->error);
    shot->done(shot->context, error ? NULL : bytes, error ? 0 : shot->picture.size, error);
}

static void take(void *job)
{
    Screenshot *shot = job;
    Qemu *qemu = &shot->machine->qemu;
    Error *error = &shot->error;
    AUTO_OUTBOX Outbox dump = OUTBOX_NONE;
    if (qemu_attach(qemu, error) < 0 || outbox_open(qemu->domain, &dump, error) < 0 ||
        monitor_dump_screen(&dump, error) < 0)
        shot->result = -error->code;
    else
        shot->result = picture_encode(dump.fd, &shot->wanted, &shot->picture, error);
    /* Closing the outbox is another exchange with QEMU, which the caller need not wait for. */
    workers_post(shot->machine->worker, deliver, shot);
}

static void finish(void *job)
{
    AUTO_FREE Screenshot *shot = job;
    machine_release(shot->machine);
}

static void refuse(void *job)
{
    deliver(job);
    finish(job);
}

void host_screenshot(Hypervisor *self, const char *machine, const Shot *wanted, ScreenshotDone done, void *context)
{
    Screenshot *shot = NEW(Screenshot);
    *shot = (Screenshot){.wanted = *wanted, .done = done, .context = context};
    shot->machine = machine_for_work(host_of(self), machine, &shot->error);
    if (shot->machine) {
        workers_submit(shot->machine->worker, take, finish, shot);
        return;
    }
    shot->result = -shot->error.code;
    workers_post(host_of(self)->chores, refuse, shot);
}
