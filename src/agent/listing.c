#include "listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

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

json_t *listing_read(int fd, const char *after, size_t limit)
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
