#include "snapshots.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/log.h>
#include <deskd/memory.h>

#include "descriptions.h"
#include "disk.h"
#include "spares.h"
#include "vm/files/images.h"
#include "vm/qemu/snapshot.h"

int64_t host_snapshot_bytes(Hypervisor *self, const char *id, const char *other_id)
{
    const Snapshot *snapshot = host_find_snapshot(host_of(self), id);
    const Snapshot *other = host_find_snapshot(host_of(self), other_id);
    int64_t bytes = snapshot ? snapshot->size_bytes : 0;
    for (size_t i = 0; snapshot && other && i < ARRAY_LENGTH(snapshot->shared); i++)
        for (size_t j = 0; j < ARRAY_LENGTH(other->shared); j++)
            bytes -= snapshot->shared[i].inode == other->shared[j].inode ? snapshot->shared[i].bytes : 0;
    return bytes;
}

bool host_snapshot_has(Hypervisor *self, const char *id, const char *contents)
{
    const Snapshot *snapshot = host_find_snapshot(host_of(self), id);
    return snapshot && text_equal(snapshot->contents, contents);
}

static void measure(Snapshot *snapshot, const char *folder, const Manifest *manifest)
{
    snapshot->size_bytes = manifest_disk_usage(folder, manifest);
    manifest_fingerprint(manifest, snapshot->contents);
    Layer layers[BASE_MAX_LAYERS];
    for (size_t i = 0, count = base_list(manifest->base, layers); i < count; i++) {
        AUTO_FREE char *path = text_new("%s/%s", folder, layers[i].file);
        struct stat status;
        if (stat(path, &status) == 0)
            snapshot->shared[i] = (SharedFile){status.st_ino, status.st_blocks * S_BLKSIZE};
    }
}

static Source source_of(const Snapshot *snapshot)
{
    Source source;
    TEXT_COPY(source.image_id, snapshot->build->id);
    TEXT_COPY(source.snapshot, snapshot->id);
    return source;
}

/* The record takes over the use of its build. */
static void add(Host *host, const Snapshot *snapshot)
{
    Snapshot *record = memory_duplicate(snapshot, sizeof(Snapshot));
    LIST_INSERT_HEAD(&host->snapshots, record, link);
    index_add(&host->snapshot_names, record->id, &record->by_id, record);
}

void snapshot_forget(Snapshot *snapshot)
{
    LIST_REMOVE(snapshot, link);
    index_remove(&snapshot->by_id);
    build_release(snapshot->build);
    working_set_clear(&snapshot->working_set);
    free(snapshot);
}

/* A removal passes three workers, so that it keeps its place among the removals of images and among the descriptions,
 * and holds up neither while the space is freed. */
typedef struct Removal {
    Host *host;
    char *folder;
} Removal;

static void remove_folder(void *job)
{
    folder_remove(job);
}

static void mark_discarded(void *job)
{
    const Removal *removal = job;
    snapshot_mark_discarded(removal->host->data_dir, removal->folder);
}

static void on_marked(void *job)
{
    AUTO_FREE Removal *removal = job;
    workers_submit(removal->host->file_workers, remove_folder, free, removal->folder);
}

static void on_unpinned(void *context, const Error *error)
{
    workers_submit(((Removal *)context)->host->description_worker, mark_discarded, on_marked, context);
}

static void pin(const Host *host, const char *image_id, const char *folder)
{
    Error error;
    if (images_pin(host->images_dir, image_id, folder, &error) < 0)
        log_message(LOG_WARNING, "nothing keeps the image build of %s while deskd is stopped: %s", basename(folder),
                    error.message);
}

int snapshot_inspect(const Host *host, Snapshot *snapshot, const char *folder, const Manifest *manifest, Error *error)
{
    pin(host, manifest->image.id, folder);
    measure(snapshot, folder, manifest);
    return base_identify(manifest->base, manifest->image.id, folder, snapshot->base, error);
}

void host_add_snapshot(Host *host, const Snapshot *snapshot, bool is_image)
{
    build_share(snapshot->build);
    add(host, snapshot);
    Source source = source_of(snapshot);
    if (is_image)
        spares_expect(host->spares, &source, snapshot->base);
}

/* Blank spares stay on shared layers that another snapshot has, as a published image has those of its desktops' forks.
 */
static void forget_spares(const Host *host, const Snapshot *gone)
{
    const Snapshot *heir = NULL;
    const Snapshot *other;
    LIST_FOREACH (other, &host->snapshots, link)
        if (other != gone && other->build && text_equal(other->base, gone->base) &&
            !text_equal(gone->base, gone->build->id))
            heir = other;
    Source source = source_of(gone);
    spares_forget_snapshot(host->spares, &source, heir ? heir->id : "", heir ? heir->base : gone->build->id);
}

void host_discard(Hypervisor *self, const char *id)
{
    Host *host = host_of(self);
    Snapshot *snapshot = host_find_snapshot(host, id);
    if (id_is(ID_SNAPSHOT, id)) {
        Removal *removal = NEW(Removal);
        *removal = (Removal){host, host_snapshot_folder(host, id)};
        catalog_unpin(host->catalog, removal->folder, on_unpinned, removal);
    }
    if (!snapshot)
        return;
    if (snapshot->build)
        forget_spares(host, snapshot);
    snapshot_forget(snapshot);
}

static bool load(Host *host, const char *id)
{
    AUTO_FREE char *folder = host_snapshot_folder(host, id);
    Snapshot snapshot = {.reusable = true};
    TEXT_COPY(snapshot.id, id);
    Manifest manifest;
    Error error;
    int result = manifest_read(folder, MANIFEST_SNAPSHOT, &manifest, &error);
    if (result == 0)
        measure(&snapshot, folder, &manifest);
    if (result < 0 || catalog_acquire_now(host->catalog, manifest.image.id, &snapshot.build, &error) < 0 ||
        base_identify(manifest.base, manifest.image.id, folder, snapshot.base, &error) < 0)
        log_message(LOG_WARNING, "snapshot %s cannot be used: %s", id, error.message);
    if (snapshot.build)
        pin(host, snapshot.build->id, folder);
    add(host, &snapshot);
    return snapshot.build != NULL;
}

bool host_sweep_snapshots(Host *host, const char *const *ids, size_t count)
{
    discarded_list_make(host->data_dir);
    bool all_known = true;
    for (size_t i = 0; i < count; i++)
        if (id_is(ID_SNAPSHOT, ids[i]) && !host_find_snapshot(host, ids[i]) && !load(host, ids[i]))
            all_known = false;

    AUTO_FREE IdList *present = folder_list_ids(host->snapshots_dir, ID_SNAPSHOT);
    for (size_t i = 0; i < present->count; i++)
        if (!host_find_snapshot(host, present->ids[i]))
            host_discard(&host->hypervisor, present->ids[i]);
    return all_known;
}

/* A capture: the machine's worker pauses it and writes the layers; then a shared worker seals them, so that checksums
 * and flushes hold up neither the guest nor its screenshots. */
typedef struct Capture {
    Host *host;
    Machine *machine; /* NULL if it was refused */
    Snapshot snapshot;
    Manifest image; /* of its build */
    char *folder;
    bool folder_made;
    CaptureKind kind;
    int64_t reserve_mib;
    CaptureReport report;
    int result;
    Error error;
    CaptureDone done;
    void *context;
} Capture;

static void finish(void *job)
{
    AUTO_FREE Capture *capture = job;
    build_release(capture->snapshot.build);
    spares_end_work(capture->host->spares, false);
    disk_measure_within(capture->host->disk, 0);
    capture->done(capture->context, capture->snapshot.size_bytes, capture->result < 0 ? &capture->error : NULL);
    machine_unref(capture->machine);
    free(capture->folder);
}

static void remove_layers(void *job)
{
    const Capture *capture = job;
    if (!capture->folder_made)
        return;
    images_unpin(capture->host->images_dir, capture->folder);
    folder_remove(capture->folder);
}

/* Returns true if the capture is not to go on. */
static bool give_up(Capture *capture)
{
    if (!machine_outcome(capture->machine, capture->result, &capture->error))
        return false;
    capture->result = -capture->error.code;
    capture->snapshot.size_bytes = 0;
    workers_submit(capture->host->file_workers, remove_layers, finish, capture);
    return true;
}

static void seal(void *job)
{
    Capture *capture = job;
    Manifest manifest = {.kind = MANIFEST_SNAPSHOT,
                         .platform = capture->image.platform,
                         .hardware = capture->image.hardware,
                         .base = capture->report.base};
    TEXT_COPY(manifest.image.id, capture->image.image.id);
    /* This host may have more features than the image's had, and the guest may have come to use them. */
    memcpy(manifest.platform.cpuid, capture->host->driver->platform.cpuid, sizeof(manifest.platform.cpuid));
    bool durable = capture->kind != CAPTURE_TRANSIENT;
    if (!durable)
        capture->result = snapshot_mark_transient(capture->folder, &capture->error);
    if (capture->result == 0)
        capture->result = manifest_seal(capture->folder, &manifest, durable, &capture->error);
    if (capture->result == 0)
        capture->result =
            snapshot_inspect(capture->host, &capture->snapshot, capture->folder, &manifest, &capture->error);
}

static void on_sealed(void *job)
{
    Capture *capture = job;
    if (give_up(capture))
        return;
    log_message(LOG_INFO,
                "captured %s: paused %" PRId64 " ms, %" PRId64 " MiB of memory changed, %" PRId64 " MiB in %s",
                capture->machine->id, capture->report.paused_ms, capture->report.memory_bytes >> 20,
                capture->snapshot.size_bytes >> 20, capture->snapshot.id);
    host_add_snapshot(capture->host, &capture->snapshot, capture->kind == CAPTURE_IMAGE);
    finish(capture);
}

static void write_layers(void *job)
{
    Capture *capture = job;
    const char *images_dir = capture->host->images_dir;
    AUTO_FREE char *build_folder = images_build_folder(images_dir, capture->snapshot.build->id);
    Contents build = {build_folder, &capture->image};
    capture->result = images_read_build(images_dir, capture->snapshot.build->id, &capture->image, &capture->error);
    if (capture->result < 0)
        return;
    capture->machine->qemu.reserve_mib = capture->reserve_mib;
    capture->folder_made = mkdir(capture->folder, 0700) == 0;
    if (capture->folder_made)
        capture->result = snapshot_capture(&capture->machine->qemu, &build, capture->folder, capture->kind,
                                           &capture->report, &capture->error);
    else
        capture->result = error_from_errno(&capture->error, "cannot make the folder %s", capture->folder);
}

static void on_written(void *job)
{
    Capture *capture = job;
    machine_note_pause(capture->machine, capture->report.paused_ms);
    if (capture->result < 0)
        machine_apply_frozen(capture->machine);
    if (!give_up(capture))
        workers_submit(capture->host->file_workers, seal, on_sealed, capture);
}

static int check_capture(Capture *capture, const char *machine, Error *error)
{
    if (!id_is(ID_SNAPSHOT, capture->snapshot.id))
        return error_set(error, EINVAL, "\"%s\" cannot name a snapshot", capture->snapshot.id);
    capture->machine = machine_for_work(capture->host, machine, error);
    if (!capture->machine)
        return -error->code;
    capture->snapshot.build = build_share(capture->machine->build);
    return capture->snapshot.build ? 0 : error_set(error, ENOEXEC, "the image build that the machine runs on is gone");
}

void host_capture(Hypervisor *self, const char *machine, const char *snapshot, CaptureKind kind, CaptureDone done,
                  void *context)
{
    Capture *capture = NEW(Capture);
    *capture = (Capture){.host = host_of(self),
                         .snapshot.reusable = kind != CAPTURE_TRANSIENT,
                         .kind = kind,
                         .done = done,
                         .context = context};
    TEXT_COPY(capture->snapshot.id, snapshot);
    capture->folder = host_snapshot_folder(capture->host, snapshot);
    capture->reserve_mib = self->disk_reserve_mib;
    spares_begin_work(capture->host->spares);
    capture->result = check_capture(capture, machine, &capture->error);
    if (capture->snapshot.build)
        workers_submit(capture->machine->worker, write_layers, on_written, capture);
    else
        workers_post(capture->host->file_workers, finish, capture);
}

typedef struct Flush {
    char *folder;
    HypervisorDone done;
    void *context;
    Error error;
    int result;
} Flush;

static void flush_layers(void *job)
{
    Flush *flush = job;
    Manifest manifest;
    flush->result = manifest_read(flush->folder, MANIFEST_SNAPSHOT, &manifest, &flush->error);
    if (flush->result == 0)
        flush->result = manifest_flush(flush->folder, &manifest, &flush->error);
}

static void on_flushed(void *job)
{
    AUTO_FREE Flush *flush = job;
    free(flush->folder);
    flush->done(flush->context, flush->result < 0 ? &flush->error : NULL);
}

void host_flush(Hypervisor *self, const char *snapshot, HypervisorDone done, void *context)
{
    Flush *flush = NEW(Flush);
    *flush = (Flush){host_snapshot_folder(host_of(self), snapshot), done, .context = context};
    workers_submit(host_of(self)->file_workers, flush_layers, on_flushed, flush);
}
