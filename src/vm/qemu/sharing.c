#include "sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <deskd/log.h>
#include <deskd/memory.h>

#include "vm/files/files.h"
#include "vm/files/room.h"

static bool has_passed(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 0222);
}

/* The kernel grants a read lease only on a file that no descriptor or mapping can write, and otherwise says EAGAIN. */
static int try_lease(int fd)
{
    /* A lease that is broken sends a signal. Unlike the default one, SIGURG is ignored. */
    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return -errno;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return 0;
}

bool sharing_has_writer(int fd)
{
    int result = try_lease(fd);
    return result == -EAGAIN || result == -EACCES;
}

/* Where there are no leases, and on overlayfs, whose mappings belong to the file below, it cannot be told. */
static bool may_have_writer(int fd)
{
    struct statfs filesystem;
    return fstatfs(fd, &filesystem) < 0 || filesystem.f_type == OVERLAYFS_SUPER_MAGIC || try_lease(fd) < 0;
}

static int grant(const Qemu *qemu, const char *folder, const char *name, mode_t mode, Error *error)
{
    return accounts_grant(&qemu->driver->accounts, folder, name, geteuid(), mode, error);
}

int sharing_take_overlays(const Qemu *qemu, Error *error)
{
    char name[NAME_SIZE];
    for (unsigned level = 0; level < qemu->base.frozen_count; level++) {
        AUTO_CLOSE int fd = file_open(qemu->folder, qemu_overlay_name(qemu, level, name), error);
        if (fd < 0 || (!has_passed(fd) && grant(qemu, qemu->folder, name, 0640, error) < 0))
            return -error->code;
    }
    return 0;
}

static int pass_layer(const Qemu *qemu, const char *own_name, const char *folder, const char *name, Error *error)
{
    AUTO_CLOSE int from = file_open(qemu->folder, own_name, error);
    if (from < 0)
        return from;
    if (has_passed(from) || !may_have_writer(from))
        return file_link_as(qemu->folder, own_name, folder, name, error);

    log_message(LOG_INFO, "copying %s of %s, since its QEMU may still be able to write it", own_name, qemu->id);
    AUTO_CLOSE int to = file_create(folder, name, error);
    return to < 0 ? to : room_copy(from, to, qemu->reserve_mib, error);
}

int sharing_pass_base(const Qemu *qemu, Base base, const char *folder, Error *error)
{
    Layer layers[BASE_MAX_LAYERS];
    char overlay[NAME_SIZE];
    unsigned level = 0;
    for (size_t i = 0, count = base_list(base, layers); i < count; i++) {
        const char *name = layers[i].file;
        const char *own_name = layers[i].role == LAYER_FROZEN ? qemu_overlay_name(qemu, level++, overlay) : name;
        if (pass_layer(qemu, own_name, folder, name, error) < 0 || grant(qemu, folder, name, SHARED_MODE, error) < 0)
            return -error->code;
    }
    return 0;
}
