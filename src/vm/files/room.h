/* Room on the disk for files that are about to be written. What one thread has booked and not yet written counts as
 * used for all the others, so writes that were each allowed cannot fill the disk together. Everything here blocks. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include <deskd/error.h>

typedef struct Booking {
    LIST_ENTRY(Booking) link;
    int fd;
    int64_t final_bytes; /* what the file will occupy; 0 while nothing is booked */
} Booking;

/* A booking starts as zeros, and must be released before its file is closed. */
#define AUTO_BOOKING __attribute__((cleanup(room_release)))

/* Books `bytes` more for the file `fd`, in place of what `booking` held. Fails with ENOSPC if that would leave less
 * than `reserve_mib` free. */
int room_book(Booking *booking, int fd, int64_t bytes, int64_t reserve_mib, Error *error);
void room_release(Booking *booking);

/* What is free and not booked on the disk under `path`, or 0 if that cannot be told. */
int64_t room_free_bytes(const char *path);

/* file_copy, if there is room for it or the filesystem can share the blocks. */
int room_copy(int from, int to, int64_t reserve_mib, Error *error);
