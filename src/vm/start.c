/* A start: check the source, launch a QEMU that waits, load the source into it, refresh the guest. */
#include <errno.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "machine.h"
#include "snapshot.h"

#define START_TIMEOUT_MS (3 * MINUTE_MS)

typedef struct Start {
    Machine *machine;
    Source source;
    char *hostname;
    char *build_folder;
    char *snapshot_folder; /* NULL when starting from the image itself */
    Manifest image;
    Manifest snapshot;
    int agent_fd;
    int result;
    Error error;
} Start;

/* A start that got no machine. */
typedef struct Refused {
    HypervisorDone done;
    void *context;
    Error error;
} Refused;

static void start_free(Start *start)
{
    machine_release(start->machine);
    cleanup_close(&start->agent_fd);
    free(start->hostname);
    free(start->build_folder);
    free(start->snapshot_folder);
    free(start);
}

static Contents source_of(const Start *start)
{
    if (start->snapshot_folder)
        return (Contents){start->snapshot_folder, &start->snapshot};
    return (Contents){start->build_folder, &start->image};
}

static int check_snapshot(Start *start, const Platform *host, Error *error)
{
    Manifest *snapshot = &start->snapshot;
    if (manifest_read(start->snapshot_folder, MANIFEST_SNAPSHOT, snapshot, error) < 0 ||
        platform_check(&snapshot->platform, host, error) < 0)
        return -error->code;
    if (!text_equal(snapshot->image.id, start->image.image.id) ||
        !text_equal(snapshot->platform.machine_type, start->image.platform.machine_type))
        return error_set(error, ENOEXEC, "it was made on the image build %s (%s), not %s (%s)", snapshot->image.id,
                         snapshot->platform.machine_type, start->image.image.id, start->image.platform.machine_type);
    return manifest_verify(start->snapshot_folder, snapshot, false, error);
}

static int check_source(Start *start, const Platform *host, Error *error)
{
    if (start->snapshot_folder && check_snapshot(start, host, error) < 0)
        return error_set(error, error->code, "snapshot %s cannot be used: %s", start->source.snapshot, error->message);
    if (platform_check(&start->image.platform, host, error) < 0 ||
        manifest_verify(start->build_folder, &start->image, false, error) < 0)
        return error_set(error, error->code, "image \"%s\" (%s) cannot be used: %s. Build it again",
                         start->image.image.name, start->image.image.id, error->message);
    return 0;
}

static void launch(void *job)
{
    Start *start = job;
    Qemu *qemu = &start->machine->qemu;
    Error *error = &start->error;
    Contents source = source_of(start);
    if (check_source(start, &qemu->driver->platform, error) < 0 || qemu_prepare(qemu, &source, error) < 0 ||
        qemu_launch(qemu, &(Contents){start->build_folder, &start->image}, false, error) < 0)
        start->result = -error->code;
}

static void load(void *job)
{
    Start *start = job;
    Qemu *qemu = &start->machine->qemu;
    Error *error = &start->error;
    Contents source = source_of(start);
    start->agent_fd = qemu_connect_agent(qemu, error);
    if (start->agent_fd < 0 || snapshot_load(qemu, &start->image, &source, error) < 0 ||
        process_record(&qemu->process, qemu->folder, start->image.image.id, error) < 0 || qemu_resume(qemu, error) < 0)
        start->result = -error->code;
}

/* Frees the start and returns true if it is not to go on. Its callback then follows the machine's removal. */
static bool give_up(Start *start)
{
    if (start->result < 0)
        machine_end(start->machine, &start->error);
    if (start->machine->status != MACHINE_ENDED)
        return false;
    start_free(start);
    return true;
}

static void on_refreshed(void *context, const Error *error)
{
    Start *start = context;
    Machine *machine = start->machine;
    if (error || process_has_ended(&machine->qemu.process, 0))
        start->result = error_set(&start->error, EIO, "the guest did not take up work: %s",
                                  error ? error->message : "QEMU has ended");
    if (give_up(start))
        return;

    HypervisorDone done = machine->start_done;
    machine->start_done = NULL;
    machine->status = MACHINE_RUNNING;
    machine->timer = sd_event_source_disable_unref(machine->timer);
    done(machine->start_context, NULL);
    start_free(start);
}

static void on_loaded(void *job)
{
    Start *start = job;
    Machine *machine = start->machine;
    if (start->result == 0 && machine->status != MACHINE_ENDED)
        start->result = guest_new(machine->host->event, take_fd(&start->agent_fd), &machine->guest, &start->error);
    if (!give_up(start))
        guest_refresh(machine->guest, start->hostname, on_refreshed, start);
}

static void on_launched(void *job)
{
    Start *start = job;
    if (start->result == 0 && start->machine->status != MACHINE_ENDED)
        start->result = machine_watch(start->machine, &start->error);
    if (!give_up(start))
        workers_submit(start->machine->worker, load, on_loaded, start);
}

static void report_refused(void *job)
{
    AUTO_FREE Refused *refused = job;
    refused->done(refused->context, &refused->error);
}

static int claim_machine(Host *host, const char *id, const Source *source, Machine **machine, Error *error)
{
    if (host->closing)
        return error_set(error, ECANCELED, "deskd is stopping");
    if (!link_is_up(host->link))
        return error_set(error, ENOTCONN, "libvirt cannot be reached");
    if (source->snapshot[0] && !id_is(ID_SNAPSHOT, source->snapshot))
        return error_set(error, ENOEXEC, "\"%s\" cannot name a snapshot", source->snapshot);
    Build *build;
    int result = library_acquire(host->library, source->image_id, &build, error);
    if (result < 0)
        return result;
    result = machine_new(host, id, machine, error);
    if (result < 0)
        build_release(build);
    else
        (*machine)->build = build;
    return result;
}

void host_start(Hypervisor *self, const char *machine, const Source *source, const char *hostname, HypervisorDone done,
                void *context)
{
    Host *host = host_of(self);
    Machine *fresh = NULL;
    Refused refused = {.done = done, .context = context};
    claim_machine(host, machine, source, &fresh, &refused.error);
    if (!fresh) {
        workers_post(host->chores, report_refused, memory_duplicate(&refused, sizeof(refused)));
        return;
    }
    fresh->start_done = done;
    fresh->start_context = context;
    machine_set_timer(fresh, START_TIMEOUT_MS, ETIMEDOUT, "the machine did not start within 3 minutes");

    /* With copies of what it needs, since a machine lets go of its build the moment that it is killed. */
    Start *start = NEW(Start);
    *start = (Start){
        .machine = machine_hold(fresh),
        .source = *source,
        .hostname = text_new("%s", hostname),
        .build_folder = text_new("%s", fresh->build->folder),
        .snapshot_folder = source->snapshot[0] ? host_snapshot_folder(host, source->snapshot) : NULL,
        .image = fresh->build->manifest,
        .agent_fd = -1,
    };
    workers_submit(fresh->worker, launch, on_launched, start);
}
