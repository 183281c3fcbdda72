#include <deskd/choices.h>

#include "fixture.h"

typedef struct Bounds {
    int64_t count;
    int64_t ttl;
    int64_t product;
} Bounds;

static bool within(void *context, int64_t count, int64_t ttl, int64_t *estimate_micros)
{
    const Bounds *bounds = context;
    *estimate_micros = count * ttl;
    return count <= bounds->count && ttl <= bounds->ttl && count * ttl <= bounds->product;
}

Test(choices, each_passes_is_as_large_as_it_can_be_and_there_is_one_whenever_anything_passes)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        Bounds bounds = {pick(&seed, 0, 9), pick(&seed, 0, 60), pick(&seed, 0, 300)};
        int64_t count = pick(&seed, 1, 9);
        int64_t ttl = pick(&seed, 1, 60);
        int64_t estimate;
        Choices choices = {0};
        choices_search(&choices, &(Choice){0}, count, ttl, within, &bounds);
        cr_assert_eq(choices.count > 0, within(&bounds, 1, 1, &estimate), "round %d", round);

        for (const Choice *choice = choices.items; choice < choices.items + choices.count; choice++) {
            int64_t its_count = choice->count ? choice->count : count;
            int64_t its_ttl = choice->ttl ? choice->ttl : ttl;
            cr_assert(within(&bounds, its_count, its_ttl, &estimate) && estimate == choice->estimate_micros);
            cr_assert(its_ttl == ttl || !within(&bounds, its_count, its_ttl + 1, &estimate));
            for (const Choice *earlier = choices.items; earlier < choice; earlier++)
                cr_assert(earlier->count != choice->count || earlier->ttl != choice->ttl, "round %d", round);
        }
    }
}

Test(choices, doubtful_ones_come_last_and_are_the_first_to_be_left_out)
{
    Bounds bounds = {9, 99, 100};
    Choices choices = {0};
    choices_search(&choices, &(Choice){.image = "failed", .is_doubtful = true}, 4, 50, within, &bounds);
    choices_search(&choices, &(Choice){.image = "small"}, 4, 50, within, &bounds);
    cr_assert_eq(choices.count, 4);
    cr_assert_str_eq(choices.items[1].image, "small");
    cr_assert_str_eq(choices.items[2].image, "failed");
    choices_search(&choices, &(Choice){.image = "tiny"}, 4, 50, within, &bounds);
    cr_assert_str_eq(choices.items[3].image, "tiny");
}
