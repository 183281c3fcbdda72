/* A guest's RAM inside its QEMU. Everything here blocks.
 *
 * QEMU maps its memory files privately, so the kernel already knows what differs from them: a page that was written is
 * no longer backed by a file. What only QEMU can do to its own mappings, the preloaded library does on request. */
#pragma once

#include "page_set.h"
#include "process.h"

typedef struct Ram {
    Process process;    /* borrowed */
    const char *folder; /* the machine's; borrowed */
    int memory_fd;
    int pagemap_fd;
    uint64_t address;
    uint64_t page_count;
} Ram;

#define AUTO_RAM __attribute__((cleanup(ram_close)))
#define RAM_NONE ((Ram){.memory_fd = -1, .pagemap_fd = -1})

/* Finds the `size` bytes that are mapped from the memory files in `folder` and in the build `image_id`. */
int ram_open(const Process *process, const char *folder, const char *image_id, int64_t size, Ram *ram, Error *error);
void ram_close(Ram *ram);

typedef enum Scan {
    SCAN_MAPPED,  /* at hand, whether read or written */
    SCAN_CHANGED, /* from the memory files */
    /* These two need ram_track. */
    SCAN_WRITTEN,          /* since the last SCAN_WRITTEN_AND_MARK, or with none, ever */
    SCAN_WRITTEN_AND_MARK, /* after a failure, only SCAN_CHANGED finds every change */
} Scan;

/* Adds pages to `set`. */
int ram_scan(const Ram *ram, Scan scan, PageSet *set, Error *error);
/* The same without the call that Linux 6.7 added, and so for the first two kinds only. */
int ram_scan_slowly(const Ram *ram, Scan scan, PageSet *set, Error *error);

/* Has the kernel note writes from now on. Fails before Linux 6.7, and in a QEMU that an older deskd launched. */
int ram_track(const Ram *ram, Error *error);

/* Before the guest runs: maps the set's pages privately from `fd`, where they lie end to end from `offset`. */
int ram_map(const Ram *ram, const PageSet *set, int fd, int64_t offset, Error *error);

/* Takes the page faults that reading or writing these pages would take. Their contents stay as they are. */
int ram_touch(const Ram *ram, const PageSet *set, bool for_writing, Error *error);
