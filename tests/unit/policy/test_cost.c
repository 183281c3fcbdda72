#include <deskd/cost.h>
#include <deskd/figure.h>

#include "fixture.h"

static const Shape standard = {4, 4096, 0, 0};

Test(cost, first_prices_give_the_documented_amounts)
{
    Prices prices = prices_initial();
    cr_assert_eq(cost_micros(&prices, KIND_DESKTOP, &(Shape){4, 16384, 0, 0}, 300 * SECOND_MS), 31200);
    cr_assert_eq(cost_micros(&prices, KIND_DESKTOP, &standard, SECOND_MS), 80);
    cr_assert_eq(cost_micros(&prices, KIND_STATE, &standard, HOUR_MS), 1200);
}

Test(cost, rounds_half_up)
{
    Prices prices = prices_initial();
    cr_assert_eq(cost_micros(&prices, KIND_STATE, &standard, 1499), 0);
    cr_assert_eq(cost_micros(&prices, KIND_STATE, &standard, 1500), 1);
}

Test(cost, any_hourly_price_can_be_set_exactly)
{
    uint64_t seed = 3;
    for (int round = 0; round < 10000; round++) {
        Prices prices;
        int64_t hour_micros = pick(&seed, 0, round % 2 ? 1000 : PRICE_MICROS_MAX);
        prices_set_standard_hour(&prices, hour_micros);
        cr_assert_eq(prices_standard_hour_micros(&prices), hour_micros);
    }
}

Test(cost, a_version_applies_from_its_first_millisecond)
{
    const Prices versions[] = {{.version = 1, 100}, {.version = 2, 200}, {.version = 3, 200}};
    cr_assert_eq(prices_at(versions, 3, 0)->version, 1);
    cr_assert_eq(prices_at(versions, 3, 199)->version, 1);
    cr_assert_eq(prices_at(versions, 3, 200)->version, 3);
}

Test(cost, periods_turn_at_midnight_utc_in_any_zone_and_any_year)
{
    setenv("TZ", "Asia/Tokyo", 1);
    const char *const turns[][3] = {
        {"2028-02-28T23:59:59.999Z", "2028-02-29", "2028-03-01"},
        {"2028-02-29T00:00:00Z", "2028-03-01", "2028-03-01"},
        {"2100-02-28T15:00:00Z", "2100-03-01", "2100-03-01"},
        {"2027-12-31T23:59:59.999Z", "2028-01-01", "2028-01-01"},
    };
    for (size_t i = 0; i < sizeof(turns) / sizeof(*turns); i++) {
        cr_assert_eq(period_end_ms(PERIOD_DAY, at(turns[i][0])), at(turns[i][1]));
        cr_assert_eq(period_end_ms(PERIOD_MONTH, at(turns[i][0])), at(turns[i][2]));
    }
}

Test(cost, spend_counts_in_the_period_that_it_belongs_to)
{
    Spend spend = {0};
    spend_add(&spend, at("2028-03-02"), 5);
    spend_add(&spend, at("2028-03-01T23:59:59.999Z"), 70);
    spend_add(&spend, at("2028-02-29"), 900);
    cr_assert_eq(spend_micros(&spend, PERIOD_DAY, at("2028-03-02T12:00:00Z")), 5);
    cr_assert_eq(spend_micros(&spend, PERIOD_MONTH, at("2028-03-31T23:59:59.999Z")), 75);
    cr_assert_eq(spend_micros(&spend, PERIOD_MONTH, at("2028-04-01")), 0);
}
