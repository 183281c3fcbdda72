#include "snapshot.h"

#include <time.h>

#include <deskd/memory.h>

#include "domain_xml.h"
#include "files.h"
#include "pages.h"

static int64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int open_ram(const Qemu *qemu, const Manifest *image, Ram *ram, Error *error)
{
    const Layer *memory = manifest_layer(image, LAYER_MEMORY);
    AUTO_FREE char *path_part = text_new("/%s/%s", image->image.id, memory->file);
    return ram_open(&qemu->process, path_part, memory->size, ram, error);
}

static int copy_to_layer(int from, const char *folder, LayerRole role, Error *error)
{
    AUTO_CLOSE int to = file_create(folder, layer_role_name(role), error);
    return to < 0 ? to : file_copy(from, to, error);
}

int snapshot_keep_devices(const Outbox *outbox, const char *folder, Error *error)
{
    return copy_to_layer(outbox->fd, folder, LAYER_DEVICES, error);
}

/* Pausing has drained the disk's requests and written out qcow2's tables, so the overlay is whole. */
static int save_paused(const Qemu *qemu, const Ram *ram, const Outbox *devices, const char *folder,
                       CaptureReport *report, Error *error)
{
    /* Devices first: saving them may still write to the guest's memory. */
    if (monitor_save_devices(devices, error) < 0)
        return -error->code;
    uint64_t page_count;
    AUTO_CLOSE int pages = file_create(folder, layer_role_name(LAYER_PAGES), error);
    if (pages < 0 || pages_save(ram, pages, &page_count, error) < 0)
        return -error->code;
    report->memory_bytes = (int64_t)page_count * PAGE_BYTES;
    AUTO_CLOSE int overlay = file_open(qemu->folder, MACHINE_OVERLAY, error);
    return overlay < 0 ? overlay : copy_to_layer(overlay, folder, LAYER_OVERLAY, error);
}

int snapshot_capture(Qemu *qemu, const Manifest *image, const char *folder, CaptureReport *report, Error *error)
{
    AUTO_RAM Ram ram = RAM_NONE;
    AUTO_OUTBOX Outbox devices = OUTBOX_NONE;
    if (qemu_attach(qemu, error) < 0 || open_ram(qemu, image, &ram, error) < 0 ||
        outbox_open(qemu->domain, &devices, error) < 0)
        return -error->code;

    int64_t paused_at_ms = monotonic_ms();
    if (qemu_pause(qemu, error) < 0)
        return -error->code;
    int result = save_paused(qemu, &ram, &devices, folder, report, error);
    Error later;
    int resumed = qemu_resume(qemu, result < 0 ? &later : error);
    report->paused_ms = monotonic_ms() - paused_at_ms;
    if (result < 0 || resumed < 0)
        return -error->code;
    return snapshot_keep_devices(&devices, folder, error);
}

static int load_pages(const Qemu *qemu, const Manifest *image, const Contents *source, Error *error)
{
    const Layer *layer = manifest_layer(source->manifest, LAYER_PAGES);
    if (!layer)
        return 0;
    AUTO_RAM Ram ram = RAM_NONE;
    AUTO_CLOSE int pages = file_open(source->folder, layer->file, error);
    if (pages < 0 || open_ram(qemu, image, &ram, error) < 0)
        return -error->code;
    return pages_load(&ram, pages, error);
}

int snapshot_load(Qemu *qemu, const Manifest *image, const Contents *source, Error *error)
{
    /* Memory first: virtio devices read their rings as they load. */
    if (load_pages(qemu, image, source, error) < 0)
        return -error->code;
    AUTO_CLOSE int devices = file_open(source->folder, manifest_layer(source->manifest, LAYER_DEVICES)->file, error);
    return devices < 0 ? devices : monitor_load_devices(qemu->domain, devices, error);
}
