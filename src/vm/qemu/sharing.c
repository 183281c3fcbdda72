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

/* The kernel grants a read lease only on a file that no descriptor or mapping can write. Where there are no leases,
 * and on overlayfs, whose mappings belong to the file below, it cannot be told. */
static bool may_have_writer(int fd)
{
    struct statfs filesystem;
    /* A lease that is broken sends a signal. Unlike the default one, SIGURG is ignored. */
    if (fstatfs(fd, &filesystem) < 0 || filesystem.f_type == OVERLAYFS_SUPER_MAGIC || fcntl(fd, F_SETSIG, SIGURG) < 0 ||
        fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return true;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static int grant(const Qemu *qemu, const char *folder, const Layer *layer, mode_t mode, Error *error)
{
    return accounts_grant(&qemu->driver->accounts, folder, layer->file, geteuid(), mode, error);
}

int sharing_take_base(const Qemu *qemu, Error *error)
{
    Layer layers[BASE_MAX_FROZEN + 1];
    for (size_t i = 0, count = base_list(qemu->base, layers); i < count; i++) {
        AUTO_CLOSE int fd = file_open(qemu->folder, layers[i].file, error);
        if (fd < 0 || (!has_passed(fd) && grant(qemu, qemu->folder, &layers[i], 0640, error) < 0))
            return -error->code;
    }
    return 0;
}

static int pass_layer(const Qemu *qemu, const Layer *layer, const char *folder, Error *error)
{
    AUTO_CLOSE int from = file_open(qemu->folder, layer->file, error);
    if (from < 0)
        return from;
    if (has_passed(from) || !may_have_writer(from))
        return file_link(qemu->folder, folder, layer->file, error);

    log_message(LOG_INFO, "copying %s of %s, since its QEMU may still be able to write it", layer->file, qemu->id);
    AUTO_CLOSE int to = file_create(folder, layer->file, error);
    return to < 0 ? to : room_copy(from, to, qemu->reserve_mib, error);
}

int sharing_pass_base(const Qemu *qemu, Base base, const char *folder, Error *error)
{
    Layer layers[BASE_MAX_FROZEN + 1];
    for (size_t i = 0, count = base_list(base, layers); i < count; i++)
        if (pass_layer(qemu, &layers[i], folder, error) < 0 || grant(qemu, folder, &layers[i], SHARED_MODE, error) < 0)
            return -error->code;
    return 0;
}
