#include "machine.h"

#include <errno.h>
#include <string.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "vm/files/picture.h"

enum {
    CAUSE_WAIT_US = 200 * 1000,
    CLOCK_LAG_LIMIT_MS = 250,
    REAPPLY_US = 500 * 1000,
    RECONNECT_US = 250 * 1000,
    REMOVAL_WAIT_US = 30 * 1000 * 1000,
};

Machine *machine_find(const Host *host, const char *id)
{
    return index_first(&host->machine_names, id);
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
    BoardHandle board = BOARD_NONE;
    if (machine_check_name(host, id, error) < 0 || board_new(&board, error) < 0 ||
        workers_new(host->event, id, 1, &worker, error) < 0) {
        board_close(&board);
        return -error->code;
    }

    Machine *self = NEW(Machine);
    *self = (Machine){.host = host, .worker = worker, .references = 1, .status = MACHINE_STARTING, .agent_fd = -1};
    TEXT_COPY(self->id, id);
    qemu_init(&self->qemu, host->driver, id);
    self->qemu.board = board;
    TAILQ_INSERT_TAIL(&host->machines, self, link);
    index_add(&host->machine_names, id, &self->by_qemu_id, self);
    *machine = self;
    return 0;
}

void machine_rename(Machine *machine, const char *id)
{
    TEXT_COPY(machine->id, id);
    index_add(&machine->host->machine_names, id, &machine->by_id, machine);
}

void machine_free(Machine *machine)
{
    TAILQ_REMOVE(&machine->host->machines, machine, link);
    index_remove(&machine->by_id);
    index_remove(&machine->by_qemu_id);
    sd_event_source_disable_unref(machine->exit_watch);
    sd_event_source_disable_unref(machine->deadline.retry);
    sd_event_source_disable_unref(machine->timer);
    sd_event_source_disable_unref(machine->reconnect);
    sd_event_source_disable_unref(machine->reapply);
    gateway_leave(&machine->gateway);
    workers_free(machine->worker);
    free(machine->start);
    cleanup_close(&machine->agent_fd);
    qemu_release(&machine->qemu);
    build_release(machine->build);
    free(machine);
}

Machine *machine_ref(Machine *machine)
{
    machine->references++;
    return machine;
}

static void free_released(void *job)
{
    machine_free(job);
}

void machine_unref(Machine *machine)
{
    /* Later, since this may be a callback of the very worker that is to be freed. */
    if (machine && --machine->references == 0)
        workers_post(machine->host->file_workers, free_released, machine);
}

Machine *machine_for_work(const Host *host, const char *id, Error *error)
{
    Machine *machine = machine_find(host, id);
    if (!machine || machine->status != MACHINE_RUNNING)
        error_set(error, ECANCELED, "machine %s is not running", id);
    else if (!connection_is_up(host->connection))
        error_set(error, ENOTCONN, "libvirt cannot be reached");
    else
        return machine_ref(machine);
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
    guest_free(guest);
    machine_unref(machine);
}

static void unref_job(void *job)
{
    machine_unref(job);
}

/* Not on the machine's own worker, which may be waiting for this very QEMU. */
static void kill_by_pid_file(void *job)
{
    const Machine *machine = job;
    driver_kill(machine->qemu.driver, machine->qemu.id);
}

static void remove_qemu(void *job)
{
    Machine *machine = job;
    qemu_remove(&machine->qemu);
}

static void report_start(Machine *machine, const Error *error)
{
    HypervisorDone done = machine->start_done;
    if (!done)
        return;
    machine->start_done = NULL;
    done(machine->start_context, error);
}

void machine_set_running(Machine *machine)
{
    free(machine->start);
    machine->start = NULL;
    machine->status = MACHINE_RUNNING;
    machine->running_since_ms = clock_ms(CLOCK_MONOTONIC);
    machine->timer = sd_event_source_disable_unref(machine->timer);
    report_start(machine, NULL);
}

static void on_removed(void *job)
{
    Machine *machine = job;
    report_start(machine, &machine->ending);
    machine_unref(machine);
}

/* The removal is stuck behind a call to libvirt, and follows when that returns. The step in that call has its own
 * copies of all that it reads, and can only fail if its snapshot is discarded meanwhile. */
static int on_removal_overdue(sd_event_source *source, uint64_t now_us, void *context)
{
    Machine *machine = context;
    report_start(machine, &machine->ending);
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
        workers_submit(machine->host->file_workers, kill_by_pid_file, unref_job, machine_ref(machine));
    machine->exit_watch = sd_event_source_disable_unref(machine->exit_watch);
    machine->deadline.retry = sd_event_source_disable_unref(machine->deadline.retry);
    machine->timer = sd_event_source_disable_unref(machine->timer);
    machine->reconnect = sd_event_source_disable_unref(machine->reconnect);
    machine->reapply = sd_event_source_disable_unref(machine->reapply);
    gateway_leave(&machine->gateway);
    if (machine->start_done)
        sd_event_add_time_relative(machine->host->event, &machine->timer, CLOCK_MONOTONIC, REMOVAL_WAIT_US, 0,
                                   on_removal_overdue, machine);
    build_release(machine->build);
    machine->build = NULL;
    if (machine->on_end)
        machine->on_end(machine);

    /* Freeing the channel runs its callbacks, and our caller may be one of them. */
    workers_post(machine->host->file_workers, free_guest, machine_ref(machine));
    workers_submit(machine->worker, remove_qemu, on_removed, machine);
}

void machine_lose(Machine *machine, const Error *cause)
{
    Hypervisor *hypervisor = &machine->host->hypervisor;
    bool was_running = machine->status == MACHINE_RUNNING;
    machine_end(machine, cause);
    if (was_running && hypervisor->on_machine_ended)
        hypervisor->on_machine_ended(hypervisor->listener, machine->id, cause);
}

static int on_unexplained_exit(sd_event_source *source, uint64_t now_us, void *context)
{
    machine_lose(context, &(Error){ECANCELED, "QEMU ended unexpectedly"});
    return 0;
}

/* If QEMU left in good order, libvirt's event with the cause is on its way. */
static int on_exit_of_qemu(sd_event_source *source, int fd, uint32_t events, void *context)
{
    Machine *machine = context;
    sd_event_source_disable_unref(machine->exit_watch);
    sd_event_add_time_relative(machine->host->event, &machine->exit_watch, CLOCK_MONOTONIC, CAUSE_WAIT_US, 1000,
                               on_unexplained_exit, machine);
    return 0;
}

int machine_watch(Machine *machine, Error *error)
{
    int result = sd_event_add_io(machine->host->event, &machine->exit_watch, machine->qemu.process.pidfd, EPOLLIN,
                                 on_exit_of_qemu, machine);
    return result < 0 ? error_set(error, -result, "cannot watch QEMU: %s", strerror(-result)) : 0;
}

static void connect_agent(void *job)
{
    Machine *machine = job;
    Error ignored;
    machine->agent_fd = qemu_connect_agent(&machine->qemu, &ignored);
}

static int on_reconnect(sd_event_source *source, uint64_t now_us, void *context);

static void on_connected(void *job)
{
    Machine *machine = job;
    sd_event *event = machine->host->event;
    Error ignored;
    if (machine->status == MACHINE_RUNNING &&
        (machine->agent_fd < 0 || guest_new(event, take_fd(&machine->agent_fd), &machine->guest, &ignored) < 0))
        sd_event_add_time_relative(event, &machine->reconnect, CLOCK_MONOTONIC, RECONNECT_US, 0, on_reconnect, machine);
    else if (machine->guest)
        guest_set_frozen(machine->guest, machine->qemu.frozen);
    machine_unref(machine);
}

static int on_reconnect(sd_event_source *source, uint64_t now_us, void *context)
{
    Machine *machine = context;
    machine->reconnect = sd_event_source_disable_unref(machine->reconnect);
    workers_submit(machine->host->file_workers, connect_agent, on_connected, machine_ref(machine));
    return 0;
}

int machine_adopt(Machine *machine, Error *error)
{
    if (machine->qemu.process.pidfd < 0)
        return error_set(error, machine->ending.code, "%s", machine->ending.message);
    if (machine_watch(machine, error) < 0)
        return -error->code;
    machine->status = MACHINE_RUNNING;
    machine->disk_use = folder_use_measure(machine->qemu.driver->machines_dir, machine->qemu.id);
    machine->agent_fd = qemu_connect_agent(&machine->qemu, error);
    if (machine->agent_fd < 0)
        log_message(LOG_WARNING, "%s; trying again while its QEMU runs", error->message);
    on_connected(machine_ref(machine));
    if (catalog_acquire_now(machine->host->catalog, machine->image_id, &machine->build, error) < 0)
        log_message(LOG_WARNING, "%s runs on, but cannot be captured: %s", machine->qemu.id, error->message);
    machine_apply_frozen(machine);
    return 0;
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

typedef struct Applying {
    Machine *machine;
    bool resumed;
    int result;
    Error error;
} Applying;

static void apply_frozen(void *job)
{
    Applying *applying = job;
    applying->result = qemu_apply_frozen(&applying->machine->qemu, &applying->resumed, &applying->error);
}

static int on_reapply(sd_event_source *source, uint64_t now_us, void *context)
{
    machine_apply_frozen(context);
    return 0;
}

static void apply_again_later(Machine *machine, const Error *error)
{
    if (!machine->reapply && error->code != ENOTCONN && error->code != ECANCELED)
        log_message(LOG_WARNING, "cannot %s %s yet: %s", machine->qemu.frozen ? "freeze" : "resume", machine->qemu.id,
                    error->message);
    machine->reapply = sd_event_source_disable_unref(machine->reapply);
    sd_event_add_time_relative(machine->host->event, &machine->reapply, CLOCK_MONOTONIC, REAPPLY_US, 0, on_reapply,
                               machine);
}

static void on_applied(void *job)
{
    AUTO_FREE Applying *applying = job;
    Machine *machine = applying->machine;
    if (machine->status == MACHINE_RUNNING && applying->result < 0) {
        apply_again_later(machine, &applying->error);
    } else if (machine->status == MACHINE_RUNNING) {
        machine->reapply = sd_event_source_disable_unref(machine->reapply);
        bool thawed = machine->guest && !machine->qemu.frozen && guest_set_frozen(machine->guest, false);
        if (applying->resumed && !thawed && !machine->qemu.frozen)
            log_message(LOG_INFO, "resumed %s, which was left paused", machine->qemu.id);
        if (applying->resumed || thawed)
            machine_note_pause(machine, CLOCK_LAG_LIMIT_MS);
    }
    machine_unref(machine);
}

void machine_apply_frozen(Machine *machine)
{
    if (machine->status == MACHINE_RUNNING)
        workers_submit(machine->worker, apply_frozen, on_applied,
                       memory_duplicate(&(Applying){.machine = machine_ref(machine)}, sizeof(Applying)));
}

static void stop_if_frozen(void *job)
{
    Machine *machine = job;
    qemu_stop_if_frozen(&machine->qemu);
}

void host_set_frozen(Hypervisor *self, const char *id, bool frozen)
{
    Machine *machine = machine_find(host_of(self), id);
    if (!machine || machine->status != MACHINE_RUNNING || machine->qemu.frozen == frozen)
        return;
    machine->qemu.frozen = frozen;
    if (frozen && machine->guest)
        guest_set_frozen(machine->guest, true);
    /* A large capture keeps its worker for seconds, in which the guest could fill the disk. */
    if (frozen && machine->references > 1)
        workers_submit(machine->host->freeze_workers, stop_if_frozen, unref_job, machine_ref(machine));
    machine_apply_frozen(machine);
}

void machine_note_failed_write(Machine *machine)
{
    Hypervisor *hypervisor = &machine->host->hypervisor;
    if (machine->status == MACHINE_STARTING)
        machine_end(machine, &(Error){ENOSPC, "the host could not write the machine's disk"});
    if (machine->status != MACHINE_RUNNING || machine->qemu.frozen)
        return;
    host_set_frozen(hypervisor, machine->id, true);
    if (hypervisor->on_write_held)
        hypervisor->on_write_held(hypervisor->listener, machine->id);
}

/* A screenshot: QEMU dumps raw pixels, and the machine's worker encodes them. */
typedef struct Screenshot {
    Machine *machine; /* NULL if it was refused */
    Shot wanted;
    Picture picture;
    int result;
    Error error;
    ScreenshotDone done;
    void *context;
} Screenshot;

static void deliver_screenshot(void *job)
{
    AUTO_FREE Screenshot *shot = job;
    AUTO_FREE char *bytes = shot->picture.bytes;
    const Error *error = machine_outcome(shot->machine, shot->result, &shot->error);
    shot->done(shot->context, error ? NULL : bytes, error ? 0 : shot->picture.size, error);
    machine_unref(shot->machine);
}

static void take_screenshot(void *job)
{
    Screenshot *shot = job;
    Qemu *qemu = &shot->machine->qemu;
    Error *error = &shot->error;
    if (qemu_attach(qemu, error) < 0 || output_file_open(&qemu->monitor, &qemu->output, error) < 0 ||
        monitor_dump_screen(&qemu->output, error) < 0)
        shot->result = -error->code;
    else
        shot->result = picture_encode(qemu->output.fd, &shot->wanted, &shot->picture, error);
    output_file_empty(&qemu->output);
}

void host_screenshot(Hypervisor *self, const char *machine, const Shot *wanted, ScreenshotDone done, void *context)
{
    Screenshot *shot = NEW(Screenshot);
    *shot = (Screenshot){.wanted = *wanted, .done = done, .context = context};
    shot->machine = machine_for_work(host_of(self), machine, &shot->error);
    if (shot->machine) {
        workers_submit(shot->machine->worker, take_screenshot, deliver_screenshot, shot);
        return;
    }
    shot->result = -shot->error.code;
    workers_post(host_of(self)->file_workers, deliver_screenshot, shot);
}
