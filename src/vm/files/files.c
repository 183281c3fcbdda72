#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/text.h>

int folder_make(const char *path, mode_t mode, Error *error)
{
    if ((mkdir(path, mode) < 0 && errno != EEXIST) || chmod(path, mode) < 0)
        return error_from_errno(error, "cannot make the folder %s", path);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    if (remove(path) < 0 && errno != ENOENT)
        log_message(LOG_WARNING, "cannot remove %s: %s", path, strerror(errno));
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

IdList *folder_list_ids(const char *path, IdKind kind)
{
    IdList *list = NEW(IdList);
    DIR *folder = opendir(path);
    if (!folder)
        return list;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!id_is(kind, entry->d_name))
            continue;
        list = memory_resize(list, 1, sizeof(IdList) + (list->count + 1) * ID_SIZE);
        text_format(list->ids[list->count++], ID_SIZE, "%s", entry->d_name);
    }
    closedir(folder);
    return list;
}

bool id_list_has(const IdList *list, const char *id)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->ids[i], id))
            return true;
    return false;
}

int file_open(const char *folder, const char *name, Error *error)
{
    AUTO_FREE char *path = text_new("%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? fd : error_from_errno(error, "cannot open %s", path);
}

int file_create(const char *folder, const char *name, Error *error)
{
    AUTO_FREE char *path = text_new("%s/%s", folder, name);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 ? fd : error_from_errno(error, "cannot create %s", path);
}

int file_create_text(const char *folder, const char *name, const char *text, mode_t mode, Error *error)
{
    AUTO_CLOSE int fd = file_create(folder, name, error);
    if (fd >= 0 && (file_write_at(fd, text, strlen(text), 0) < 0 || fchmod(fd, mode) < 0))
        return error_from_errno(error, "cannot write %s/%s", folder, name);
    return fd < 0 ? fd : 0;
}

int file_link(const char *from, const char *to, const char *name, Error *error)
{
    return file_link_as(from, name, to, name, error);
}

int file_link_as(const char *from, const char *name, const char *to, const char *new_name, Error *error)
{
    AUTO_FREE char *old = text_new("%s/%s", from, name);
    AUTO_FREE char *new = text_new("%s/%s", to, new_name);
    return link(old, new) < 0 ? error_from_errno(error, "cannot link %s into %s", old, to) : 0;
}

int file_protect(const char *folder, const char *name, Error *error)
{
    AUTO_FREE char *path = text_new("%s/%s", folder, name);
    struct stat status;
    if (stat(path, &status) < 0)
        return error_from_errno(error, "cannot inspect %s", path);
    if ((status.st_mode & (S_IWGRP | S_IWOTH)) && chmod(path, status.st_mode & 0755) < 0 && errno != EROFS)
        return error_from_errno(error, "cannot give %s the mode 0640, which keeps QEMU from writing it", path);
    return 0;
}

int file_read_at(int fd, void *bytes, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)bytes + done, size - done, offset + (int64_t)done);
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return -1;
        done += (size_t)count;
    }
    return 0;
}

int file_write_at(int fd, const void *bytes, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)bytes + done, size - done, offset + (int64_t)done);
        if (count == 0)
            errno = EIO;
        if (count <= 0)
            return -1;
        done += (size_t)count;
    }
    return 0;
}

int64_t file_next_data(int fd, int64_t *start)
{
    *start = lseek(fd, *start, SEEK_DATA);
    if (*start < 0)
        return errno == ENXIO ? 0 : -1;
    int64_t end = lseek(fd, *start, SEEK_HOLE);
    return end < 0 ? -1 : end - *start;
}

int64_t file_size(const char *folder, const char *name)
{
    AUTO_FREE char *path = text_new("%s/%s", folder, name);
    struct stat status;
    return stat(path, &status) < 0 ? -1 : status.st_size;
}

int64_t file_stored_bytes(int fd)
{
    struct stat status;
    return fstat(fd, &status) < 0 ? 0 : status.st_blocks * 512;
}

static ssize_t copy_some(int from, int to, int64_t offset, size_t size)
{
    off_t source = offset;
    off_t target = offset;
    ssize_t count = copy_file_range(from, &source, to, &target, size, 0);
    if (count >= 0 || errno != EXDEV)
        return count;
    /* Images and device state may be on another filesystem than the machines. */
    return lseek(to, offset, SEEK_SET) < 0 ? -1 : sendfile(to, from, &source, size);
}

int file_copy(int from, int to, Error *error)
{
    struct stat status;
    if (fstat(from, &status) < 0 || ftruncate(to, status.st_size) < 0)
        return error_from_errno(error, "cannot size a copy");
    return file_copy_range(from, to, 0, status.st_size, error);
}

int file_copy_range(int from, int to, int64_t start, int64_t end, Error *error)
{
    int64_t offset = start;
    int64_t length = 0;
    while (offset < end && (length = file_next_data(from, &offset)) > 0 && offset < end) {
        ssize_t count = copy_some(from, to, offset, (size_t)MIN(length, end - offset));
        if (count == 0)
            return error_set(error, EIO, "a file shrank while it was being copied");
        if (count < 0)
            return error_from_errno(error, "cannot write a copy");
        offset += count;
    }
    return length < 0 ? error_from_errno(error, "cannot read a file to copy") : 0;
}

int file_sync(const char *folder, const char *name, Error *error)
{
    AUTO_CLOSE int fd = file_open(folder, name, error);
    if (fd < 0)
        return fd;
    return fsync(fd) < 0 ? error_from_errno(error, "cannot flush %s/%s", folder, name) : 0;
}

char *file_of_deskd(const char *name)
{
    /* Unlike realpath, this works after the program's file has been replaced. */
    char self[PATH_MAX] = "";
    AUTO_FREE char *beside =
        readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 ? text_new("%s/%s", dirname(self), name) : NULL;
    return beside && access(beside, F_OK) == 0 ? text_new("%s", beside) : text_new(DESKD_LIBEXECDIR "/%s", name);
}

struct sockaddr_un socket_address(const char *folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    TEXT_FORMAT(address.sun_path, "%s/%s", folder, name);
    return address;
}

int socket_connect(int type, const char *folder, const char *name, Error *error)
{
    struct sockaddr_un address = socket_address(folder, name);
    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return error_from_errno(error, "cannot connect to %s", address.sun_path);
    return take_fd(&fd);
}
