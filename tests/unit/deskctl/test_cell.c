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
