#include "snapshot.h"

#include <errno.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "chain.h"
#include "memory.h"
#include "sharing.h"
#include "vm/files/files.h"

/* A smaller overlay is copied for each copy. A frozen one makes a new base, on which no spare is
 * waiting. */
#define FREEZE_ABOVE (INT64_C(64) << 20)

/* A guest that runs has heard of a connection's end within this time. */
#define END_HEARD_MS (10 * SECOND_MS)

typedef struct Saving {
    Qemu *qemu;
    const Contents *build;
    const char *folder;
    CaptureKind kind;
    MemorySaving memory;
    OverlayCopy overlay;
} Saving;

static void saving_release(Saving *saving)
{
    memory_saving_release(&saving->memory);
    output_file_empty(&saving->qemu->output);
}

static int find_base(Qemu *qemu, Error *error)
{
    char name[NAME_SIZE];
    Base *base = &qemu->base;
    *base = (Base){.own_memory = file_size(qemu->folder, layer_role_name(LAYER_MEMORY)) >= 0};
    while (base->patch_count < STACK_MAX && file_size(qemu->folder, base_patch_name(base->patch_count, name)) >= 0)
        base->patch_count++;
    return chain_find(qemu, error);
}

/* Leaves as little as it can for the pause, which has to copy all that is written from here on. So the slowest steps
 * come first. */
static int prepare(Saving *saving, Error *error)
{
    Qemu *qemu = saving->qemu;
    const Contents *build = saving->build;
    bool is_image = saving->kind == CAPTURE_IMAGE;
    int64_t above_bytes = is_image ? 0 : FREEZE_ABOVE;
    if (qemu_attach(qemu, error) < 0 || find_base(qemu, error) < 0 ||
        output_file_open(&qemu->monitor, &qemu->output, error) < 0 ||
        chain_make_room(qemu, build, above_bytes, error) < 0 ||
        memory_prepare(&saving->memory, qemu, build->manifest, saving->folder, is_image, error) < 0 ||
        chain_freeze(qemu, build, above_bytes, error) < 0)
        return -error->code;
    return chain_copy_top(qemu, saving->folder, false, &saving->overlay, error);
}

/* Pausing has drained the disk's requests and written out qcow2's tables, so the overlay is whole. QEMU does not say if
 * a full disk kept it from writing them, so room is booked both before the pause and in it. */
static int save_paused(Saving *saving, Error *error)
{
    /* Devices first: saving them may still write to the guest's memory. */
    if (monitor_save_devices(&saving->qemu->output, error) < 0 || memory_read_paused(&saving->memory, error) < 0)
        return -error->code;
    return chain_copy_top(saving->qemu, saving->folder, true, &saving->overlay, error);
}

static int save_network(const Saving *saving, int64_t paused_ms, Error *error)
{
    const Qemu *qemu = saving->qemu;
    if (!hardware_has(saving->build->manifest->hardware, PART_NETWORK))
        return 0;
    int64_t since_ms = qemu->frozen ? 0 : clock_ms(CLOCK_BOOTTIME) - paused_ms - END_HEARD_MS;
    return board_save(&qemu->board, since_ms, saving->folder, error);
}

static int save_rest(const Saving *saving, CaptureReport *report, Error *error)
{
    const Qemu *qemu = saving->qemu;
    const MemorySaving *memory = &saving->memory;
    Base inherited = {qemu->base.own_memory, qemu->base.frozen_count, memory->kept};
    report->base = inherited;
    report->base.patch_count += memory->patch_fd >= 0;
    report->memory_bytes = memory->changed_bytes;

    if (save_network(saving, report->paused_ms, error) < 0 || memory_finish(memory, error) < 0 ||
        sharing_pass_base(qemu, inherited, saving->folder, error) < 0 ||
        layer_copy(qemu->output.fd, saving->folder, LAYER_DEVICES, qemu->reserve_mib, error) < 0)
        return -error->code;
    /* Not a state's: deleting that is to free its space. */
    if (saving->kind == CAPTURE_TRANSIENT)
        memory_keep_patch(memory);
    return 0;
}

int snapshot_capture(Qemu *qemu, const Contents *build, const char *folder, CaptureKind kind, CaptureReport *report,
                     Error *error)
{
    __attribute__((cleanup(saving_release))) Saving saving = {qemu, build, folder, kind, .memory = MEMORY_SAVING_NONE};
    if (prepare(&saving, error) < 0)
        return -error->code;

    int64_t paused_at_ms = clock_ms(CLOCK_MONOTONIC);
    if (monitor_set_running(&qemu->monitor, false, error) < 0)
        return -error->code;
    int result = save_paused(&saving, error);
    Error later;
    int resumed = qemu_resume(qemu, result < 0 ? &later : error);
    report->paused_ms = clock_ms(CLOCK_MONOTONIC) - paused_at_ms;
    return result < 0 || resumed < 0 ? -error->code : save_rest(&saving, report, error);
}

static int check_on_image(const char *folder, const Manifest *image, const Platform *host, Manifest *snapshot,
                          Error *error)
{
    if (manifest_read(folder, MANIFEST_SNAPSHOT, snapshot, error) < 0 ||
        platform_check(&snapshot->platform, host, error) < 0)
        return -error->code;
    if (!text_equal(snapshot->image.id, image->image.id) ||
        !text_equal(snapshot->platform.machine_type, image->platform.machine_type))
        return error_set(error, ENOEXEC, "it was made on the image build %s (%s), not %s (%s)", snapshot->image.id,
                         snapshot->platform.machine_type, image->image.id, image->platform.machine_type);
    if (snapshot->hardware != image->hardware)
        return error_set(error, ENOEXEC, "it was made on other hardware than its image build %s", image->image.id);
    return manifest_verify(folder, snapshot, true, error);
}

int snapshot_check(const Contents *build, const char *folder, const Platform *host, Manifest *snapshot, Error *error)
{
    const Manifest *image = build->manifest;
    if (folder && check_on_image(folder, image, host, snapshot, error) < 0)
        return error_set(error, error->code, "snapshot %s cannot be used: %s", basename(folder), error->message);
    if (platform_check(&image->platform, host, error) < 0 || manifest_verify(build->folder, image, false, error) < 0)
        return error_set(error, error->code, "image \"%s\" (%s) cannot be used: %s. Build it again", image->image.name,
                         image->image.id, error->message);
    return 0;
}

/* The pool offers no other QEMU, but a mistake here would corrupt a guest in silence. */
static int check_base(const Qemu *qemu, const Contents *source, Error *error)
{
    const char *image_id = source->manifest->image.id;
    char launched[CHECKSUM_SIZE];
    char needed[CHECKSUM_SIZE];
    if (base_identify(qemu->base, image_id, qemu->folder, launched, error) < 0 ||
        base_identify(source->manifest->base, image_id, source->folder, needed, error) < 0)
        return -error->code;
    return text_equal(launched, needed) ? 0 : error_set(error, EIO, "QEMU was launched on other layers");
}

int snapshot_load(Qemu *qemu, const Manifest *image, const Contents *source, Error *error)
{
    /* Devices last: virtio devices read their rings as they load, and QEMU then reads the overlay afresh. */
    if (check_base(qemu, source, error) < 0 || qemu_fill_overlay(qemu, source, error) < 0 ||
        memory_load(qemu, image, source, error) < 0 ||
        (manifest_layer(source->manifest, LAYER_NETWORK) && board_load(&qemu->board, source->folder, error) < 0))
        return -error->code;
    AUTO_CLOSE int devices = file_open(source->folder, layer_role_name(LAYER_DEVICES), error);
    return devices < 0 ? devices : monitor_load_devices(&qemu->monitor, devices, error);
}
