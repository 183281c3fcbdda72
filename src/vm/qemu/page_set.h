/* Sets of a guest's pages, as runs in rising order. An empty one is all zeros. */
#pragma once

#include <stdint.h>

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

#define AUTO_PAGE_SET __attribute__((cleanup(page_set_clear)))

int64_t page_set_bytes(const PageSet *set);
void page_set_clear(PageSet *set);
/* Clears `set`, and gives it what `from` had. */
void page_set_move(PageSet *set, PageSet *from);

/* `run` must not begin before the set's last one does. */
void page_set_append(PageSet *set, PageRun run);
void page_set_merge(PageSet *set, const PageSet *other);
/* Fills the narrowest gaps, until at most `runs_max` runs are left. That must be at least 1. */
void page_set_coarsen(PageSet *set, uint64_t runs_max);
/* Drops the longest runs, until at most `bytes_max` are left. */
void page_set_trim(PageSet *set, int64_t bytes_max);
