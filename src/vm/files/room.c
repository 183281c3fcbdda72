#include "room.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "files.h"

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

int room_copy(int from, int to, int64_t reserve_mib, Error *error)
{
    AUTO_BOOKING Booking booking = {0};
    if (room_book(&booking, to, file_stored_bytes(from), reserve_mib, error) < 0)
        return ioctl(to, FICLONE, from) == 0 ? 0 : -ENOSPC;
    return file_copy(from, to, error);
}
