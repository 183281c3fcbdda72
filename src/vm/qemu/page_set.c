#include "page_set.h"

#include <stdbool.h>
#include <sys/param.h>

#include <deskd/memory.h>

int64_t page_set_bytes(const PageSet *set)
{
    return (int64_t)set->page_count * PAGE_BYTES;
}

void page_set_clear(PageSet *set)
{
    free(set->runs);
    *set = (PageSet){0};
}

void page_set_move(PageSet *set, PageSet *from)
{
    free(set->runs);
    *set = *from;
    *from = (PageSet){0};
}

/* Joins `run` to the last one if at most `gap` pages lie between them. */
static void append_across(PageSet *set, PageRun run, uint64_t gap)
{
    PageRun *last = set->count > 0 ? &set->runs[set->count - 1] : NULL;
    if (last && run.first <= last->first + last->count + gap) {
        uint64_t count = MAX(last->count, run.first + run.count - last->first);
        set->page_count += count - last->count;
        last->count = count;
        return;
    }
    set->runs = memory_grow(set->runs, set->count, sizeof(PageRun));
    set->runs[set->count++] = run;
    set->page_count += run.count;
}

void page_set_append(PageSet *set, PageRun run)
{
    append_across(set, run, 0);
}

void page_set_merge(PageSet *set, const PageSet *other)
{
    PageSet both = {0};
    for (uint64_t i = 0, j = 0; i < set->count || j < other->count;) {
        bool is_own = j == other->count || (i < set->count && set->runs[i].first <= other->runs[j].first);
        page_set_append(&both, is_own ? set->runs[i++] : other->runs[j++]);
    }
    page_set_move(set, &both);
}

void page_set_coarsen(PageSet *set, uint64_t runs_max)
{
    for (uint64_t gap = 1; set->count > runs_max; gap += howmany(gap, 2)) {
        PageSet coarser = {0};
        for (uint64_t i = 0; i < set->count; i++)
            append_across(&coarser, set->runs[i], coarser.count + set->count - i > runs_max ? gap : 0);
        page_set_move(set, &coarser);
    }
}

void page_set_trim(PageSet *set, int64_t bytes_max)
{
    for (uint64_t longest = set->page_count / 2; page_set_bytes(set) > bytes_max; longest /= 2) {
        PageSet shorter = {0};
        for (uint64_t i = 0; i < set->count; i++)
            if (set->runs[i].count <= longest)
                page_set_append(&shorter, set->runs[i]);
        page_set_move(set, &shorter);
    }
}
