/* The pages in which a guest's RAM differs from its image's memory file.
 *
 * QEMU maps that file privately, so the kernel already tracks them: a page that was written is no longer backed by the
 * file, and /proc/PID/pagemap says so.
 *
 * A pages file is little-endian: a 64-bit count of runs, that many PageRuns in rising order, then the runs' pages. */
#pragma once

#include "process.h"

enum {
    PAGE_BYTES = 4096
};

typedef struct PageRun {
    uint64_t first;
    uint64_t count;
} PageRun;

/* A process's private mapping of a memory file. */
typedef struct Ram {
    int memory_fd;
    int pagemap_fd;
    uint64_t address;
    uint64_t page_count;
} Ram;

#define AUTO_RAM __attribute__((cleanup(ram_close)))
#define RAM_NONE ((Ram){.memory_fd = -1, .pagemap_fd = -1})

/* Finds the mapping of `size` bytes of the file whose path has `path_part` in it. */
int ram_open(const Process *process, const char *path_part, int64_t size, Ram *ram, Error *error);
void ram_close(Ram *ram);

/* Writes the differing pages into the empty file `fd`, and gives their number. The guest must be paused. */
int pages_save(const Ram *ram, int fd, uint64_t *page_count, Error *error);

/* Writes a pages file into the mapping. Fails with ENOEXEC if it does not fit. */
int pages_load(const Ram *ram, int fd, Error *error);
