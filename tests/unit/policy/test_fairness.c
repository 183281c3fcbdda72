#include <deskd/fairness.h>

#include "fixture.h"

Test(fairness, order_is_share_then_ttl_then_age_with_the_starved_ahead)
{
    const QueueRank order[] = {
        {.live = 9, .count = 8, .weight = 1, PRIORITY_BATCH, .ttl = 99, .arrival = 7, .passes = PASSES_MAX},
        {.live = 0, .count = 1, .weight = 9, PRIORITY_INTERACTIVE, .ttl = 1, .arrival = 8, .passes = PASSES_MAX},
        {.live = 0, .count = 1, .weight = 2, PRIORITY_INTERACTIVE, .ttl = 99, .arrival = 6},
        {.live = 2, .count = 1, .weight = 1, PRIORITY_INTERACTIVE, .ttl = 99, .arrival = 5},
        {.live = 3, .count = 1, .weight = 1, PRIORITY_INTERACTIVE, .ttl = 10, .arrival = 4},
        {.live = 0, .count = 1, .weight = 1, PRIORITY_BATCH, .ttl = 11, .arrival = 2},
        {.live = 0, .count = 4, .weight = 4, PRIORITY_BATCH, .ttl = 11, .arrival = 3},
        {.live = 1, .count = 1, .weight = 1, PRIORITY_BATCH, .ttl = 1, .arrival = 1, .passes = PASSES_MAX - 1},
    };
    size_t count = sizeof(order) / sizeof(*order);
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; b < count; b++)
            cr_assert_eq(rank_is_ahead(&order[a], &order[b]), a < b, "%zu and %zu", a, b);
}

Test(fairness, only_one_who_wants_the_same_room_overtakes)
{
    const char ours[2] = "";
    QueueRank waiting = {.workspace = ours, .key = "k-1", .arrival = 1, .short_at = LEVEL_KEY};
    QueueRank colleague = {.workspace = ours, .key = "k-2", .arrival = 2};
    QueueRank neighbour = {.workspace = ours + 1, .arrival = 2};
    cr_assert(!rank_is_overtaken_by(&waiting, &colleague));
    waiting.short_at = LEVEL_WORKSPACE;
    cr_assert(rank_is_overtaken_by(&waiting, &colleague) && !rank_is_overtaken_by(&waiting, &neighbour));
    waiting.short_at = LEVEL_HOST;
    cr_assert(rank_is_overtaken_by(&waiting, &neighbour));
    waiting.arrival = 3;
    cr_assert(!rank_is_overtaken_by(&waiting, &neighbour));
}
