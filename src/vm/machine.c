#include "machine.h"

#include <errno.h>
#include <string.h>

#include <deskd/log.h>
#include <deskd/memory.h>

#include "spares.h"
#include "start.h"

enum {
    CAUSE_WAIT_MS = 200,
    CLOCK_LAG_LIMIT_MS = 250,
    RECONNECT_US = 250 * 1000,
    REMOVAL_WAIT_US = 30 * 1000 * 1000,
};

Machine *machine_find(const Host *host, const char *id)
{
    Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link)
        if (text_equal(machine->id, id) || text_equal(machine->qemu.id, id))
            break;
    return machine;
}

int machine_check_name(const Host *host, const char *id, Error *error)
{
    if (!id_is(ID_MACHINE, id))
        return error_set(error, EINVAL, "\"%s\" cannot name a machine", id);
    if (machine_find(host, id))
        return error_set(error, EEXIST, "there is already a machine %s", id);
    return 0;
}

int machine_new(Host *host, const char *id, Machine **machine, Error *error)
{
    Workers *worker;
    if (machine_check_name(host, id, error) < 0 || workers_new(host->event, id, 1, &worker, error) < 0)
        return -error->code;

    Machine *self = NEW(Machine);
    *self = (Machine){.host = host, .worker = worker, .references = 1, .status = MACHINE_STARTING};
    TEXT_COPY(self->id, id);
    qemu_init(&self->qemu, host->driver, id);
    TAILQ_INSERT_TAIL(&host->machines, self, link);
    *machine = self;
    return 0;
}

void machine_free(Machine *machine)
{
    TAILQ_REMOVE(&machine->host->machines, machine, link);
    sd_event_source_disable_unref(machine->exit_watch);
    sd_event_source_disable_unref(machine->timer);
    sd_event_source_disable_unref(machine->reconnect);
    workers_free(machine->worker);
    start_free(machine->start);
    qemu_release(&machine->qemu);
    build_release(machine->build);
    free(machine);
}

Machine *machine_hold(Machine *machine)
{
    machine->references++;
    return machine;
}

static void free_released(void *job)
{
    machine_free(job);
}

void machine_release(Machine *machine)
{
    /* Later, since this may be a callback of the very worker that is to be freed. */
    if (machine && --machine->references == 0)
        workers_post(machine->host->chores, free_released, machine);
}

Machine *machine_for_work(const Host *host, const char *id, Error *error)
{
    Machine *machine = machine_find(host, id);
    if (!machine || machine->status != MACHINE_RUNNING)
        error_set(error, ECANCELED, "machine %s is not running", id);
    else if (!link_is_up(host->link))
        error_set(error, ENOTCONN, "libvirt cannot be reached");
    else
        return machine_hold(machine);
    return NULL;
}

const Error *machine_outcome(const Machine *machine, int result, Error *error)
{
    if (machine && machine->status == MACHINE_ENDED)
        error_set(error, ECANCELED, "%s", machine->ending.message);
    else if (result >= 0)
        return NULL;
    else if (machine && process_has_ended(&machine->qemu.process, 0))
        error_set(error, ECANCELED, "QEMU has ended");
    return error;
}

static void free_guest(void *job)
{
    Machine *machine = job;
    Guest *guest = machine->guest;
    machine->guest = NULL;
    if (guest)
        guest_free(guest);
    machine_release(machine);
}

static void remove_qemu(void *job)
{
    Machine *machine = job;
    qemu_remove(&machine->qemu);
}

void machine_report_start(Machine *machine, const Error *error)
{
    HypervisorDone done = machine->start_done;
    if (!done)
        return;
    machine->start_done = NULL;
    spares_end_work(machine->host->spares, !error);
    done(machine->start_context, error);
}

static void on_removed(void *job)
{
    Machine *machine = job;
    machine_report_start(machine, &machine->ending);
    machine_release(machine);
}

/* The removal is stuck behind a call to libvirt, and follows when that returns. The step in that call has its own
 * copies of all that it reads, and can only fail if its snapshot is discarded meanwhile. */
static int on_removal_overdue(sd_event_source *source, uint64_t now_us, void *context)
{
    Machine *machine = context;
    machine_report_start(machine, &machine->ending);
    return 0;
}

void machine_end(Machine *machine, const Error *reason)
{
    if (machine->status == MACHINE_ENDED)
        return;
    machine->status = MACHINE_ENDED;
    machine->ending = *reason;
    if (reason->code == ESHUTDOWN)
        machine->ending.code = ECANCELED;
    if (machine->exit_watch)
        process_kill(&machine->qemu.process);
    else
        qemu_kill_by_name(machine->host->driver, machine->qemu.id);
    machine->exit_watch = sd_event_source_disable_unref(machine->exit_watch);
    machine->timer = sd_event_source_disable_unref(machine->timer);
    machine->reconnect = sd_event_source_disable_unref(machine->reconnect);
    if (machine->start_done)
        sd_event_add_time_relative(machine->host->event, &machine->timer, CLOCK_MONOTONIC, REMOVAL_WAIT_US, 0,
                                   on_removal_overdue, machine);
    build_release(machine->build);
    machine->build = NULL;
    spares_note_end(machine->host->spares, machine);

    /* Freeing the channel runs its callbacks, and our caller may be one of them. */
    workers_post(machine->host->chores, free_guest, machine_hold(machine));
    workers_submit(machine->worker, remove_qemu, on_removed, machine);
}

void machine_lose(Machine *machine, const Error *cause)
{
    Hypervisor *hypervisor = &machine->host->hypervisor;
    bool was_running = machine->status == MACHINE_RUNNING;
    machine_end(machine, cause);
    if (was_running && hypervisor->on_machine_ended)
        hypervisor->on_machine_ended(hypervisor->listener, machine->id, cause);
    if (was_running && hypervisor->on_machine_lost)
        hypervisor->on_machine_lost(hypervisor->listener, machine->id, cause->message);
}

static int on_timer(sd_event_source *source, uint64_t now_us, void *context)
{
    Machine *machine = context;
    machine_lose(machine, &machine->timeout);
    return 0;
}

void machine_set_timer(Machine *machine, int64_t delay_ms, int code, const char *cause)
{
    error_set(&machine->timeout, code, "%s", cause);
    machine->timer = sd_event_source_disable_unref(machine->timer);
    sd_event_add_time_relative(machine->host->event, &machine->timer, CLOCK_MONOTONIC, (uint64_t)delay_ms * 1000, 1000,
                               on_timer, machine);
}

static int on_exit_of_qemu(sd_event_source *source, int fd, uint32_t events, void *context)
{
    /* If QEMU left in good order, libvirt's event with the cause is on its way. */
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    machine_set_timer(context, CAUSE_WAIT_MS, ECANCELED, "QEMU ended unexpectedly");
    return 0;
}

int machine_watch(Machine *machine, Error *error)
{
    int result = sd_event_add_io(machine->host->event, &machine->exit_watch, machine->qemu.process.pidfd, EPOLLIN,
                                 on_exit_of_qemu, machine);
    return result < 0 ? error_set(error, -result, "cannot watch QEMU: %s", strerror(-result)) : 0;
}

static int on_reconnect(sd_event_source *source, uint64_t now_us, void *context)
{
    Error ignored;
    machine_reconnect(context, &ignored);
    return 0;
}

int machine_reconnect(Machine *machine, Error *error)
{
    sd_event *event = machine->host->event;
    machine->reconnect = sd_event_source_disable_unref(machine->reconnect);
    int fd = qemu_connect_agent(&machine->qemu, error);
    if (fd >= 0 && guest_new(event, fd, &machine->guest, error) == 0)
        return 0;
    sd_event_add_time_relative(event, &machine->reconnect, CLOCK_MONOTONIC, RECONNECT_US, 0, on_reconnect, machine);
    return -error->code;
}

static void on_clock_set(void *context, const Error *error)
{
    const Machine *machine = context;
    if (error && error->code != ECANCELED)
        log_message(LOG_WARNING, "cannot set the clock of %s: %s", machine->qemu.id, error->message);
}

void machine_note_pause(Machine *machine, int64_t paused_ms)
{
    machine->clock_lag_ms += paused_ms;
    if (machine->clock_lag_ms < CLOCK_LAG_LIMIT_MS || machine->status != MACHINE_RUNNING || !machine->guest)
        return;
    machine->clock_lag_ms = 0;
    guest_set_clock(machine->guest, on_clock_set, machine);
}

typedef struct Wake {
    Machine *machine;
    bool resumed;
} Wake;

static void resume_if_paused(void *job)
{
    Wake *wake = job;
    Qemu *qemu = &wake->machine->qemu;
    Error error;
    if (qemu_attach(qemu, &error) < 0 || !qemu_is_paused(qemu))
        return;
    wake->resumed = qemu_resume(qemu, &error) == 0;
    if (wake->resumed)
        log_message(LOG_INFO, "resumed %s, which was left paused", qemu->id);
    else
        log_message(LOG_WARNING, "%s stays paused: %s", qemu->id, error.message);
}

static void on_woken(void *job)
{
    AUTO_FREE Wake *wake = job;
    if (wake->resumed)
        machine_note_pause(wake->machine, CLOCK_LAG_LIMIT_MS);
    machine_release(wake->machine);
}

void machine_wake(Machine *machine)
{
    if (machine->status == MACHINE_RUNNING && !machine->stays_paused)
        workers_submit(machine->worker, resume_if_paused, on_woken,
                       memory_duplicate(&(Wake){.machine = machine_hold(machine)}, sizeof(Wake)));
}
