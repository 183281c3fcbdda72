/* Files that hold some of a guest's pages. Everything here blocks.
 *
 * Both kinds are little-endian: a 64-bit count of runs, that many PageRuns in rising order, then the runs' pages. A
 * *pages file* is copied into the guest's RAM. A *patch* is mapped over it, so machines share it; its pages begin at a
 * multiple of PAGE_BYTES. */
#pragma once

#include "ram.h"
#include "vm/files/layer.h"

enum {
    /* Each takes up to two of the 65,530 mappings that a process may have. */
    PATCH_RUNS_MAX = 1024
};

/* The contents of a set's pages, end to end. */
typedef struct PageBuffer {
    char *bytes;
    size_t size;
} PageBuffer;

/* Makes room for a set and a few more pages, and touches it, so that filling it later takes no page faults. */
void page_buffer_reserve(PageBuffer *buffer, const PageSet *set);
void page_buffer_clear(PageBuffer *buffer);

/* Reads the set's pages, and writes what was read into the empty file `fd` as a pages file. */
int pages_read(const Ram *ram, const PageSet *set, PageBuffer *buffer, Error *error);
int pages_save(const PageSet *set, const PageBuffer *buffer, int fd, Error *error);

/* Does both without a buffer, for either kind of file. */
int pages_write(const Ram *ram, const PageSet *set, LayerRole role, int fd, Error *error);
/* Takes out of `set` each page that the patch has as it is now. */
int patch_subtract(const Ram *ram, int fd, PageSet *set, Error *error);

/* These three fail with ENOEXEC if the file does not fit. */

/* Adds the patch's pages to `set`. */
int patch_list(const Ram *ram, int fd, PageSet *set, Error *error);
int patch_load(const Ram *ram, int fd, Error *error);
int pages_load(const Ram *ram, int fd, Error *error);
