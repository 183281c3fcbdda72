#include <deskd/limits.h>

#include <deskd/memory.h>

static const LimitId columns[] = {
    LIMIT_VCPU_SECONDS_PER_DAY, LIMIT_VCPU_SECONDS_PER_MONTH,
    LIMIT_MAX_LIVE_COMPUTERS,   LIMIT_MAX_TTL,
    LIMIT_MAX_RUN_EPISODES,     LIMIT_MAX_VCPUS,
    LIMIT_REQUESTS_PER_MINUTE,
};

/* The lowest comes first. */
static const struct {
    const char *name;
    int64_t values[ARRAY_LENGTH(columns)];
} built_in[] = {
    {"public", {3600, 36000, 2, 600, 16, 4, 60}},
    {"verified", {86400, 1000000, 20, 14400, 256, 8, 600}},
    {INTERNAL_TIER, {UNLIMITED, UNLIMITED, 100, UNLIMITED, 1000, UNLIMITED, 6000}},
    {DEFAULT_TIER, {UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED}},
};

Tiers tiers_initial(void)
{
    Tiers tiers = {.count = ARRAY_LENGTH(built_in)};
    for (size_t i = 0; i < tiers.count; i++) {
        Tier *tier = &tiers.items[i];
        TEXT_COPY(tier->name, built_in[i].name);
        tier->ceilings = limits_all(UNLIMITED);
        for (size_t column = 0; column < ARRAY_LENGTH(columns); column++)
            tier->ceilings.value[columns[column]] = built_in[i].values[column];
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

Limits tier_ceilings(const Tiers *tiers, const char *name, const Limits *overrides)
{
    const Tier *tier = tier_find(tiers, name);
    Limits ceilings = (tier ? tier : &tiers->items[0])->ceilings;
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (overrides->value[id] != FROM_TIER)
            ceilings.value[id] = overrides->value[id];
    return ceilings;
}
