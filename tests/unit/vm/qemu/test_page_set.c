#include "vm/qemu/page_set.h"

#include "fixture.h"

enum {
    PAGES = 500
};

static PageSet draw_set(unsigned *seed, bool has[PAGES])
{
    PageSet set = {0};
    bool inside = false;
    for (uint64_t page = 0; page < PAGES; page++) {
        inside ^= rand_r(seed) % 5 == 0;
        has[page] |= inside;
        if (inside)
            page_set_append(&set, (PageRun){page, 1});
    }
    return set;
}

/* Returns how many pages of `has` the set holds, and checks that its runs rise, are apart and add up. */
static uint64_t count_shared(const PageSet *set, const bool has[PAGES])
{
    uint64_t shared = 0;
    uint64_t total = 0;
    for (const PageRun *run = set->runs; total < set->page_count; total += run++->count) {
        cr_assert(run->count > 0 && (run == set->runs || run->first > run[-1].first + run[-1].count));
        for (uint64_t page = run->first; page < run->first + run->count; page++)
            shared += has[page];
    }
    cr_assert_eq(total, set->page_count);
    return shared;
}

Test(page_set, merging_is_exact_coarsening_only_adds_and_trimming_only_takes)
{
    for (unsigned seed = 1, round = 1; round <= 100; round++) {
        bool has[PAGES] = {0};
        AUTO_PAGE_SET PageSet set = draw_set(&seed, has);
        AUTO_PAGE_SET PageSet other = draw_set(&seed, has);
        uint64_t count = 0;
        for (size_t page = 0; page < PAGES; page++)
            count += has[page];
        page_set_merge(&set, &other);
        cr_assert(set.page_count == count && count_shared(&set, has) == count);

        uint64_t runs = set.count;
        page_set_coarsen(&set, round);
        cr_assert(set.count == (runs < round ? runs : round) && count_shared(&set, has) == count);
        page_set_trim(&other, (int64_t)round * PAGE_BYTES);
        cr_assert(other.page_count <= round && count_shared(&other, has) == other.page_count);
    }
}
