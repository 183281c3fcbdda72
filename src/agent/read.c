/* The read verb: a file's bytes, or a folder's listing. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "path.h"
#include "session.h"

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
    for (int i = 0; i < count; i++) {
        size_t length = 0;
        entries[i] = (Entry){text_from_bytes(found[i]->d_name, strlen(found[i]->d_name), &length), found[i]};
    }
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
    size_t size = json_dumpb(list, NULL, 0, JSON_COMPACT);
    AUTO_FREE char *text = memory_checked(json_dumps(list, JSON_COMPACT));
    reading->is_folder = true;
    return pwrite(reading->fd, text, size, 0) == (ssize_t)size ? 0 : path_error(error, "list", path);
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
    reading->fd = take_fd(&fd);
    return 0;
}

static void read_abandon(void *state, Abandonment why)
{
    cleanup_close(&((const Reading *)state)->fd);
}

static void finish(Call *call, Reading *reading, const Error *error)
{
    cleanup_close(&reading->fd);
    if (error)
        call_fail(call, error);
    else
        call_succeed(call, NULL);
}

static void send_more(Call *call, void *state)
{
    static char bytes[WIRE_PAYLOAD_MAX];
    Reading *reading = state;
    ssize_t size = 1;
    while (size > 0 && (reading->size == 0 || reading->sent < reading->size)) {
        size_t limit = MIN(call_credit(call), sizeof(bytes));
        if (limit == 0)
            return;
        size = read(reading->fd, bytes, reading->size ? MIN(limit, (size_t)(reading->size - reading->sent)) : limit);
        if (size > 0)
            call_send(call, 0, bytes, (size_t)size);
        reading->sent += MAX(size, 0);
    }

    Error error = {0};
    if (size < 0)
        error_from_errno(&error, "cannot read the file");
    else if (reading->sent < reading->size)
        error_set(&error, EIO, "the file shrank while it was being read");
    finish(call, reading, error.code ? &error : NULL);
}

static void read_start(Call *call, void *state, json_t *request)
{
    Reading *reading = state;
    *reading = (Reading){.request = request, .fd = -1};
    Error error;
    if (path_use(request, open_source, reading, &error) < 0) {
        finish(call, reading, &error);
        return;
    }
    call_begin(call, json_pack("{sb sI}", "folder", reading->is_folder, "size", (json_int_t)reading->size));
    send_more(call, reading);
}

const Verb read_verb = {
    .name = "read",
    .state_size = sizeof(Reading),
    .start = read_start,
    .credit = send_more,
    .abandon = read_abandon,
};
