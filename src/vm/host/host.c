/* The Hypervisor's operations, and keeping its machines in step with libvirt and the files. */
#include "host.h"

#include <errno.h>
#include <string.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "archives.h"
#include "descriptions.h"
#include "disk.h"
#include "snapshots.h"
#include "spares.h"

enum {
    FILE_THREADS = 8,
    FREEZE_THREADS = 4,
    ROOM_REUSE_MS = 20, /* a measurement serves every admission for so long */
    TICK_US = 1000 * 1000,
};

static bool host_available(Hypervisor *self)
{
    return connection_is_up(host_of(self)->connection);
}

static void measure_room(Host *host)
{
    host->measured_at_ms = clock_ms(CLOCK_MONOTONIC);
    process_host_memory_mib(&host->room.memory_total_mib, &host->room.memory_available_mib);
    host->room.memory_available_mib += spares_check_memory(host->spares);
}

/* This runs even while deskd is idle, since spares must go when desktops grow. */
static int on_tick(sd_event_source *source, uint64_t now_us, void *context)
{
    measure_room(context);
    working_set_sample_due(context);
    sd_event_source_set_time_relative(source, TICK_US);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static void host_room(Hypervisor *self, HostRoom *room)
{
    Host *host = host_of(self);
    if (clock_ms(CLOCK_MONOTONIC) - host->measured_at_ms >= ROOM_REUSE_MS)
        measure_room(host);
    *room = host->room;
}

static int host_find_image(Hypervisor *self, const char *name, Image *image, Error *error)
{
    return catalog_find(host_of(self)->catalog, name, image, error);
}

static int host_list_images(Hypervisor *self, Image **images, size_t *count, Error *error)
{
    return catalog_list(host_of(self)->catalog, images, count, error);
}

static void host_sync_images(Hypervisor *self, HypervisorDone done, void *context)
{
    catalog_sync(host_of(self)->catalog, done, context);
}

static void host_remove_image(Hypervisor *self, const char *name, HypervisorDone done, void *context)
{
    catalog_remove(host_of(self)->catalog, name, done, context);
}

static void host_name_image(Hypervisor *self, const char *name, const char *build, HypervisorDone done, void *context)
{
    catalog_name(host_of(self)->catalog, name, build, done, context);
}

static void on_build_dropped(void *context, const char *id)
{
    spares_forget_build(((Host *)context)->spares, id);
}

typedef struct StartCall {
    Host *host;
    Source source;
    HypervisorDone done;
    void *context;
    Error refusal;
} StartCall;

static void on_started(void *context, const Error *error)
{
    AUTO_FREE StartCall *call = context;
    Snapshot *snapshot = host_find_snapshot(call->host, call->source.snapshot);
    if (snapshot && !error)
        snapshot->reusable = true;
    spares_end_work(call->host->spares, !error);
    disk_measure_within(call->host->disk, 0);
    call->done(call->context, error);
}

static void report_refusal(void *job)
{
    on_started(job, &((StartCall *)job)->refusal);
}

static int get_machine(Host *host, const char *id, const Source *source, Machine **machine, Error *error)
{
    if (host->closing)
        return error_set(error, ECANCELED, "deskd is stopping");
    if (!connection_is_up(host->connection))
        return error_set(error, ENOTCONN, "libvirt cannot be reached");
    if (source->snapshot[0] && !id_is(ID_SNAPSHOT, source->snapshot))
        return error_set(error, ENOEXEC, "\"%s\" cannot name a snapshot", source->snapshot);
    if (machine_check_name(host, id, error) < 0)
        return -error->code;

    const Snapshot *snapshot = host_find_snapshot(host, source->snapshot);
    if (!source->snapshot[0])
        *machine = spares_take(host->spares, source, source->image_id, true);
    else if (snapshot && snapshot->build)
        *machine = spares_take(host->spares, source, snapshot->base, snapshot->reusable && !source->is_pause);
    return *machine ? 0 : machine_new(host, id, machine, error);
}

static void host_start(Hypervisor *self, const char *id, const Source *source, const char *hostname,
                       int64_t deadline_in_ms, HypervisorDone done, void *context)
{
    Host *host = host_of(self);
    StartCall *call = NEW(StartCall);
    *call = (StartCall){.host = host, .source = *source, .done = done, .context = context};
    Machine *machine = NULL;
    spares_begin_work(host->spares);
    if (get_machine(host, id, source, &machine, &call->refusal) < 0) {
        workers_post(host->file_workers, report_refusal, call);
        return;
    }
    working_set_sample(host, source->snapshot);
    machine_rename(machine, id);
    start_desktop(machine, source, hostname, deadline_in_ms, on_started, call);
}

static void host_keep_ready(Hypervisor *self, const ReadyCopies *wanted, size_t count)
{
    Host *host = host_of(self);
    spares_forget_ready(host->spares);
    for (const ReadyCopies *each = wanted; each < wanted + count; each++) {
        const Snapshot *snapshot = host_find_snapshot(host, each->source.snapshot);
        if (!each->source.snapshot[0] || (snapshot && snapshot->build))
            spares_keep_ready(host->spares, each, snapshot ? snapshot->base : each->source.image_id);
    }
}

static void host_kill(Hypervisor *self, const char *id)
{
    Machine *machine = machine_find(host_of(self), id);
    if (machine)
        machine_end(machine, &(Error){ECANCELED, "the machine was killed"});
}

static Guest *host_guest(Hypervisor *self, const char *id)
{
    const Machine *machine = machine_find(host_of(self), id);
    return machine && machine->status == MACHINE_RUNNING ? machine->guest : NULL;
}

/* A folder is named after its machine unless that began as a spare. */
static void find_machines(Host *host)
{
    AUTO_FREE IdList *folders = folder_list_ids(host->driver->machines_dir, ID_MACHINE);
    for (size_t i = 0; i < folders->count; i++) {
        Machine *machine;
        Assignment assignment;
        Error ignored;
        if (machine_new(host, folders->ids[i], &machine, &ignored) < 0)
            continue;
        machine->status = MACHINE_FOUND;
        process_load(machine->qemu.folder, &machine->qemu.process, &assignment, &machine->ending);
        TEXT_COPY(machine->image_id, assignment.image_id);
        if (machine_check_name(host, assignment.machine, &ignored) == 0)
            machine_rename(machine, assignment.machine);
    }
}

static bool host_adopt(Hypervisor *self, const char *id, bool resume)
{
    Machine *machine = machine_find(host_of(self), id);
    Error error = {ESRCH, "it has no record of a process"};
    if (machine && machine->status == MACHINE_FOUND) {
        machine->qemu.frozen = !resume;
        if (machine_adopt(machine, &error) == 0) {
            network_adopt(machine);
            return true;
        }
        machine_end(machine, &error);
    }
    log_message(LOG_INFO, "cannot take back %s: %s", id, error.message);
    return false;
}

static bool host_is_disowned(Hypervisor *self, const char *id)
{
    return id_list_has(host_of(self)->driver->disowned, id);
}

static void remove_stray(Machine *machine)
{
    log_message(LOG_INFO, "removing %s, which belongs to no desktop", machine->qemu.id);
    machine_end(machine, &(Error){ECANCELED, "the machine was a stray"});
}

static void host_sweep(Hypervisor *self, const char *const *snapshots, size_t count)
{
    Host *host = host_of(self);
    Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link)
        if (machine->status == MACHINE_FOUND)
            remove_stray(machine);
    if (host_sweep_snapshots(host, snapshots, count))
        catalog_start_collecting(host->catalog, host->data_dir);
    host->swept = true;
    connection_list_machines(host->connection);
}

static void on_listed(void *context, const IdList *machines)
{
    Host *host = context;
    Machine *machine;
    Error known;
    host->launch_raises = 0;
    if (host->swept) {
        for (size_t i = 0; i < machines->count; i++)
            if (machine_new(host, machines->ids[i], &machine, &known) == 0)
                remove_stray(machine);
        /* A libvirtd that has restarted cannot know what became of a QEMU that waits for its state. */
        spares_renew(host->spares);
    }
    TAILQ_FOREACH (machine, &host->machines, link)
        machine_apply_frozen(machine);
}

static void on_ending(void *context, const char *id, const Error *cause)
{
    Machine *machine = machine_find(context, id);
    if (machine)
        machine_lose(machine, cause);
}

static void on_write_failed(void *context, const char *id)
{
    Machine *machine = machine_find(context, id);
    if (machine)
        machine_note_failed_write(machine);
}

static int set_up(Host *host, const VmOptions *options, Error *error)
{
    static const ConnectionHandlers handlers = {
        .listed = on_listed, .ending = on_ending, .write_failed = on_write_failed};
    if (folder_make(host->snapshots_dir, 0700, error) < 0 ||
        workers_new(host->event, "vm-files", FILE_THREADS, &host->file_workers, error) < 0 ||
        workers_new(host->event, "vm-freeze", FREEZE_THREADS, &host->freeze_workers, error) < 0 ||
        workers_new(host->event, "vm-deadlines", 1, &host->deadline_worker, error) < 0 ||
        workers_new(host->event, "vm-describe", 1, &host->description_worker, error) < 0 ||
        workers_new(host->event, "vm-archives", HOST_EXPORTS_MAX + HOST_IMPORTS_MAX, &host->archive_workers, error) <
            0 ||
        catalog_new(host->event, host->file_workers, host->images_dir, on_build_dropped, host, &host->catalog, error) <
            0 ||
        driver_new(options, &host->driver, error) < 0 ||
        connection_new(host->event, host->driver, &handlers, host, &host->connection, error) < 0 ||
        disk_new(host, &host->disk, error) < 0)
        return -error->code;
    host->hypervisor.accel = host->driver->platform.accel;
    find_machines(host);
    measure_room(host);
    int result = sd_event_add_time_relative(host->event, &host->tick, CLOCK_MONOTONIC, TICK_US, 0, on_tick, host);
    return result < 0 ? error_set(error, -result, "cannot make a timer: %s", strerror(-result)) : 0;
}

int vm_open(sd_event *event, const VmOptions *options, Hypervisor **hypervisor, Error *error)
{
    Host *host = NEW(Host);
    host->hypervisor = (Hypervisor){
        .available = host_available,
        .room = host_room,
        .watch_disk = host_watch_disk,
        .machine_bytes = host_machine_bytes,
        .written_bytes = host_written_bytes,
        .snapshot_bytes = host_snapshot_bytes,
        .sync_images = host_sync_images,
        .find_image = host_find_image,
        .list_images = host_list_images,
        .remove_image = host_remove_image,
        .start = host_start,
        .capture = host_capture,
        .flush = host_flush,
        .keep_ready = host_keep_ready,
        .set_frozen = host_set_frozen,
        .set_deadline = host_set_deadline,
        .set_network = host_set_network,
        .allow_network_bytes = host_allow_network_bytes,
        .take_network_bytes = host_take_network_bytes,
        .connections = host_connections,
        .check_network = host_check_network,
        .set_network_settings = host_set_network_settings,
        .kill = host_kill,
        .discard = host_discard,
        .export_archive = host_export_archive,
        .open_archive = host_open_archive,
        .unpack_archive = host_unpack_archive,
        .close_archive = host_close_archive,
        .snapshot_has = host_snapshot_has,
        .name_image = host_name_image,
        .describe = host_describe,
        .survey = host_survey,
        .was_discarded = host_was_discarded,
        .adopt = host_adopt,
        .is_disowned = host_is_disowned,
        .sweep = host_sweep,
        .guest = host_guest,
        .screenshot = host_screenshot,
    };
    host->event = event;
    host->spares = spares_new(host, (size_t)options->spares);
    host->data_dir = text_new("%s", options->data_dir);
    host->images_dir = text_new("%s", options->images_dir);
    host->snapshots_dir = text_new("%s/snapshots", options->data_dir);
    TAILQ_INIT(&host->machines);
    int result = set_up(host, options, error);
    if (result < 0) {
        vm_close(&host->hypervisor);
        return result;
    }
    *hypervisor = &host->hypervisor;
    return 0;
}

/* Callbacks may ask for more work, so this goes round until no machine is starting, ending or busy. */
static void finish_work(Host *host)
{
    for (bool busy = host->catalog != NULL; busy;) {
        Machine *machine;
        TAILQ_FOREACH (machine, &host->machines, link)
            workers_drain(machine->worker);
        workers_drain(host->freeze_workers);
        workers_drain(host->archive_workers);
        catalog_drain(host->catalog);
        workers_drain(host->description_worker);
        workers_drain(host->deadline_worker);
        workers_drain(host->file_workers);
        busy = false;
        TAILQ_FOREACH (machine, &host->machines, link)
            busy = busy || machine->status == MACHINE_STARTING || machine->status == MACHINE_ENDED ||
                   machine->references > 1;
    }
}

void vm_close(Hypervisor *hypervisor)
{
    Host *host = host_of(hypervisor);
    host->closing = true;
    connection_stop(host->connection);
    /* A start cannot finish without the event loop, and spares are not kept. */
    Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link)
        if (machine->status == MACHINE_STARTING)
            machine_end(machine, &(Error){ECANCELED, "deskd is stopping"});
    finish_work(host);

    TAILQ_FOREACH (machine, &host->machines, link) {
        Guest *guest = machine->guest;
        machine->guest = NULL;
        guest_free(guest);
    }
    finish_work(host);

    while ((machine = TAILQ_FIRST(&host->machines)))
        machine_free(machine);
    while (!LIST_EMPTY(&host->snapshots))
        snapshot_forget(LIST_FIRST(&host->snapshots));
    workers_free(host->archive_workers);
    catalog_free(host->catalog);
    workers_free(host->deadline_worker);
    workers_free(host->description_worker);
    workers_free(host->file_workers);
    sd_event_source_disable_unref(host->tick);
    workers_free(host->freeze_workers);
    disk_free(host->disk);
    spares_free(host->spares);
    driver_free(host->driver);
    connection_free(host->connection);
    free(host->snapshots_dir);
    free(host->images_dir);
    free(host->data_dir);
    free(host);
}
