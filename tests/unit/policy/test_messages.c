/* What people are told has their words and units. What programs are told has the API's. */
#include <string.h>

#include <deskd/fields.h>
#include <deskd/lease.h>

#include "fixture.h"

#define DOLLARS(amount) (INT64_C(1000000) * (amount))
#define GIB (INT64_C(1) << 30)

Test(messages, figures_read_as_people_write_them)
{
    cr_assert_str_eq(figure_count(-1234567).text, "-1,234,567");
    cr_assert_str_eq(figure_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
    cr_assert_str_eq(figure_money(DOLLARS(1500)).text, "$1,500.00");
    cr_assert_str_eq(figure_money(-480).text, "-$0.00048");
    cr_assert_str_eq(figure_of(MEASURE_NANOS, 18001).text, "$0.000018001");
    cr_assert_str_eq(figure_duration(0).text, "0 s");
    cr_assert_str_eq(figure_duration(86400 + 90).text, "1 day 1 min 30 s");
    cr_assert_str_eq(figure_bytes(1023).text, "1023 B");
    cr_assert_str_eq(figure_bytes(GIB * 3 / 2).text, "1.5 GiB");
    cr_assert_str_eq(figure_wait(999).text, "999 ms");
    cr_assert_str_eq(figure_wait(2 * HOUR_MS - 59999).text, "2 h");
    cr_assert_str_eq(figure_wait(2 * DAY_MS + 1).text, "2 days 1 h");
}

static Refusal set_over_ceiling(LimitId id, int64_t value, int64_t ceiling)
{
    Limits ceilings = limits_all(UNLIMITED);
    Limits before = limits_all(0);
    Limits after = before;
    ceilings.value[id] = ceiling;
    after.value[id] = value;
    Refusal refusal = {0};
    cr_assert(!limits_stay_under(&ceilings, &before, &after, &refusal));
    cr_assert_str_eq(refusal.excess.limit, limit_rows[id].name);
    cr_assert(refusal.excess.max == ceiling && refusal.excess.requested == value);
    return refusal;
}

static void expect_start(Refusal refusal, const char *start)
{
    cr_assert(strstr(refusal.message, start) == refusal.message, "%s", refusal.message);
}

Test(messages, a_ceiling_is_named_in_the_unit_of_its_limit)
{
    expect_start(set_over_ceiling(LIMIT_SPEND_CAP_MICROS, DOLLARS(60), DOLLARS(50)),
                 "the spend cap cannot be $60.00: its ceiling is $50.00.");
    expect_start(set_over_ceiling(LIMIT_MAX_TTL, 28800, 600),
                 "the longest lifetime cannot be 8 h: its ceiling is 10 min.");
    expect_start(set_over_ceiling(LIMIT_STORAGE_BYTES, 8 * GIB + 1, 8 * GIB),
                 "the limit on storage cannot be 8,589,934,593 B: its ceiling is 8 GiB.");
}

Test(messages, no_refusal_by_a_limit_has_its_api_name)
{
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        cr_assert(limit_rows[id].title || limit_rows[id].noun, "%s has no words", limit_rows[id].name);
        if (limit_is_ordered(id))
            cr_assert_null(strchr(set_over_ceiling(id, 2, 1).message, '_'), "%s", limit_rows[id].name);
        for (int is_ceiling = 0; is_ceiling < 2 && limit_rows[id].rule != RULE_SETTING; is_ceiling++) {
            AdmissionFacts facts = fresh_standing();
            facts.workspace.limits.value[id] = 0;
            standing_terms()->overrides.value[id] = is_ceiling ? 0 : UNLIMITED;
            Demand demand = {0};
            demand.asks[id] = 1;
            Refusal refusal;
            cr_assert(!admission_allows(&facts, &demand, CHECK_ALL, &refusal));
            cr_assert_null(strchr(refusal.message, '_'), "%s", refusal.message);
            cr_assert_eq(strstr(refusal.message, "have the operator") != NULL, is_ceiling, "%s", refusal.message);
        }
    }
}

Test(messages, a_lifetime_that_is_too_long_is_in_hours)
{
    Limits limits = limits_initial();
    limits.value[LIMIT_TTL_OVER_MAX] = TTL_OVER_MAX_REFUSE;
    Refusal refusal;
    int64_t ttl;
    cr_assert(!lease_grant_ttl(&limits, 28800, 4, &ttl, &refusal));
    expect_start(refusal, "a lifetime of 8 h is too long: the longest lifetime is 4 h.");
}

Test(messages, what_is_gone_says_why_in_words)
{
    LeaseRecord record = {.id = "d-1", .kind = KIND_DESKTOP, .status = STATUS_CLOSED, .close_cause = CLOSE_PAUSE_TTL};
    Refusal refusal;
    cr_assert(!lease_is_ready(&record, &refusal));
    expect_start(refusal, "desktop d-1 is gone (it was paused for too long).");
}

static Refusal read_out_of_range(const char *name, int64_t value, int64_t min, int64_t max)
{
    Refusal refusal = {0};
    json_auto_t *body = json_pack("{sI}", name, (json_int_t)value);
    Fields fields = fields_open(body, &refusal);
    field_integer(&fields, name, min, max, 0);
    fields_clear(&fields);
    cr_assert_str_eq(refusal.field, name);
    return refusal;
}

Test(messages, the_bound_of_a_field_is_in_its_unit)
{
    expect_start(read_out_of_range("credit_micros", DOLLARS(3), 0, DOLLARS(2)),
                 "\"credit_micros\" must be at most $2.00.");
    expect_start(read_out_of_range("gib_second_nanos", 6, 0, 5), "\"gib_second_nanos\" must be at most $0.000000005.");
    expect_start(read_out_of_range("pause_ttl", 0, 1, LIMIT_VALUE_MAX), "\"pause_ttl\" must be at least 1 s.");
    expect_start(read_out_of_range("count", 0, 1, LIMIT_VALUE_MAX), "\"count\" must be at least 1.");
    expect_start(read_out_of_range("weight", 0, 1, 1000), "\"weight\" must be a whole number from 1 to 1,000.");
}
