/* A start is a row of steps, each of which ends in `advance`:
 *
 *   launch -> load -> hand over -> refresh
 *
 * A blank spare rests after the launch. A restored spare rests after the load and a rehearsal: it runs a refresh and a
 * command and is paused again, so that the code and the pages which those need are at hand. A desktop can take a spare
 * at any point, and the steps go on from there, without the rest of a rehearsal. The guest's frames wait until the
 * hand-over, when it has its rules. */
#include "machine.h"

#include <errno.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "snapshots.h"
#include "vm/files/images.h"
#include "vm/qemu/memory.h"
#include "vm/qemu/preload.h"
#include "vm/qemu/snapshot.h"

#define START_TIMEOUT_MS (3 * MINUTE_MS)
#define REHEARSAL_TIMEOUT_MS (10 * SECOND_MS)

/* A launch can keep one of libvirtd's workers for seconds, and others must be left for calls that should not wait, such
 * as those that begin a capture. libvirtd begins with 5 and grows to 20, but adds none while calls are queued, so
 * a burst would find it small. The bound therefore rises by one each time that a launch ends at the bound. */
#define FIRST_LAUNCHES 4
#define MAX_LAUNCHES 12

/* What was done last. */
typedef enum Stage {
    STAGE_NEW,
    STAGE_LAUNCHED,
    STAGE_LOADED,
    STAGE_RESUMED_TO_REHEARSE,
    STAGE_REFRESHED_TO_REHEARSE,
    STAGE_COMMAND_REHEARSED,
    STAGE_PAUSED_AGAIN,
    STAGE_HANDED_OVER,
    STAGE_REFRESHED,
} Stage;

typedef int (*Step)(Start *start, Qemu *qemu, Error *error);

struct Start {
    Machine *machine;
    Stage stage;
    bool busy;        /* a step is under way, with a reference to the machine */
    bool awaits_lock; /* on its build; no step begins until then */
    bool restored;
    Source wanted;
    char hostname[NAME_SIZE + 1]; /* empty until a desktop has the machine */
    int64_t deadline_ms;          /* by CLOCK_BOOTTIME; set with the hostname, and read by no step before that */
    void (*on_ready)(Machine *spare);

    /* The worker's during a step. Three are copies, since a desktop may take the spare meanwhile. */
    Step step;
    bool spare;
    int64_t reserve_mib;
    char snapshot_id[ID_SIZE]; /* empty when starting from the image itself */
    Manifest image;            /* as it was at the launch */
    Manifest snapshot;
    Contents build; /* these two last for one step */
    Contents source;
    WorkingSet working_set; /* this one too */
    FolderUse disk_use;
    int result;
    Error error;
};

/* Steps on the machine's worker */

static int check_source(Start *start, const Qemu *qemu, Error *error)
{
    const char *folder = start->snapshot_id[0] ? start->source.folder : NULL;
    return snapshot_check(&start->build, folder, &qemu->driver->platform, &start->snapshot, error);
}

static int launch(Start *start, Qemu *qemu, Error *error)
{
    const Machine *machine = start->machine;
    if (images_read_build(machine->host->images_dir, machine->image_id, &start->image, error) < 0 ||
        check_source(start, qemu, error) < 0)
        return -error->code;
    return qemu_launch(qemu, &start->build, &start->source, start->spare, error);
}

static int load(Start *start, Qemu *qemu, Error *error)
{
    if (check_source(start, qemu, error) < 0 || qemu_attach(qemu, error) < 0 ||
        (start->machine->agent_fd = qemu_connect_agent(qemu, error)) < 0)
        return -error->code;
    return snapshot_load(qemu, &start->image, &start->source, error);
}

/* The deadline comes first, in case deskd dies before the start is over. */
static int resume_until(Qemu *qemu, int64_t deadline_ms, Error *error)
{
    if (preload_write_deadline(qemu->folder, deadline_ms, error) < 0)
        return -error->code;
    return monitor_set_running(&qemu->monitor, true, error);
}

static int resume_to_rehearse(Start *start, Qemu *qemu, Error *error)
{
    AUTO_RAM Ram ram = RAM_NONE;
    if (memory_open(qemu, &start->image, &ram, error) < 0)
        return -error->code;
    working_set_touch(&start->working_set, &ram);
    return resume_until(qemu, clock_ms(CLOCK_BOOTTIME) + START_TIMEOUT_MS, error);
}

static int pause_again(Start *start, Qemu *qemu, Error *error)
{
    if (monitor_set_running(&qemu->monitor, false, error) < 0)
        return -error->code;
    return preload_write_deadline(qemu->folder, DEADLINE_NONE, error);
}

static int hand_over(Start *start, Qemu *qemu, Error *error)
{
    /* A source that was damaged since it was loaded is refused, as it would be without a spare. */
    if ((start->restored && check_source(start, qemu, error) < 0) || qemu_attach(qemu, error) < 0 ||
        qemu_assign(qemu, start->machine->id, start->image.image.id, error) < 0)
        return -error->code;
    start->disk_use = folder_use_measure(qemu->driver->machines_dir, qemu->id);
    return resume_until(qemu, start->deadline_ms, error);
}

/* Steps on the event loop */

static void advance(Start *start);

static void begin_step(Start *start, Stage stage)
{
    machine_ref(start->machine);
    start->busy = true;
    start->stage = stage;
}

static void on_gateway_attempted(Machine *machine)
{
    if (machine->start)
        advance(machine->start);
}

static int follow_up(Start *start, Error *error)
{
    Machine *machine = start->machine;
    if (start->stage == STAGE_LAUNCHED && start->image.image.has_network)
        network_begin(machine, on_gateway_attempted);
    if (start->stage == STAGE_LAUNCHED)
        return machine_watch(machine, error);
    if (start->stage != STAGE_LOADED && machine->agent_fd >= 0)
        return guest_new(machine->host->event, take_fd(&machine->agent_fd), &machine->guest, error);
    return 0;
}

static bool may_launch(const Host *host)
{
    /* The embedded driver runs each call on its caller's thread. */
    return host->launch_count < (host->driver->embedded ? MAX_LAUNCHES : FIRST_LAUNCHES + host->launch_raises);
}

/* Machines that wait to be launched go in the order in which they were made. */
static void end_launch(Host *host)
{
    if (!may_launch(host) && FIRST_LAUNCHES + host->launch_raises < MAX_LAUNCHES)
        host->launch_raises++;
    host->launch_count--;
    const Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link)
        if (machine->start && machine->start->stage == STAGE_NEW)
            advance(machine->start);
}

static void end_step(void *job)
{
    Start *start = job;
    Machine *machine = start->machine;
    start->busy = false;
    working_set_clear(&start->working_set);
    if (start->stage == STAGE_LAUNCHED)
        end_launch(machine->host);
    /* A spare may have been made from another source than the desktop's that took it, and was left less of the disk. So
     * a second try may work. */
    bool had_other_source = !text_equal(start->snapshot_id, start->wanted.snapshot);
    if (start->result < 0 && start->spare &&
        ((start->error.code == ENOEXEC && had_other_source) || start->error.code == ENOSPC))
        start->error.code = EIO;
    if (machine->status != MACHINE_ENDED && (start->result < 0 || follow_up(start, &start->error) < 0))
        machine_end(machine, &start->error);
    advance(start);
    machine_unref(machine);
}

static void run_step(void *job)
{
    Start *start = job;
    Machine *machine = start->machine;
    AUTO_FREE char *build_folder = images_build_folder(machine->host->images_dir, machine->image_id);
    AUTO_FREE char *snapshot_folder = host_snapshot_folder(machine->host, start->snapshot_id);
    start->build = (Contents){build_folder, &start->image};
    start->source = start->snapshot_id[0] ? (Contents){snapshot_folder, &start->snapshot} : start->build;
    machine->qemu.reserve_mib = start->reserve_mib;
    start->result = start->step(start, &machine->qemu, &start->error);
}

static void submit(Start *start, Step step, Stage stage)
{
    begin_step(start, stage);
    start->step = step;
    start->spare = !start->hostname[0];
    start->reserve_mib = start->machine->host->hypervisor.disk_reserve_mib / (start->spare ? 1 : 2);
    TEXT_COPY(start->snapshot_id, start->wanted.snapshot);
    workers_submit(start->machine->worker, run_step, end_step, start);
}

static void on_refreshed(void *context, const Error *error)
{
    Start *start = context;
    if (error || process_has_ended(&start->machine->qemu.process, 0))
        start->result = error_set(&start->error, EIO, "the guest did not take up work: %s",
                                  error ? error->message : "QEMU has ended");
    end_step(start);
}

static void refresh(Start *start, const char *hostname, Stage stage)
{
    begin_step(start, stage);
    if (start->wanted.is_pause)
        guest_set_clock(start->machine->guest, on_refreshed, start);
    else
        guest_refresh(start->machine->guest, hostname, on_refreshed, start);
}

static void ignore_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
}

/* A guest that cannot run the command is still a true copy of its source. */
static void on_rehearsed(void *context, const Error *error)
{
    end_step(context);
}

static void rehearse_command(Start *start)
{
    static const char *const argv[] = {"/bin/bash", "-c", "--", "echo; /bin/true", NULL};
    static const GuestHandlers handlers = {.data = ignore_output, .done = on_rehearsed};
    begin_step(start, STAGE_COMMAND_REHEARSED);
    guest_exec(start->machine->guest, &(GuestCommand){.argv = argv, .timeout_ms = REHEARSAL_TIMEOUT_MS}, NULL,
               &handlers, start);
}

static void begin_rehearsal(Start *start)
{
    const Snapshot *snapshot = host_find_snapshot(start->machine->host, start->wanted.snapshot);
    if (snapshot)
        working_set_add(&start->working_set, &snapshot->working_set);
    submit(start, resume_to_rehearse, STAGE_RESUMED_TO_REHEARSE);
}

static void rest(Machine *machine)
{
    machine->timer = sd_event_source_disable_unref(machine->timer);
    machine->start->on_ready(machine);
}

static void advance(Start *start)
{
    bool taken = start->hostname[0] != '\0';
    if (start->busy || start->awaits_lock || start->machine->gateway.is_starting ||
        start->machine->status == MACHINE_ENDED)
        return;
    if (taken && start->stage >= STAGE_LOADED && start->stage < STAGE_HANDED_OVER) {
        submit(start, hand_over, STAGE_HANDED_OVER);
        return;
    }
    switch (start->stage) {
    case STAGE_NEW:
        if (may_launch(start->machine->host)) {
            start->machine->host->launch_count++;
            submit(start, launch, STAGE_LAUNCHED);
        }
        break;
    case STAGE_LAUNCHED:
        if (taken || start->restored)
            submit(start, load, STAGE_LOADED);
        else
            rest(start->machine);
        break;
    case STAGE_LOADED:
        begin_rehearsal(start);
        break;
    case STAGE_RESUMED_TO_REHEARSE:
        refresh(start, "spare", STAGE_REFRESHED_TO_REHEARSE);
        break;
    case STAGE_REFRESHED_TO_REHEARSE:
        rehearse_command(start);
        break;
    case STAGE_COMMAND_REHEARSED:
        submit(start, pause_again, STAGE_PAUSED_AGAIN);
        break;
    case STAGE_PAUSED_AGAIN:
        rest(start->machine);
        break;
    case STAGE_HANDED_OVER:
        if (network_release(start->machine, &start->error) < 0)
            machine_end(start->machine, &start->error);
        else
            refresh(start, start->hostname, STAGE_REFRESHED);
        break;
    case STAGE_REFRESHED:
        start->machine->disk_use = start->disk_use;
        machine_set_running(start->machine);
        break;
    }
}

static int on_overdue(sd_event_source *source, uint64_t now_us, void *context)
{
    machine_end(context, &(Error){ETIMEDOUT, "the machine did not start within 3 minutes"});
    return 0;
}

static Start *set_source(Machine *machine, const Source *source)
{
    if (!machine->start) {
        machine->start = NEW(Start);
        machine->start->machine = machine;
        TEXT_COPY(machine->image_id, source->image_id);
    }
    machine->start->wanted = *source;
    machine->timer = sd_event_source_disable_unref(machine->timer);
    sd_event_add_time_relative(machine->host->event, &machine->timer, CLOCK_MONOTONIC, START_TIMEOUT_MS * 1000, 1000,
                               on_overdue, machine);
    return machine->start;
}

void start_spare(Machine *machine, const Source *source, bool restored, void (*on_ready)(Machine *machine))
{
    Start *start = set_source(machine, source);
    start->restored = restored;
    start->on_ready = on_ready;
    advance(start);
}

static void on_build_locked(void *context, const Error *error)
{
    Machine *machine = context;
    machine->start->awaits_lock = false;
    if (error)
        machine_end(machine, error);
    advance(machine->start);
    machine_unref(machine);
}

void start_desktop(Machine *machine, const Source *source, const char *hostname, int64_t deadline_in_ms,
                   HypervisorDone done, void *context)
{
    Start *start = set_source(machine, source);
    TEXT_COPY(start->hostname, hostname);
    TEXT_COPY(machine->origin, source->snapshot);
    start->deadline_ms = clock_ms(CLOCK_BOOTTIME) + deadline_in_ms;
    machine->start_done = done;
    machine->start_context = context;
    machine->build = catalog_acquire(machine->host->catalog, source->image_id);
    start->awaits_lock = !machine->build->locked;
    if (start->awaits_lock)
        build_lock(machine->build, on_build_locked, machine_ref(machine));
    advance(start);
}
