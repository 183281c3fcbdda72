/* What deskd and its library in each QEMU (src/preload) agree on. A running QEMU keeps the library that it began with,
 * so none of this may change.
 *
 * The deadline is a file in the machine's folder that only deskd can write. It holds one int64_t: the time of
 * CLOCK_BOOTTIME, in ms, from which QEMU is to be stopped. The library answers with read locks on its bytes. */
#pragma once

#include <stdint.h>

/* In QEMU's environment: the machine's folder, and the memory file as QEMU's options name it. */
#define PRELOAD_FOLDER_VARIABLE "DESKD_FOLDER"
#define PRELOAD_MEMORY_VARIABLE "DESKD_MEMORY"

/* In the machine's folder, until its guest first runs: the one place where QEMU may make a socket. */
#define SOCKET_FOLDER "new"

#define DEADLINE_FILE "deadline"
#define DEADLINE_NONE INT64_MAX

typedef enum DeadlineLock {
    DEADLINE_LOCK_WATCHING, /* held for as long as QEMU lives */
    DEADLINE_LOCK_STOPPING, /* held from before the reading that stops QEMU until QEMU runs again */
} DeadlineLock;

/* The library listens in SOCKET_FOLDER, and deskd moves the socket into the machine's folder. Each message is a whole
 * MemoryRequest, and its answer an int: 0, or the errno of the first range that failed. */
#define MEMORY_SOCKET "ram"

typedef enum MemoryVerb {
    MEMORY_MAP,   /* privately, from the descriptor that comes with the request */
    MEMORY_TRACK, /* have the kernel note writes, in the one range, for good */
    MEMORY_TOUCH_TO_READ,
    MEMORY_TOUCH_TO_WRITE,
} MemoryVerb;

enum {
    MEMORY_RANGES_MAX = 512
};

typedef struct MemoryRange {
    uint64_t address;
    uint64_t size;
    int64_t offset; /* in the file */
} MemoryRange;

typedef struct MemoryRequest {
    uint32_t verb;
    uint32_t count;
    MemoryRange ranges[MEMORY_RANGES_MAX];
} MemoryRequest;
