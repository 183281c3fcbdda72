/* A machine's memory as layers: a memory file, patches over it, and the pages that differ from those. Everything here
 * blocks. */
#pragma once

#include "pages.h"
#include "qemu.h"
#include "vm/files/room.h"

typedef struct MemorySaving {
    Qemu *qemu;
    const char *folder; /* the snapshot's */
    Ram ram;
    PageSet changed; /* from the layers so far */
    PageBuffer buffer;
    unsigned kept;         /* of the machine's patches */
    int patch_fd;          /* a new one over those, or -1 */
    int64_t changed_bytes; /* from the machine's layers */
    int pages_fd;
    Booking booking;
} MemorySaving;

#define MEMORY_SAVING_NONE ((MemorySaving){.ram = RAM_NONE, .patch_fd = -1, .pages_fd = -1})

int memory_open(const Qemu *qemu, const Manifest *image, Ram *ram, Error *error);

/* The three steps of a capture into `folder`: before the pause, in it, and after it. The first writes a patch if much
 * has changed, or with `always_patch`. */
int memory_prepare(MemorySaving *saving, Qemu *qemu, const Manifest *image, const char *folder, bool always_patch,
                   Error *error);
int memory_read_paused(MemorySaving *saving, Error *error);
int memory_finish(const MemorySaving *saving, Error *error);
/* After those: makes the new patch, if it can, one of the machine's own layers, so that its next capture writes only
 * what changes from now on. */
void memory_keep_patch(const MemorySaving *saving);
void memory_saving_release(MemorySaving *saving);

/* Into a QEMU that waits for its state. */
int memory_load(Qemu *qemu, const Manifest *image, const Contents *source, Error *error);
