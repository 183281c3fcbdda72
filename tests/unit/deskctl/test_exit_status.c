#include <criterion/criterion.h>

#include "client/command.h"

Test(exit_status, a_limit_a_full_host_and_a_closed_desktop_can_be_told_apart)
{
    cr_expect_eq(exit_status_for("invalid_request"), 2);
    cr_expect_eq(exit_status_for("quota_exceeded"), 3);
    cr_expect_eq(exit_status_for("budget_exceeded"), 3);
    cr_expect_eq(exit_status_for("illegal_duration"), 3);
    cr_expect_eq(exit_status_for("rate_limited"), 3);
    cr_expect_eq(exit_status_for("overloaded"), 4);
    cr_expect_eq(exit_status_for("gone"), 5);
}

Test(exit_status, any_other_error_is_a_plain_failure)
{
    cr_expect_eq(exit_status_for("not_found"), 1);
    cr_expect_eq(exit_status_for("workspace_suspended"), 1);
    cr_expect_eq(exit_status_for("from_a_newer_daemon"), 1);
    cr_expect_eq(exit_status_for(""), 1);
}
