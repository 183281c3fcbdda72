#include "chain.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "domain_xml.h"
#include "moved.h"
#include "sharing.h"
#include "vm/files/files.h"
#include "vm/files/room.h"

#define DISK "vda"

enum {
    MAX_FREEZES = 4,
    MERGE_POLL_US = 5000,
    /* A file's time moves in steps, so only one this old is sure to move with the next write. A write that has moved it
     * already holds the file's lock, for which the copy's first lseek waits. */
    LEFT_ALONE_MS = 50,
    /* Of a qcow2 header: where it has the place and the length of its backing file's name. */
    BACKING_NAME_AT = 8,
    BACKING_NAME_BYTES = 12,
};

static char *path_of(const Qemu *qemu, unsigned level)
{
    char name[NAME_SIZE];
    return text_new("%s/%s", qemu->folder, qemu_overlay_name(qemu, level, name));
}

static bool read_number(const char *path, unsigned *number)
{
    char name[NAME_SIZE];
    const char *dash = path ? strrchr(path, '-') : NULL;
    *number = dash ? (unsigned)strtoul(dash + 1, NULL, 10) : 0;
    return dash && text_equal(basename(path), base_overlay_name(*number, name));
}

static int read_chain(Qemu *qemu, Error *error)
{
    json_auto_t *paths = NULL;
    if (monitor_disk_files(&qemu->monitor, &paths, error) < 0)
        return -error->code;
    /* The first is the image's disk. */
    size_t count = json_array_size(paths);
    bool is_ours = count >= 2 && count <= STACK_MAX + 2;
    for (size_t level = 0; is_ours && level < count - 1; level++)
        is_ours = read_number(json_string_value(json_array_get(paths, level + 1)), &qemu->overlays[level]) &&
                  (level == 0 || qemu->overlays[level] > qemu->overlays[level - 1]);
    if (!is_ours)
        return error_set(error, EIO, "QEMU's disk is not the one that it was given");
    qemu->base.frozen_count = (unsigned)count - 2;
    return 0;
}

static bool was_merged(const Qemu *qemu, unsigned number)
{
    unsigned level = 0;
    while (level < qemu->base.frozen_count && qemu->overlays[level] < number)
        level++;
    return qemu->overlays[level] > number;
}

static void remove_merged(const Qemu *qemu)
{
    DIR *folder = opendir(qemu->folder);
    if (!folder)
        return;
    unsigned number;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!read_number(entry->d_name, &number) || !was_merged(qemu, number))
            continue;
        /* A QEMU that lies about its chain could otherwise write on where no limit sees it. Without leases it is
         * believed, or every honest desktop would keep all its merged overlays. */
        AUTO_CLOSE int fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && !sharing_has_writer(fd))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

static bool is_merging(const Qemu *qemu)
{
    return virDomainGetBlockJobInfo(qemu->monitor.domain, DISK, &(virDomainBlockJobInfo){0}, 0) > 0;
}

int chain_find(Qemu *qemu, Error *error)
{
    /* A merge outlives the deskd that began it, and goes on writing while the guest is paused. */
    if (is_merging(qemu) && virDomainBlockJobAbort(qemu->monitor.domain, DISK, 0) < 0 && is_merging(qemu))
        return driver_error(qemu->connection, "stop merging the machine's overlays", error);
    if (read_chain(qemu, error) < 0)
        return -error->code;
    remove_merged(qemu);
    return sharing_take_overlays(qemu, error);
}

/* A merge writes the name of the layer below into the header. No layer may name another: it moves, and libvirt's XML
 * says what lies below it. */
static int forget_backing(const char *path, Error *error)
{
    static const char none[BACKING_NAME_BYTES];
    char found[BACKING_NAME_BYTES];
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || file_read_at(fd, found, sizeof(found), BACKING_NAME_AT) < 0 ||
        (memcmp(found, none, sizeof(none)) != 0 && file_write_at(fd, none, sizeof(none), BACKING_NAME_AT) < 0))
        return error_from_errno(error, "cannot correct the header of %s", path);
    return 0;
}

static Stack measure(const Qemu *qemu)
{
    char name[NAME_SIZE];
    Stack stack = {.count = qemu->base.frozen_count};
    for (unsigned level = 0; level < stack.count; level++)
        stack.bytes[level] = file_size(qemu->folder, qemu_overlay_name(qemu, level, name));
    stack.new_bytes = file_size(qemu->folder, qemu_overlay_name(qemu, stack.count, name));
    return stack;
}

/* QEMU copies what only the upper frozen overlays have into its own, and lets go of them. */
static int merge(Qemu *qemu, const Contents *build, const Stack *stack, unsigned kept, Error *error)
{
    int64_t bytes = 0;
    for (unsigned level = kept; level < stack->count; level++)
        bytes += stack->bytes[level];
    AUTO_FREE char *build_folder = realpath(build->folder, NULL);
    AUTO_FREE char *below = kept > 0 ? path_of(qemu, kept - 1)
                                     : text_new("%s/%s", build_folder ? build_folder : "", layer_role_name(LAYER_DISK));
    AUTO_CLOSE int overlay = qemu_open_overlay(qemu, error);
    AUTO_BOOKING Booking booking = {0};
    if (overlay < 0 || room_book(&booking, overlay, bytes, qemu->reserve_mib, error) < 0)
        return -error->code;
    if (virDomainBlockRebase(qemu->monitor.domain, DISK, below, 0, 0) < 0)
        return driver_error(qemu->connection, "merge the machine's overlays", error);
    while (is_merging(qemu))
        usleep(MERGE_POLL_US);
    return 0;
}

static sem_t freeze_turns;

static void make_freeze_turns(void)
{
    sem_init(&freeze_turns, 0, MAX_FREEZES);
}

static int freeze(Qemu *qemu, const Contents *build, Error *error)
{
    char name[NAME_SIZE];
    base_overlay_name(qemu->overlays[qemu->base.frozen_count] + 1, name);
    AUTO_FREE char *path = text_new("%s/%s", qemu->folder, name);
    unlink(path); /* left by a freeze that failed */
    if (qemu_make_file(qemu, name, build, error) < 0)
        return -error->code;
    AUTO_FREE char *xml = domain_freeze_xml(path);

    /* libvirtd serves 20 calls at once, and this one can take as long as a launch. start.c bounds those. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_freeze_turns);
    while (sem_wait(&freeze_turns) < 0)
        continue;
    virDomainSnapshotPtr snapshot =
        virDomainSnapshotCreateXML(qemu->monitor.domain, xml,
                                   VIR_DOMAIN_SNAPSHOT_CREATE_DISK_ONLY | VIR_DOMAIN_SNAPSHOT_CREATE_NO_METADATA |
                                       VIR_DOMAIN_SNAPSHOT_CREATE_REUSE_EXT | VIR_DOMAIN_SNAPSHOT_CREATE_ATOMIC);
    sem_post(&freeze_turns);
    if (!snapshot)
        return driver_error(qemu->connection, "freeze the machine's overlay", error);
    virDomainSnapshotFree(snapshot);
    return 0;
}

static void warn(const Qemu *qemu, const Error *error)
{
    log_message(LOG_WARNING, "copies of %s cannot share its disk: %s", qemu->id, error->message);
}

static bool is_worth_freezing(const Qemu *qemu, const Stack *stack, int64_t above_bytes)
{
    return stack->new_bytes > above_bytes && !moved_since_launch(qemu->folder);
}

static unsigned layers_to_keep(const Stack *stack, const Contents *build)
{
    return stack_layers_to_keep(stack, manifest_layer(build->manifest, LAYER_DISK)->size);
}

int chain_make_room(Qemu *qemu, const Contents *build, int64_t above_bytes, Error *error)
{
    Stack stack = measure(qemu);
    unsigned kept = layers_to_keep(&stack, build);
    /* A stopped guest is being paused, perhaps as the host shuts down, or is short of disk. */
    if (qemu->frozen || !is_worth_freezing(qemu, &stack, above_bytes) || kept == stack.count)
        return 0;
    Error failure = {EIO, "QEMU gave up merging its overlays"};
    qemu->merge_steps++;
    merge(qemu, build, &stack, kept, &failure);
    int result = chain_find(qemu, error);
    qemu->merge_steps++;
    if (result == 0 && qemu->base.frozen_count > kept)
        warn(qemu, &failure);
    return result;
}

int chain_freeze(Qemu *qemu, const Contents *build, int64_t above_bytes, Error *error)
{
    Stack stack = measure(qemu);
    AUTO_FREE char *top = path_of(qemu, stack.count);
    if (forget_backing(top, error) < 0)
        return -error->code;
    if (!is_worth_freezing(qemu, &stack, above_bytes) || layers_to_keep(&stack, build) < stack.count)
        return 0;
    if (freeze(qemu, build, error) < 0)
        warn(qemu, error);
    return chain_find(qemu, error);
}

int chain_copy_top(const Qemu *qemu, const char *folder, bool is_paused, OverlayCopy *copy, Error *error)
{
    struct stat file;
    AUTO_CLOSE int overlay = qemu_open_overlay(qemu, error);
    if (overlay < 0 || fstat(overlay, &file) < 0)
        return overlay < 0 ? overlay : error_from_errno(error, "cannot inspect the machine's overlay");
    bool is_current = file.st_ctim.tv_sec == copy->tv_sec && file.st_ctim.tv_nsec == copy->tv_nsec;
    int64_t age_ms = clock_ms(CLOCK_REALTIME) - file.st_ctim.tv_sec * SECOND_MS - file.st_ctim.tv_nsec / 1000000;
    bool may_be_busy = age_ms < LEFT_ALONE_MS + (file.st_ctim.tv_nsec ? 0 : 2 * SECOND_MS); /* it may count seconds */
    if (is_paused ? is_current : may_be_busy)
        return 0;
    *copy = file.st_ctim;
    AUTO_FREE char *earlier = text_new("%s/%s", folder, layer_role_name(LAYER_OVERLAY));
    unlink(earlier);
    return layer_copy(overlay, folder, LAYER_OVERLAY, qemu->reserve_mib, error);
}
