#include "unpack.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <deskd/memory.h>

#include "descriptions.h"
#include "vm/files/images.h"
#include "vm/files/room.h"
#include "vm/qemu/sharing.h"

#define ORIGIN_FILE "origin.json"

/* Where one part goes. */
typedef struct Landing {
    const ArchivePart *part;
    char *folder;                 /* NULL unless it has been made */
    int fds[MANIFEST_MAX_LAYERS]; /* -1 for a layer that the host has already */
    Booking bookings[MANIFEST_MAX_LAYERS];
} Landing;

typedef struct Unpacking {
    const Destination *to;
    Landing build;
    Landing snapshot;
    int lock;
} Unpacking;

static void landing_init(Landing *landing, const ArchivePart *part)
{
    landing->part = part;
    for (size_t i = 0; i < MANIFEST_MAX_LAYERS; i++)
        landing->fds[i] = -1;
}

static void landing_release(Landing *landing, bool keeps)
{
    for (size_t i = 0; i < MANIFEST_MAX_LAYERS; i++) {
        room_release(&landing->bookings[i]);
        cleanup_close(&landing->fds[i]);
    }
    if (landing->folder && !keeps)
        folder_remove(landing->folder);
    free(landing->folder);
}

/* Before the layers */

/* Returns a lock on the build that the host has under this id. Fails with ENOENT if it has none. */
static int find_build(const char *images_dir, const Manifest *wanted, Error *error)
{
    const char *id = wanted->image.id;
    AUTO_FREE char *folder = images_build_folder(images_dir, id);
    AUTO_CLOSE int lock = images_lock(images_dir, id, error);
    if (lock < 0)
        return lock != -ENOEXEC ? lock
                                : error_set(error, ENOENT,
                                            "it was exported without its image, and this host lacks the build %s of "
                                            "\"%s\". Import that first, or export this again with its image",
                                            id, wanted->image.name);
    Manifest own;
    if (manifest_read(folder, MANIFEST_IMAGE, &own, error) < 0 || manifest_verify(folder, &own, false, error) < 0)
        return error_set(error, error->code, "this host's copy of the image build %s cannot be used: %s", id,
                         error->message);
    char ours[FINGERPRINT_SIZE];
    char theirs[FINGERPRINT_SIZE];
    manifest_fingerprint(&own, ours);
    manifest_fingerprint(wanted, theirs);
    if (!text_equal(ours, theirs) || own.hardware != wanted->hardware ||
        memcmp(&own.image.shape, &wanted->image.shape, sizeof(Shape)) != 0)
        return error_set(error, ENOEXEC, "this host has another image build under its id, %s", id);
    return take_fd(&lock);
}

static int begin_build(Unpacking *unpacking, Error *error)
{
    const char *images_dir = unpacking->to->images_dir;
    const ArchivePart *part = unpacking->build.part;
    unpacking->lock = find_build(images_dir, &part->manifest, error);
    if (unpacking->lock != -ENOENT)
        return unpacking->lock;
    if (!part->is_included)
        return error_set(error, ENOEXEC, "%s", error->message);
    char draft[ID_SIZE];
    id_new(ID_IMAGE, draft);
    unpacking->build.folder = images_build_folder(images_dir, draft);
    unpacking->lock = images_begin_import(images_dir, draft, error);
    if (unpacking->lock == -EROFS)
        return error_set(error, EROFS, "%s. If deskd runs as a service, name %s in its ReadWritePaths=", error->message,
                         images_dir);
    return unpacking->lock;
}

static bool landing_has(const Landing *landing, const Layer *layer)
{
    AUTO_FREE char *path = text_new("%s/%s", landing->folder, layer->file);
    return access(path, F_OK) == 0;
}

/* Links the layers that the snapshot in `folder` has too. It may be removed meanwhile, or be damaged. */
static void share_layers(const Landing *landing, const char *folder)
{
    const Manifest *wanted = &landing->part->manifest;
    Manifest other;
    Error ignored;
    if (manifest_read(folder, MANIFEST_SNAPSHOT, &other, &ignored) < 0 || !text_equal(other.image.id, wanted->image.id))
        return;
    for (const Layer *layer = wanted->layers; layer < wanted->layers + wanted->layer_count; layer++)
        for (const Layer *theirs = other.layers; theirs < other.layers + other.layer_count; theirs++)
            if (layer_equals(layer, theirs) && !landing_has(landing, layer) &&
                layer_verify(folder, layer, true, &ignored) == 0)
                file_link(folder, landing->folder, layer->file, &ignored);
}

static int begin_snapshot(Unpacking *unpacking, Error *error)
{
    const Destination *to = unpacking->to;
    if (!to->snapshot_folder)
        return 0;
    unpacking->snapshot.folder = text_new("%s", to->snapshot_folder);
    if (folder_make(to->snapshot_folder, 0700, error) < 0 || snapshot_mark_transient(to->snapshot_folder, error) < 0)
        return -error->code;
    AUTO_FREE IdList *others = folder_list_ids(to->snapshots_dir, ID_SNAPSHOT);
    for (size_t i = 0; i < others->count; i++) {
        AUTO_FREE char *folder = text_new("%s/%s", to->snapshots_dir, others->ids[i]);
        share_layers(&unpacking->snapshot, folder);
    }
    return 0;
}

static int make_files(Landing *landing, int64_t reserve_mib, Error *error)
{
    const ArchivePart *part = landing->part;
    for (size_t i = 0; landing->folder && i < part->manifest.layer_count; i++) {
        const Layer *layer = &part->manifest.layers[i];
        if (!landing_has(landing, layer) &&
            ((landing->fds[i] = file_create(landing->folder, layer->file, error)) < 0 ||
             room_book(&landing->bookings[i], landing->fds[i], part->data_bytes[i], reserve_mib, error) < 0))
            return -error->code;
    }
    return 0;
}

/* The layers, and after */

static int read_layers(ArchiveReader *reader, Landing *landing, Error *error)
{
    for (size_t i = 0; landing->part->is_included && i < landing->part->manifest.layer_count; i++) {
        if (archive_reader_layer(reader, landing->part, i, landing->fds[i], error) < 0)
            return -error->code;
        room_release(&landing->bookings[i]);
    }
    return 0;
}

/* The builder's other notes name its own cache, and stay behind. This one it needs to build on top of the image. */
static int write_origin(const char *folder, const Manifest *build, Error *error)
{
    static const char *const boots[] = {[BOOT_KERNEL] = "kernel", [BOOT_BIOS] = "bios", [BOOT_UEFI] = "uefi"};
    AUTO_FREE char *text = text_new("{\"boot\": \"%s\"}\n", boots[hardware_boot(build->hardware)]);
    return file_create_text(folder, ORIGIN_FILE, text, 0600, error) < 0 ? -error->code
                                                                        : file_sync(folder, ORIGIN_FILE, error);
}

static int seal(const Landing *landing, const Destination *to, Error *error)
{
    if (!landing->folder)
        return 0;
    Manifest manifest = landing->part->manifest;
    mode_t mode = manifest.kind == MANIFEST_IMAGE ? 0640 : SHARED_MODE;
    for (const Layer *layer = manifest.layers; layer < manifest.layers + manifest.layer_count; layer++)
        if (!layer_is_copied(layer->role) &&
            accounts_grant(to->accounts, landing->folder, layer->file, geteuid(), mode, error) < 0)
            return -error->code;
    if (manifest.kind == MANIFEST_IMAGE && write_origin(landing->folder, &manifest, error) < 0)
        return -error->code;
    TEXT_COPY(manifest.image.workspace, to->owner);
    manifest.image.size_bytes = manifest_disk_usage(landing->folder, &manifest);
    return manifest_write(landing->folder, &manifest, error) < 0 ? -error->code
                                                                 : manifest_flush(landing->folder, &manifest, error);
}

static int place_build(Unpacking *unpacking, Error *error)
{
    const char *images_dir = unpacking->to->images_dir;
    Landing *build = &unpacking->build;
    AUTO_FREE char *folder = images_build_folder(images_dir, build->part->manifest.image.id);
    if (!build->folder)
        return 0;
    if (rename(build->folder, folder) == 0)
        return file_sync(folder, "..", error) < 0 ? -error->code : file_sync(images_dir, ".", error);
    if (errno != ENOTEMPTY && errno != EEXIST)
        return error_from_errno(error, "cannot make %s", folder);
    /* Another daemon with the same images folder was quicker. */
    close(unpacking->lock);
    unpacking->lock = find_build(images_dir, &build->part->manifest, error);
    return unpacking->lock;
}

int unpack(ArchiveReader *reader, const ArchiveHeader *header, const Destination *destination, Error *error)
{
    Unpacking unpacking = {.to = destination};
    Landing *build = &unpacking.build;
    Landing *snapshot = &unpacking.snapshot;
    landing_init(build, &header->parts[MANIFEST_IMAGE]);
    landing_init(snapshot, &header->parts[MANIFEST_SNAPSHOT]);
    bool failed = begin_build(&unpacking, error) < 0 || begin_snapshot(&unpacking, error) < 0 ||
                  make_files(build, destination->reserve_mib, error) < 0 ||
                  make_files(snapshot, destination->reserve_mib, error) < 0 || read_layers(reader, build, error) < 0 ||
                  read_layers(reader, snapshot, error) < 0 || archive_reader_end(reader, error) < 0 ||
                  seal(build, destination, error) < 0 || seal(snapshot, destination, error) < 0 ||
                  place_build(&unpacking, error) < 0;
    AUTO_CLOSE int lock = unpacking.lock;
    landing_release(build, false); /* a build that was placed is no longer there */
    landing_release(snapshot, !failed);
    return failed ? -error->code : take_fd(&lock);
}
