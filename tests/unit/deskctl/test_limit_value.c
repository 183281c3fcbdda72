#include <criterion/criterion.h>

#include <deskd/memory.h>

#include "limit_value.h"
#include "quantity.h"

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

Test(limit_value, only_a_ceiling_can_be_left_to_the_tier)
{
    json_auto_t *limits = json_object();
    Error error;
    cr_assert_lt(limit_store(limits, OF_WORKSPACE, "max_ttl=tier", &error), 0);
    cr_assert_eq(limit_store(limits, OF_CEILINGS, "Max-TTL=Tier", &error), 0);
    cr_assert_str_eq(field_text(limits, "max_ttl"), "tier");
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
