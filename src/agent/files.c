/* The read and write verbs. */
#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>
#include <deskd/tree.h>

#include "session.h"

const Account *path_account(const json_t *request, Error *error)
{
    const char *user = json_string_value(json_object_get(request, "user"));
    return account_find(user ? user : account_desktop_user, error);
}

int path_use(const json_t *request, int (*use)(const char *path, void *context, Error *error), void *context,
             Error *error)
{
    const char *given = json_string_value(json_object_get(request, "path"));
    if (!given)
        return error_set(error, EINVAL, "the request names no path");
    const Account *account = path_account(request, error);
    if (!account)
        return -error->code;
    AUTO_FREE char *path = account_path(account, given);
    if (account->uid == getuid())
        return use(path, context, error);

    if (setgroups(account->group_count, account->groups) < 0)
        return error_from_errno(error, "cannot act as \"%s\"", account->name);
    setfsgid(account->gid);
    setfsuid(account->uid);
    int status = use(path, context, error);
    setfsuid(getuid());
    setfsgid(getgid());
    setgroups(0, NULL);
    return status;
}

static int blame(int code)
{
    switch (code) {
    case ENOENT:
    case EACCES:
    case ENOSPC:
    case EIO:
        return code;
    case EPERM:
        return EACCES;
    case EDQUOT:
        return ENOSPC;
    default:
        return EINVAL;
    }
}

int path_error(Error *error, const char *verb, const char *path)
{
    return error_set(error, blame(errno), "cannot %s %.300s: %s", verb, path, strerror(errno));
}

/* Reading gives a file's bytes, or a folder's listing. */

/* The name is as JSON can carry it, which is also the order that the host pages in. */
typedef struct Entry {
    char *name;
    struct dirent *raw;
} Entry;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const Entry *)a)->name, ((const Entry *)b)->name);
}

static int is_listed(const struct dirent *entry)
{
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

static json_t *describe(int fd, const Entry *entry)
{
    /* One that cannot be examined is still there. */
    struct stat status = {0};
    fstatat(fd, entry->raw->d_name, &status, AT_SYMLINK_NOFOLLOW);
    mode_t mode = status.st_mode;
    const char *type = S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "link" : "other";
    return json_pack("{ss ss sI sI}", "name", entry->name, "type", type, "size_bytes",
                     (json_int_t)(S_ISREG(mode) ? status.st_size : 0), "modified_at_ms",
                     (json_int_t)status.st_mtim.tv_sec * SECOND_MS + status.st_mtim.tv_nsec / 1000000);
}

/* The first `limit` entries of the folder `fd` whose names sort after `after`, as a JSON list; NULL with errno set. */
static json_t *listing_read(int fd, const char *after, size_t limit)
{
    AUTO_FREE struct dirent **found = NULL;
    int count = scandirat(fd, ".", &found, is_listed, NULL);
    if (count < 0)
        return NULL;
    AUTO_FREE Entry *entries = memory_zeroed((size_t)count + 1, sizeof(Entry));
    for (int i = 0; i < count; i++)
        entries[i] = (Entry){text_from_bytes(found[i]->d_name, strlen(found[i]->d_name), &(size_t){0}), found[i]};
    qsort(entries, (size_t)count, sizeof(Entry), by_name);

    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        if (json_array_size(list) < limit && strcmp(entries[i].name, after) > 0)
            json_array_append_new(list, describe(fd, &entries[i]));
        free(entries[i].name);
        free(entries[i].raw);
    }
    return list;
}

typedef struct Reading {
    const json_t *request;
    int fd;
    bool is_folder;
    mode_t mode;
    off_t size; /* promised to the host; 0 reads to the end */
    off_t sent;
} Reading;

/* Puts the listing in a file, to be sent like any other. */
static int open_listing(Reading *reading, int folder, const char *path, Error *error)
{
    const char *after = json_string_value(json_object_get(reading->request, "after"));
    json_auto_t *list = listing_read(folder, after ? after : "",
                                     (size_t)json_integer_value(json_object_get(reading->request, "limit")));
    if (!list || (reading->fd = memfd_create("listing", MFD_CLOEXEC)) < 0)
        return path_error(error, "list", path);
    AUTO_FREE char *text = memory_checked(json_dumps(list, JSON_COMPACT));
    reading->is_folder = true;
    return pwrite(reading->fd, text, strlen(text), 0) == (ssize_t)strlen(text) ? 0 : path_error(error, "list", path);
}

static int open_source(const char *path, void *context, Error *error)
{
    Reading *reading = context;
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return path_error(error, "read", path);
    if (S_ISDIR(status.st_mode))
        return open_listing(reading, fd, path, error);
    if (!S_ISREG(status.st_mode))
        return error_set(error, EINVAL, "%.300s is neither a file nor a folder", path);
    /* Files under /proc and /sys have no blocks, and sizes that mean nothing. */
    reading->size = status.st_blocks > 0 ? status.st_size : 0;
    reading->mode = status.st_mode & ALLPERMS;
    reading->fd = take_fd(&fd);
    return 0;
}

static void read_clear(void *state)
{
    cleanup_close(&((const Reading *)state)->fd);
}

static void send_more(Call *call, void *state)
{
    Reading *reading = state;
    ssize_t size = 1;
    while (size > 0 && (reading->size == 0 || reading->sent < reading->size)) {
        if (call_credit(call) == 0)
            return;
        size = call_relay(call, 0, reading->fd, reading->size ? (size_t)(reading->size - reading->sent) : SIZE_MAX);
        reading->sent += MAX(size, 0);
    }

    Error error;
    if (size < 0) {
        error_from_errno(&error, "cannot read the file");
        call_fail(call, &error);
    } else if (reading->sent < reading->size) {
        call_fail(call, &(Error){EIO, "the file shrank while it was being read"});
    } else {
        call_succeed(call, NULL);
    }
}

static void read_start(Call *call, void *state, json_t *request)
{
    Reading *reading = state;
    *reading = (Reading){.request = request, .fd = -1};
    Error error;
    if (path_use(request, open_source, reading, &error) < 0) {
        call_fail(call, &error);
        return;
    }
    call_begin(call, json_pack("{sb sI si}", "folder", reading->is_folder, "size", (json_int_t)reading->size, "mode",
                               (int)reading->mode));
    send_more(call, reading);
}

const Verb read_verb = {"read", sizeof(Reading), read_start, .credit = send_more, .clear = read_clear};

/* Writing. The file has no name until it is whole, so an upload that is cut short, or inherited by a copy, leaves
 * nothing behind. */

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

int path_make_folders(char *path, Error *error)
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
    json_int_t mode = json_integer_value(json_object_get(writing->request, "mode"));
    if (exists && (!tree_may_replace(AT_FDCWD, path, &old, mode < 0 ? DEFAULT_MODE : (mode_t)mode) ||
                   !realpath(path, writing->path)))
        return path_error(error, "write", path);
    if (!exists && path_make_folders(TEXT_COPY(writing->path, path), error) < 0)
        return -error->code;

    char folder[PATH_MAX];
    writing->fd = open(dirname(TEXT_COPY(folder, writing->path)), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (writing->fd < 0)
        return path_error(error, "write", path);
    /* Only root can keep the owner, and a file that changes hands must not stay set-uid. */
    bool keeps_owner = exists && fchown(writing->fd, old.st_uid, old.st_gid) == 0;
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

static void write_clear(void *state)
{
    cleanup_close(&((const Writing *)state)->fd);
}

static void write_start(Call *call, void *state, json_t *request)
{
    Writing *writing = state;
    *writing = (Writing){.request = request, .fd = -1};
    Error error;
    if (path_use(request, open_target, writing, &error) < 0)
        call_fail(call, &error);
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
        call_fail(call, &error);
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
    if (path_use(writing->request, give_name, writing, &error) < 0)
        call_fail(call, &error);
    else
        call_succeed(call, NULL);
}

const Verb write_verb = {"write", sizeof(Writing), write_start, write_data, write_eof, .clear = write_clear};
