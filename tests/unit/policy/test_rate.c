#include <deskd/rate.h>

#include "fixture.h"

static int take_all(TokenBucket *bucket, Rate rate, int64_t now_ms)
{
    int taken = 0;
    for (; taken < 1000 && token_bucket_wait_ms(bucket, rate, now_ms) == 0; taken++)
        token_bucket_take(bucket, rate, now_ms);
    return taken;
}

Test(rate, gives_its_burst_then_its_pace_and_says_exactly_how_long_to_wait)
{
    Rate rate = {20, SECOND_MS, 60};
    TokenBucket bucket = {0};
    cr_assert_eq(take_all(&bucket, rate, DAY_MS), 60);
    cr_assert_eq(token_bucket_wait_ms(&bucket, rate, DAY_MS + 1), 49);
    cr_assert_eq(take_all(&bucket, rate, DAY_MS + 49), 0);
    cr_assert_eq(take_all(&bucket, rate, DAY_MS + SECOND_MS), 20);
    cr_assert_eq(take_all(&bucket, rate, 2 * DAY_MS), 60);
}

Test(rate, zero_allows_none_and_the_extremes_allow_all)
{
    cr_assert_eq(take_all(&(TokenBucket){0}, (Rate){0, MINUTE_MS, 0}, DAY_MS), 0);
    cr_assert_eq(take_all(&(TokenBucket){0}, (Rate){LIMIT_VALUE_MAX, MINUTE_MS, LIMIT_VALUE_MAX}, DAY_MS), 1000);
    cr_assert_eq(take_all(&(TokenBucket){0}, (Rate){UNLIMITED, MINUTE_MS, UNLIMITED}, DAY_MS), 1000);
}

Test(rate, a_crowd_of_sources_neither_frees_an_offender_nor_blames_a_stranger)
{
    static OriginBuckets table;
    Rate rate = {1, SECOND_MS, 20};
    Origin offender = {1, 1};
    for (int i = 0; i < 20; i++)
        origin_take(&table, offender, rate, DAY_MS);
    for (uint64_t address = 2; address < UINT64_C(3) * ORIGINS_TRACKED; address++) {
        cr_assert_eq(origin_wait_ms(&table, (Origin){1, address}, rate, DAY_MS), 0);
        origin_take(&table, (Origin){1, address}, rate, DAY_MS);
    }
    cr_assert_eq(origin_wait_ms(&table, offender, rate, DAY_MS), SECOND_MS);
}

Test(rate, refusals_are_counted_by_setting_until_an_hour_goes_by_without_one)
{
    RateRefusals refusals = {0};
    const Refusal key = {.source = {LEVEL_KEY, .setting = "requests_per_minute"}};
    const Refusal workspace = {.source = {LEVEL_WORKSPACE, .setting = "requests_per_minute"}};
    rate_refusals_add(&refusals, &key, 0);
    rate_refusals_add(&refusals, &workspace, 0);
    rate_refusals_add(&refusals, &key, HOUR_MS - 1);
    cr_assert(refusals.items[0].count == 2 && rate_refusal_is_recent(&refusals.items[0], HOUR_MS));
    cr_assert(!rate_refusal_is_recent(&refusals.items[1], HOUR_MS) && !rate_refusal_is_recent(&refusals.items[2], 0));
    rate_refusals_add(&refusals, &workspace, HOUR_MS);
    cr_assert_eq(refusals.items[1].count, 1);
}
