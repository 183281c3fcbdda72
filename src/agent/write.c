/* The write verb. The file has no name until it is whole, so an upload that is cut short, or inherited by a copy,
 * leaves nothing behind. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "path.h"
#include "session.h"

enum {
    DEFAULT_MODE = 0644,
    FOLDER_MODE = 0755,
    /* Each frame to the host costs an exit from the guest, so credit goes back in lumps. */
    ACKNOWLEDGE_AT = WIRE_WINDOW / 2,
};

typedef struct Writing {
    const json_t *request;
    char path[PATH_MAX]; /* with links followed */
    int fd;
    mode_t mode;
    size_t unacknowledged;
} Writing;

static int make_folders(char *path, Error *error)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int status = mkdir(path, FOLDER_MODE) < 0 && errno != EEXIST ? path_error(error, "make", path) : 0;
        *slash = '/';
        if (status < 0)
            return status;
    }
    return 0;
}

static int open_target(const char *path, void *context, Error *error)
{
    Writing *writing = context;
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT)
        return path_error(error, "write", path);
    if ((exists && !S_ISREG(old.st_mode)) || path[strlen(path) - 1] == '/')
        return error_set(error, EINVAL, "cannot write %.300s: it is a folder or a device, not a file", path);
    if (exists && (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0 || !realpath(path, writing->path)))
        return path_error(error, "write", path);
    if (!exists && make_folders(TEXT_COPY(writing->path, path), error) < 0)
        return -error->code;

    char folder[PATH_MAX];
    writing->fd = open(dirname(TEXT_COPY(folder, writing->path)), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (writing->fd < 0)
        return path_error(error, "write", path);
    /* Only root can keep the owner, and a file that changes hands must not stay set-uid. */
    bool keeps_owner = exists && fchown(writing->fd, old.st_uid, old.st_gid) == 0;
    json_int_t mode = json_integer_value(json_object_get(writing->request, "mode"));
    if (mode >= 0)
        writing->mode = (mode_t)mode;
    else
        writing->mode = exists ? old.st_mode & (keeps_owner ? ALLPERMS : ACCESSPERMS) : DEFAULT_MODE;
    return 0;
}

/* A link cannot replace a file and a rename can, so it takes both. */
static int give_name(const char *path, void *context, Error *error)
{
    const Writing *writing = context;
    struct stat status;
    if (fchmod(writing->fd, writing->mode) < 0 || fstat(writing->fd, &status) < 0)
        return path_error(error, "write", path);
    AUTO_FREE char *unnamed = text_new("/proc/self/fd/%d", writing->fd);
    AUTO_FREE char *interim = text_new("%.*s/.deskd-%ju", (int)(strrchr(writing->path, '/') - writing->path),
                                       writing->path, (uintmax_t)status.st_ino);
    if (linkat(AT_FDCWD, unnamed, AT_FDCWD, interim, AT_SYMLINK_FOLLOW) < 0)
        return path_error(error, "write", path);
    if (rename(interim, writing->path) == 0)
        return 0;
    int result = path_error(error, "write", path);
    unlink(interim);
    return result;
}

static void write_abandon(void *state, Abandonment why)
{
    cleanup_close(&((const Writing *)state)->fd);
}

static void fail(Call *call, const Writing *writing, const Error *error)
{
    cleanup_close(&writing->fd);
    call_fail(call, error);
}

static void write_start(Call *call, void *state, json_t *request)
{
    Writing *writing = state;
    writing->request = request;
    writing->fd = -1;
    Error error;
    if (path_use(request, open_target, writing, &error) < 0)
        fail(call, writing, &error);
    else
        call_begin(call, NULL);
}

static void write_data(Call *call, void *state, const void *bytes, size_t size)
{
    Writing *writing = state;
    errno = ENOSPC; /* what a short write means */
    if (write(writing->fd, bytes, size) != (ssize_t)size) {
        Error error;
        path_error(&error, "write", writing->path);
        fail(call, writing, &error);
        return;
    }
    writing->unacknowledged += size;
    if (writing->unacknowledged >= ACKNOWLEDGE_AT) {
        call_acknowledge(call, writing->unacknowledged);
        writing->unacknowledged = 0;
    }
}

static void write_eof(Call *call, void *state)
{
    Writing *writing = state;
    Error error;
    if (path_use(writing->request, give_name, writing, &error) < 0) {
        fail(call, writing, &error);
        return;
    }
    close(writing->fd);
    call_succeed(call, NULL);
}

const Verb write_verb = {
    .name = "write",
    .state_size = sizeof(Writing),
    .start = write_start,
    .data = write_data,
    .eof = write_eof,
    .abandon = write_abandon,
};
