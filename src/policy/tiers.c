#include <deskd/limits.h>

#include <deskd/memory.h>
#include <deskd/network.h>

#define GIB (INT64_C(1) << 30)

/* The lowest comes first. A limit that is left out has no ceiling, so max_network, whose "none" is 0, stands apart. */
static const struct {
    const char *name;
    int64_t max_network;
    int64_t ceilings[LIMIT_COUNT];
} built_in[] = {
    {"public",
     REACH_NONE,
     {
         [LIMIT_VCPU_SECONDS_PER_DAY] = 3600,
         [LIMIT_VCPU_SECONDS_PER_MONTH] = 36000,
         [LIMIT_MAX_LIVE_COMPUTERS] = 2,
         [LIMIT_MAX_TTL] = 600,
         [LIMIT_MAX_PARALLEL_RUNS] = 2,
         [LIMIT_MAX_RUN_EPISODES] = 16,
         [LIMIT_MAX_VCPUS] = 4,
         [LIMIT_REQUESTS_PER_MINUTE] = 60,
         [LIMIT_MAX_STATES] = 1,
         [LIMIT_MAX_STATE_TTL] = 86400,
         [LIMIT_MAX_PAUSED] = 2,
         [LIMIT_PAUSE_TTL] = 86400,
         [LIMIT_MAX_READY] = 1,
         [LIMIT_STORAGE_BYTES] = 8 * GIB,
         [LIMIT_DESKTOP_DISK_BYTES] = 8 * GIB,
         [LIMIT_NETWORK_BYTES_PER_MONTH] = 4 * GIB,
     }},
    {"verified",
     REACH_LISTED,
     {
         [LIMIT_VCPU_SECONDS_PER_DAY] = 86400,
         [LIMIT_VCPU_SECONDS_PER_MONTH] = 1000000,
         [LIMIT_MAX_LIVE_COMPUTERS] = 20,
         [LIMIT_MAX_TTL] = 14400,
         [LIMIT_MAX_PARALLEL_RUNS] = 20,
         [LIMIT_MAX_RUN_EPISODES] = 256,
         [LIMIT_MAX_VCPUS] = 8,
         [LIMIT_REQUESTS_PER_MINUTE] = 600,
         [LIMIT_MAX_STATES] = 3,
         [LIMIT_MAX_STATE_TTL] = 2592000,
         [LIMIT_MAX_PAUSED] = 10,
         [LIMIT_PAUSE_TTL] = 2592000,
         [LIMIT_MAX_READY] = 4,
         [LIMIT_STORAGE_BYTES] = 64 * GIB,
         [LIMIT_DESKTOP_DISK_BYTES] = 64 * GIB,
         [LIMIT_NETWORK_BYTES_PER_MONTH] = 128 * GIB,
     }},
    {INTERNAL_TIER,
     UNLIMITED,
     {[LIMIT_MAX_LIVE_COMPUTERS] = 100, [LIMIT_MAX_RUN_EPISODES] = 1000, [LIMIT_REQUESTS_PER_MINUTE] = 6000}},
    {DEFAULT_TIER, UNLIMITED, {0}},
};

Tiers tiers_initial(void)
{
    Tiers tiers = {.count = ARRAY_LENGTH(built_in)};
    for (size_t i = 0; i < tiers.count; i++) {
        Tier *tier = &tiers.items[i];
        TEXT_COPY(tier->name, built_in[i].name);
        for (LimitId id = 0; id < LIMIT_COUNT; id++)
            tier->ceilings.value[id] = built_in[i].ceilings[id] ? built_in[i].ceilings[id] : UNLIMITED;
        tier->ceilings.value[LIMIT_MAX_NETWORK] = built_in[i].max_network;
    }
    return tiers;
}

const Tier *tier_find(const Tiers *tiers, const char *name)
{
    for (size_t i = 0; i < tiers->count; i++)
        if (text_equal(tiers->items[i].name, name))
            return &tiers->items[i];
    return NULL;
}

bool tier_is_trusted(const char *name)
{
    return text_equal(name, DEFAULT_TIER) || text_equal(name, INTERNAL_TIER);
}

Limits tier_ceilings(const Tiers *tiers, const char *name, const Limits *overrides)
{
    const Tier *tier = tier_find(tiers, name);
    Limits ceilings = (tier ? tier : &tiers->items[0])->ceilings;
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (overrides->value[id] != FROM_TIER)
            ceilings.value[id] = overrides->value[id];
    return ceilings;
}
