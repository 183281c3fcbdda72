#include "room.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "files.h"
#include "layer.h"

enum {
    MIB = 1 << 20,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Booking) bookings;

/* Call this before asking what is free: a write in between then counts twice, instead of not at all. */
static int64_t unwritten_bytes(void)
{
    int64_t total = 0;
    const Booking *booking;
    LIST_FOREACH (booking, &bookings, link)
        total += MAX(0, booking->final_bytes - file_stored_bytes(booking->fd));
    return total;
}

static int64_t free_bytes(const struct statvfs *disk, int64_t unwritten)
{
    return MAX(0, (int64_t)(disk->f_bavail * disk->f_frsize) - unwritten);
}

static void forget(Booking *booking)
{
    if (booking->final_bytes > 0)
        LIST_REMOVE(booking, link);
    booking->final_bytes = 0;
}

int room_book(Booking *booking, int fd, int64_t bytes, int64_t reserve_mib, Error *error)
{
    /* Never nothing, so that a full disk always fails. */
    int64_t needed_mib = bytes / MIB + 1;
    struct statvfs disk = {0};
    pthread_mutex_lock(&lock);
    forget(booking);
    int64_t unwritten = unwritten_bytes();
    fstatvfs(fd, &disk);
    int64_t free_mib = free_bytes(&disk, unwritten) / MIB;
    bool fits = needed_mib + reserve_mib <= free_mib;
    if (fits) {
        *booking = (Booking){.fd = fd, .final_bytes = file_stored_bytes(fd) + needed_mib * MIB};
        LIST_INSERT_HEAD(&bookings, booking, link);
    }
    pthread_mutex_unlock(&lock);
    if (fits)
        return 0;
    return error_set(error, ENOSPC,
                     "the host's disk has %" PRId64 " MiB free, too little to write %" PRId64 " MiB and leave %" PRId64,
                     free_mib, needed_mib, reserve_mib);
}

void room_release(Booking *booking)
{
    pthread_mutex_lock(&lock);
    forget(booking);
    pthread_mutex_unlock(&lock);
}

int64_t room_free_bytes(const char *path)
{
    pthread_mutex_lock(&lock);
    int64_t unwritten = unwritten_bytes();
    pthread_mutex_unlock(&lock);
    struct statvfs disk = {0};
    statvfs(path, &disk);
    return free_bytes(&disk, unwritten);
}

typedef struct Link {
    FolderUse *use;
    ino_t inode;
    nlink_t link_count;
    int64_t bytes;
} Link;

static void list_links(const char *parent, FolderUse *use, Link **links, size_t *count)
{
    AUTO_FREE char *path = text_new("%s/%s", parent, use->name);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat file;
        if (fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(file.st_mode))
            continue;
        /* XFS allocates ahead of a growing file, and takes that back. */
        int64_t bytes = MIN(file.st_blocks * S_BLKSIZE, file.st_size);
        use->whole_bytes += strstr(entry->d_name, layer_role_name(LAYER_PATCH)) ? 0 : bytes;
        *links = memory_grow(*links, *count, sizeof(Link));
        (*links)[(*count)++] = (Link){use, file.st_ino, file.st_nlink, bytes};
    }
    closedir(folder);
}

static int compare_inodes(const void *a, const void *b)
{
    ino_t first = ((const Link *)a)->inode;
    ino_t second = ((const Link *)b)->inode;
    return (first > second) - (first < second);
}

void room_measure_folders(const char *parent, FolderUse *uses, size_t count)
{
    AUTO_FREE Link *links = NULL;
    size_t link_count = 0;
    for (size_t i = 0; i < count; i++) {
        uses[i].bytes = uses[i].whole_bytes = 0;
        list_links(parent, &uses[i], &links, &link_count);
    }
    if (!links)
        return;
    qsort(links, link_count, sizeof(Link), compare_inodes);
    for (size_t first = 0, end = 0; first < link_count; first = end) {
        while (end < link_count && links[end].inode == links[first].inode)
            end++;
        for (size_t i = first; i < end && end - first >= links[first].link_count; i++)
            links[i].use->bytes += links[i].bytes / (int64_t)(end - first);
    }
}

FolderUse room_measure_folder(const char *parent, const char *name)
{
    FolderUse use = {0};
    TEXT_COPY(use.name, name);
    room_measure_folders(parent, &use, 1);
    return use;
}

int room_copy(int from, int to, int64_t reserve_mib, Error *error)
{
    AUTO_BOOKING Booking booking = {0};
    if (room_book(&booking, to, file_stored_bytes(from), reserve_mib, error) < 0)
        return ioctl(to, FICLONE, from) == 0 ? 0 : -ENOSPC;
    return file_copy(from, to, error);
}
