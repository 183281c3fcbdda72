#include <criterion/criterion.h>

#include <deskd/limits.h>
#include <deskd/memory.h>

#include "values/cell.h"
#include "values/quantity.h"
#include "values/value.h"

Test(limit_value, every_row_is_read_back_as_it_is_shown)
{
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++) {
        json_auto_t *set =
            json_pack("{s{so}}", "limits", row->name, row->words ? json_string(row->words[1]) : json_integer(5 << 20));
        AUTO_FREE char *shown = cell_limits(set, "limits");
        json_auto_t *read = json_object();
        Error error;
        cr_assert_eq(limit_store(read, OF_WORKSPACE, shown, &error), 0, "%s", error.message);
        cr_assert(json_equal(read, json_object_get(set, "limits")), "%s", shown);
        cr_assert_eq(limit_store(read, OF_KEY, shown, &error) == 0, row->on_keys, "%s", shown);
    }
}

Test(limit_value, each_is_typed_and_shown_in_the_measure_of_its_row)
{
    static const struct {
        const char *typed, *name;
        int64_t value;
    } CASES[] = {
        {"default_ttl=1m30s", "default_ttl", 90},
        {"max_ttl=2h", "max_ttl", 7200},
        {"spend_cap=$5.00", "spend_cap_micros", 5000000},
        {"storage_bytes=2K", "storage_bytes", 2048},
        {"egress_bytes_per_month=1M", "egress_bytes_per_month", 1 << 20},
        {"network_bytes_per_month=10G", "network_bytes_per_month", INT64_C(10) << 30},
        {"vcpu_seconds_per_day=7200", "vcpu_seconds_per_day", 7200},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        json_auto_t *record = json_pack("{s{}}", "limits");
        json_t *limits = json_object_get(record, "limits");
        Error error;
        cr_assert_eq(limit_store(limits, OF_WORKSPACE, CASES[i].typed, &error), 0, "%s", error.message);
        cr_expect_eq(field_integer(limits, CASES[i].name), CASES[i].value, "%s", CASES[i].typed);
        AUTO_FREE char *shown = cell_limits(record, "limits");
        cr_expect_str_eq(shown, CASES[i].typed);
    }
}

Test(limit_value, only_a_ceiling_can_be_left_to_the_tier)
{
    json_auto_t *limits = json_object();
    Error error;
    cr_assert_lt(limit_store(limits, OF_WORKSPACE, "max_ttl=tier", &error), 0);
    cr_assert_eq(limit_store(limits, OF_CEILINGS, "Max-TTL=Tier", &error), 0);
    cr_assert_str_eq(field_text(limits, "max_ttl"), "tier");
}

Test(limit_value, a_network_of_none_is_not_a_lifted_limit)
{
    json_auto_t *limits = json_object();
    Error error;
    AUTO_FREE char *unset = cell_limit_or_none(limits, "max_network");
    cr_expect_str_eq(unset, "unset");
    cr_assert_eq(limit_store(limits, OF_CEILINGS, "max_network=None", &error), 0, "%s", error.message);
    cr_expect_str_eq(field_text(limits, "max_network"), "none");
}

Test(limit_value, meter_is_full_only_when_nothing_is_left)
{
    static const struct {
        int64_t used, max;
        const char *meter;
    } CASES[] = {
        {0, 10, "[----------]   0%"},
        {-5, 10, "[----------]   0%"},
        {7, 10, "[#######---]  70%"},
        {LIMIT_VALUE_MAX - 1, LIMIT_VALUE_MAX, "[#########-]  99%"},
        {0, 0, "[##########] 100%"},
        {3, 2, "[##########] 150%"},
        {INT64_MAX, 1, "[##########] 100000%"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        AUTO_FREE char *meter = meter_format(CASES[i].used, CASES[i].max);
        cr_assert_str_eq(meter, CASES[i].meter);
    }
}
