/* The pages in which a guest's RAM differs from its memory file.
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

typedef struct PageSet {
    PageRun *runs;
    uint64_t count;
    uint64_t page_count;
} PageSet;

/* The contents of a set's pages, end to end. */
typedef struct PageBuffer {
    char *bytes;
    size_t size;
} PageBuffer;

/* A process's private mapping of a memory file. */
typedef struct Ram {
    Process process; /* borrowed */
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

int64_t page_set_bytes(const PageSet *set);
void page_set_clear(PageSet *set);

/* Makes room for a set and a few more pages, and touches it, so that filling it later takes no page faults. */
void page_buffer_reserve(PageBuffer *buffer, const PageSet *set);
void page_buffer_clear(PageBuffer *buffer);

/* Adds the pages that differ now to `set`. */
int pages_scan(const Ram *ram, PageSet *set, Error *error);

/* Reads the set's pages, and writes what was read into the empty file `fd` as a pages file. */
int pages_read(const Ram *ram, const PageSet *set, PageBuffer *buffer, Error *error);
int pages_save(const PageSet *set, const PageBuffer *buffer, int fd, Error *error);

/* These two make a whole memory file in `to`, which starts empty: first what is not in the set, from the mapped file
 * `from`, and then the set's pages. With `again`, the file has nearly all of those, so only what differs is written. */
int pages_copy_others(const PageSet *set, int from, int to, Error *error);
int pages_copy(const Ram *ram, const PageSet *set, int to, bool again, Error *error);

/* Writes a pages file into the mapping. Fails with ENOEXEC if it does not fit. */
int pages_load(const Ram *ram, int fd, Error *error);
