#include "fixture.h"

Test(limits, the_lower_of_a_limit_and_its_ceiling_holds)
{
    Tiers tiers = tiers_initial();
    Limits overrides = limits_all(FROM_TIER);
    overrides.value[LIMIT_MAX_VCPUS] = UNLIMITED;
    overrides.value[LIMIT_TTL_OVER_MAX] = TTL_OVER_MAX_REFUSE;
    Limits own = limits_initial();
    Limits ceilings = tier_ceilings(&tiers, "verified", &overrides);
    Limits limits = limits_in_force(&own, &ceilings, (int64_t[PERIOD_COUNT]){0});
    cr_assert_eq(limits.value[LIMIT_MAX_LIVE_COMPUTERS], 10);
    cr_assert_eq(limits.value[LIMIT_VCPU_SECONDS_PER_DAY], 86400);
    cr_assert_eq(limits.value[LIMIT_MAX_VCPUS], UNLIMITED);
    cr_assert_eq(limits.value[LIMIT_TTL_OVER_MAX], TTL_OVER_MAX_REFUSE);
    cr_assert_eq(limits.value[LIMIT_DAY_WINDOW], DAY_WINDOW_UTC);
}

Test(limits, a_tier_that_is_gone_lifts_nothing)
{
    Tiers tiers = tiers_initial();
    Limits overrides = limits_all(FROM_TIER);
    cr_assert_eq(tier_ceilings(&tiers, "removed", &overrides).value[LIMIT_MAX_LIVE_COMPUTERS], 2);
}

Test(limits, an_owners_daily_cap_does_not_renew_the_operators_monthly_one)
{
    Limits own = limits_initial();
    Limits ceilings = limits_all(UNLIMITED);
    own.value[LIMIT_SPEND_CAP_MICROS] = 50;
    own.value[LIMIT_SPEND_PERIOD] = PERIOD_DAY;
    ceilings.value[LIMIT_SPEND_CAP_MICROS] = 100;

    Limits early = limits_in_force(&own, &ceilings, (int64_t[]){[PERIOD_MONTH] = 40, [PERIOD_DAY] = 0});
    cr_assert(early.value[LIMIT_SPEND_CAP_MICROS] == 50 && early.value[LIMIT_SPEND_PERIOD] == PERIOD_DAY);
    Limits late = limits_in_force(&own, &ceilings, (int64_t[]){[PERIOD_MONTH] = 60, [PERIOD_DAY] = 0});
    cr_assert(late.value[LIMIT_SPEND_CAP_MICROS] == 100 && late.value[LIMIT_SPEND_PERIOD] == PERIOD_MONTH);
}
