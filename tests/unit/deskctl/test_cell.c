#include <criterion/criterion.h>

#include <deskd/memory.h>

#include "values/cell.h"

Test(cell, a_paused_desktop_has_left_what_it_has_not_run)
{
    json_auto_t *desktop =
        json_pack("{ss ss ss si sf}", "created_at", "2020-01-01T10:00:00Z", "paused_at", "2020-01-01T12:10:00.250Z",
                  "expires_at", "2020-01-02T12:10:00.250Z", "ttl", 3600, "paused_seconds", 7200.25);
    AUTO_FREE char *left = cell_lease_left(desktop, "expires_at");
    cr_assert_str_eq(left, "50m");
}

Test(cell, only_a_whole_reward_looks_like_one)
{
    static const struct {
        double reward;
        const char *shown;
    } cases[] = {
        {1, "1.000"},
        {0, "0.000"},
        {-1.5, "-1.500"},
        {2.0 / 3, "0.667"},
        {0.9996, "0.9996"},
        {1.0004, "1.0004"},
        {0.999, "0.999"},
        {-0.0004, "-0.0004"},
        {0.00001234, "0.000012"},
        {3e-12, "3e-12"},
        {0.999999999999999, "0.999999999999999"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        json_auto_t *episode = json_pack("{sf}", "reward", cases[i].reward);
        AUTO_FREE char *shown = cell_reward(episode, "reward");
        cr_expect_str_eq(shown, cases[i].shown);
    }
    cr_assert_null(cell_reward(NULL, "reward"));
}
