/* Anything may change while it is packed, so each entry is opened by one name in a folder that is held open. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/tree.h>

#include "tar.h"

static const char zeros[2 * TAR_BLOCK];

static void put_number(char *field, size_t size, int64_t value)
{
    if (value >> (3 * (size - 1)) == 0) {
        snprintf(field, size, "%0*" PRIo64, (int)size - 1, (uint64_t)value);
        return;
    }
    for (size_t i = size - 1; i > 0; i--, value >>= 8)
        field[i] = (char)value;
    field[0] = (char)TAR_BINARY_NUMBER;
}

static void put_header(FILE *stream, char type, const char *path, const char *link, const struct stat *status)
{
    TarHeader header = {.type = type, .magic = "ustar  "};
    memcpy(header.name, path, MIN(strlen(path), sizeof(header.name)));
    memcpy(header.link, link, MIN(strlen(link), sizeof(header.link)));
    put_number(header.mode, sizeof(header.mode), status->st_mode & (ACCESSPERMS | S_ISVTX));
    put_number(header.uid, sizeof(header.uid), 0);
    put_number(header.gid, sizeof(header.gid), 0);
    put_number(header.size, sizeof(header.size), S_ISREG(status->st_mode) ? status->st_size : 0);
    put_number(header.modified_at, sizeof(header.modified_at), MAX(status->st_mtim.tv_sec, 0));
    put_number(header.checksum, sizeof(header.checksum), tar_checksum(&header));
    fwrite(&header, sizeof(header), 1, stream);
}

static void put_if_long(FILE *stream, char type, const char *text)
{
    size_t size = strlen(text) + 1;
    if (size <= sizeof((TarHeader){0}.name))
        return;
    put_header(stream, type, "././@LongLink", "", &(struct stat){.st_mode = S_IFREG, .st_size = (off_t)size});
    fwrite(text, 1, size, stream);
    fwrite(zeros, 1, tar_padding((int64_t)size), stream);
}

static void put_entry(FILE *stream, char type, const char *path, const char *link, const struct stat *status)
{
    put_if_long(stream, TAR_LONG_LINK, link);
    put_if_long(stream, TAR_LONG_NAME, path);
    put_header(stream, type, path, link, status);
}

static void leave_out(FILE *stream, const char *path, const char *reason)
{
    if (reason)
        put_entry(stream, TAR_LEFT_OUT, path, reason, &(struct stat){0});
}

/* Reads less than `size` only at the end of the file. */
static ssize_t read_fully(int fd, char *bytes, size_t size)
{
    size_t filled = 0;
    for (ssize_t more; filled < size && (more = read(fd, bytes + filled, size - filled)) != 0; filled += (size_t)more)
        if (more < 0)
            return -1;
    return (ssize_t)filled;
}

/* These return why the entry is left out, or NULL. */

static const char *pack_file(FILE *stream, int fd, const char *path, struct stat *status)
{
    static char bytes[64 * 1024];
    ssize_t size = read_fully(fd, bytes, sizeof(bytes));
    if (size < 0)
        return strerror(errno);
    /* Files under /proc and /sys report sizes that mean nothing. */
    if ((size_t)size < sizeof(bytes))
        status->st_size = size;
    else if (status->st_size < size)
        return "it is longer than it says; copy it alone";
    put_entry(stream, TAR_FILE, path, "", status);

    const char *reason = NULL;
    for (off_t left = status->st_size; left > 0 && !ferror(stream);) {
        if (size <= 0) {
            reason = "it shrank or failed while it was read";
            size = sizeof(bytes);
            memset(bytes, 0, sizeof(bytes));
        }
        left -= (off_t)fwrite(bytes, 1, (size_t)MIN(size, left), stream);
        size = left > 0 && !reason ? read(fd, bytes, sizeof(bytes)) : 0;
    }
    fwrite(zeros, 1, tar_padding(status->st_size), stream);
    return reason;
}

static const char *pack_link(FILE *stream, int folder, const char *name, const char *path, const struct stat *status)
{
    static char target[PATH_MAX];
    ssize_t size = readlinkat(folder, name, target, sizeof(target) - 1);
    if (size < 0)
        return strerror(errno);
    target[size] = '\0';
    put_entry(stream, TAR_LINK, path, target, status);
    return NULL;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than TAR_DEPTH_MAX */

static const char *pack_open(FILE *stream, int fd, const char *path, int depth);

static const char *pack_child(FILE *stream, int folder, const char *name, const char *path, int depth)
{
    struct stat status;
    if (depth >= TAR_DEPTH_MAX)
        return TAR_DEPTH_REASON;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return strerror(errno);
    if (S_ISLNK(status.st_mode))
        return pack_link(stream, folder, name, path, &status);
    /* Merely opening a device may act on it. */
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return TAR_SPECIAL_REASON;
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? strerror(errno) : pack_open(stream, fd, path, depth);
}

static const char *pack_folder(FILE *stream, int fd, const char *path, int depth, const struct stat *status)
{
    AUTO_FREE struct dirent **children = NULL;
    int count = scandirat(fd, ".", &children, NULL, alphasort);
    if (count < 0)
        return strerror(errno);
    put_entry(stream, TAR_FOLDER, path, "", status);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *child = children[i];
        AUTO_FREE char *child_path = text_new("%s/%s", path, child->d_name);
        if (!text_equal(child->d_name, ".") && !text_equal(child->d_name, "..") && !ferror(stream))
            leave_out(stream, child_path, pack_child(stream, fd, child->d_name, child_path, depth + 1));
    }
    return NULL;
}

static const char *pack_open(FILE *stream, int fd, const char *path, int depth)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return strerror(errno);
    if (S_ISDIR(status.st_mode))
        return pack_folder(stream, fd, path, depth, &status);
    return S_ISREG(status.st_mode) ? pack_file(stream, fd, path, &status) : TAR_SPECIAL_REASON;
}

/* NOLINTEND(misc-no-recursion) */

int tree_pack(int fd, const char *name, FILE *stream, Error *error)
{
    leave_out(stream, name, pack_open(stream, fd, name, 0));
    fwrite(zeros, sizeof(zeros), 1, stream);
    return fflush(stream) != 0 || ferror(stream) ? error_set(error, EIO, "the files could not be sent") : 0;
}
