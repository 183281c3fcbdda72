#include "world.h"

#include <sodium.h>

/* SplitMix64. */
static uint64_t next(void)
{
    uint64_t bits = world.random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static void fill(void *const bytes, const size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)next();
}

void chance_seed(uint64_t seed)
{
    static randombytes_implementation seeded = {.buf = fill};
    randombytes_set_implementation(&seeded);
    world.seed = world.random = seed;
}

int64_t between(int64_t min, int64_t max)
{
    return min + (int64_t)(next() % (uint64_t)(max - min + 1));
}

bool chance(int percent)
{
    return between(0, 99) < percent;
}
