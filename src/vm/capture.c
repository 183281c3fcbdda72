/* A capture: the machine's worker pauses it and writes the layers; then a shared worker seals them, so that checksums
 * and flushes hold up neither the guest nor its screenshots. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include <deskd/log.h>
#include <deskd/memory.h>

#include "images.h"
#include "machine.h"
#include "snapshot.h"
#include "spares.h"

typedef struct Capture {
    Host *host;
    Machine *machine; /* NULL if it was refused */
    Build *build;
    Manifest image; /* the build's */
    char id[ID_SIZE];
    char *folder;
    bool folder_made;
    bool durable;
    CaptureReport report;
    char base[CHECKSUM_SIZE];
    int64_t size_bytes;
    int result;
    Error error;
    CaptureDone done;
    void *context;
} Capture;

static void finish(void *job)
{
    AUTO_FREE Capture *capture = job;
    build_release(capture->build);
    spares_end_work(capture->host->spares, false);
    capture->done(capture->context, capture->size_bytes, capture->result < 0 ? &capture->error : NULL);
    machine_release(capture->machine);
    free(capture->folder);
}

static void remove_layers(void *job)
{
    const Capture *capture = job;
    if (capture->folder_made)
        folder_remove(capture->folder);
}

/* Returns true if the capture is not to go on. */
static bool give_up(Capture *capture)
{
    if (!machine_outcome(capture->machine, capture->result, &capture->error))
        return false;
    capture->result = -capture->error.code;
    capture->size_bytes = 0;
    workers_submit(capture->host->chores, remove_layers, finish, capture);
    return true;
}

static void seal(void *job)
{
    Capture *capture = job;
    Manifest manifest = {.kind = MANIFEST_SNAPSHOT, .platform = capture->image.platform, .base = capture->report.base};
    TEXT_COPY(manifest.image.id, capture->image.image.id);
    capture->result = manifest_seal(capture->folder, &manifest, capture->durable, &capture->error);
    if (capture->result == 0)
        capture->result =
            base_identify(manifest.base, manifest.image.id, capture->folder, capture->base, &capture->error);
    capture->size_bytes = manifest_disk_usage(capture->folder, &manifest);
}

static void on_sealed(void *job)
{
    Capture *capture = job;
    if (give_up(capture))
        return;
    log_message(LOG_INFO,
                "captured %s: paused %" PRId64 " ms, %" PRId64 " MiB of memory changed, %" PRId64 " MiB in %s",
                capture->machine->id, capture->report.paused_ms, capture->report.memory_bytes >> 20,
                capture->size_bytes >> 20, capture->id);
    host_keep_snapshot(capture->host, capture->id, capture->build, capture->base, capture->durable);
    finish(capture);
}

static void write_layers(void *job)
{
    Capture *capture = job;
    const char *images_dir = capture->host->images_dir;
    AUTO_FREE char *build_folder = images_build_folder(images_dir, build_id(capture->build));
    Contents build = {build_folder, &capture->image};
    capture->result = images_read_build(images_dir, build_id(capture->build), &capture->image, &capture->error);
    if (capture->result < 0)
        return;
    capture->folder_made = mkdir(capture->folder, 0700) == 0;
    if (capture->folder_made)
        capture->result =
            snapshot_capture(&capture->machine->qemu, &build, capture->folder, &capture->report, &capture->error);
    else
        capture->result = error_from_errno(&capture->error, "cannot make the folder %s", capture->folder);
}

static void on_written(void *job)
{
    Capture *capture = job;
    machine_note_pause(capture->machine, capture->report.paused_ms);
    if (capture->result < 0)
        machine_wake(capture->machine);
    if (!give_up(capture))
        workers_submit(capture->host->chores, seal, on_sealed, capture);
}

static int claim_machine(Capture *capture, const char *machine, Error *error)
{
    if (!id_is(ID_SNAPSHOT, capture->id))
        return error_set(error, EINVAL, "\"%s\" cannot name a snapshot", capture->id);
    capture->machine = machine_for_work(capture->host, machine, error);
    if (!capture->machine)
        return -error->code;
    capture->build = build_share(capture->machine->build);
    return capture->build ? 0 : error_set(error, ENOEXEC, "the image build that the machine runs on is gone");
}

void host_capture(Hypervisor *self, const char *machine, const char *snapshot, bool durable, CaptureDone done,
                  void *context)
{
    Capture *capture = NEW(Capture);
    *capture = (Capture){.host = host_of(self), .durable = durable, .done = done, .context = context};
    TEXT_COPY(capture->id, snapshot);
    capture->folder = host_snapshot_folder(capture->host, snapshot);
    spares_begin_work(capture->host->spares);
    capture->result = claim_machine(capture, machine, &capture->error);
    if (capture->build)
        workers_submit(capture->machine->worker, write_layers, on_written, capture);
    else
        workers_post(capture->host->chores, finish, capture);
}
