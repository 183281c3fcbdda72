#include "preload.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "vm/files/files.h"

#define LIBRARY "deskd-preload.so"

static bool has_same_bytes(int from, const char *path)
{
    AUTO_CLOSE int to = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = lseek(from, 0, SEEK_END);
    if (to < 0 || size <= 0 || lseek(to, 0, SEEK_END) != size)
        return false;
    AUTO_FREE char *bytes = memory_zeroed(2, (size_t)size);
    return file_read_at(from, bytes, (size_t)size, 0) == 0 && file_read_at(to, bytes + size, (size_t)size, 0) == 0 &&
           memcmp(bytes, bytes + size, (size_t)size) == 0;
}

int preload_provide(const char *root, char **path, Error *error)
{
    AUTO_FREE char *original = file_of_deskd(LIBRARY);
    AUTO_CLOSE int from = open(original, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return error_from_errno(error, "cannot open %s, which every QEMU needs", original);
    *path = root ? text_new("%s/" LIBRARY, root) : text_new("%s", original);
    /* Not written again, so that deskd starts on a full disk. */
    if (!root || has_same_bytes(from, *path))
        return 0;

    /* A new file, since running QEMUs have the old one mapped. */
    unlink(*path);
    AUTO_CLOSE int to = file_create(root, LIBRARY, error);
    if (to < 0)
        return to;
    return fchmod(to, 0644) < 0 ? error_from_errno(error, "cannot give QEMU access to %s", *path)
                                : file_copy(from, to, error);
}

int preload_name(const char *path, PreloadName *name, Error *error)
{
    char folder[] = "/tmp/deskd-preload.XXXXXX";
    if (!strpbrk(path, " :$")) {
        *name = (PreloadName){.path = text_new("%s", path)};
        return 0;
    }
    if (!mkdtemp(folder))
        return error_from_errno(error, "cannot make a folder in /tmp");
    *name = (PreloadName){.path = text_new("%s/" LIBRARY, folder), .temporary = true};
    if (symlink(path, name->path) < 0 || chmod(folder, 0711) < 0)
        return error_from_errno(error, "cannot make the link %s", name->path);
    return 0;
}

void preload_name_release(PreloadName *name)
{
    if (name->temporary)
        folder_remove(dirname(name->path));
    free(name->path);
}

int preload_create_deadline(const Accounts *accounts, const char *folder, Error *error)
{
    AUTO_CLOSE int fd = file_create(folder, DEADLINE_FILE, error);
    if (fd < 0 || preload_write_deadline(folder, DEADLINE_NONE, error) < 0)
        return -error->code;
    return accounts_grant(accounts, folder, DEADLINE_FILE, geteuid(), 0640, error);
}

/* It only asks. A lock that a stopped deskd held would be in the library's way. */
static bool is_locked(const char *folder, DeadlineLock byte)
{
    Error ignored;
    AUTO_CLOSE int fd = file_open(folder, DEADLINE_FILE, &ignored);
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int preload_check(const char *path, const char *folder, Error *error)
{
    return is_locked(folder, DEADLINE_LOCK_WATCHING) ? 0 : preload_error(path, error);
}

int preload_error(const char *path, Error *error)
{
    return error_set(error, EIO,
                     "QEMU did not load %s, and may not run without it. Its filesystem must not be mounted noexec, "
                     "and AppArmor needs abstractions/libvirt-qemu.d/deskd",
                     path);
}

int preload_write_deadline(const char *folder, int64_t deadline_ms, Error *error)
{
    /* In place, which needs no new block. Not flushed: QEMU does not outlive the page cache. */
    AUTO_FREE char *path = text_new("%s/" DEADLINE_FILE, folder);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || file_write_at(fd, &deadline_ms, sizeof(deadline_ms), 0) < 0)
        return error_from_errno(error, "cannot write %s", path);
    return 0;
}

bool preload_continue(const char *folder, const Process *process)
{
    bool stopping = is_locked(folder, DEADLINE_LOCK_STOPPING);
    if (stopping)
        process_continue(process);
    return stopping;
}
