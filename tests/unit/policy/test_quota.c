#include <deskd/quota.h>

#include "fixture.h"

static void reserve(QuotaUse *use, DayWindow mode, const char *time, int64_t vcpu_seconds, Reservation *held)
{
    QuotaWindows windows = quota_windows(use, mode, at(time));
    quota_reserve(use, NULL, &windows,
                  &(Reservation){.day_vcpu_seconds = vcpu_seconds, .month_vcpu_seconds = vcpu_seconds}, held);
    held->at_ms = at(time);
}

Test(quota, later_use_does_not_move_a_first_use_window)
{
    QuotaUse use = {0};
    reserve(&use, DAY_WINDOW_FIRST_USE, "2028-02-28T14:00:00Z", 10, &(Reservation){0});
    reserve(&use, DAY_WINDOW_FIRST_USE, "2028-02-29T13:59:59.999Z", 20, &(Reservation){0});
    cr_assert(use.day_vcpu_seconds == 30 && use.day_starts == 2);
    cr_assert_eq(quota_windows(&use, DAY_WINDOW_FIRST_USE, at("2028-02-29")).day_until_ms, at("2028-02-29T14:00:00Z"));
    reserve(&use, DAY_WINDOW_FIRST_USE, "2028-02-29T14:00:00Z", 40, &(Reservation){0});
    cr_assert(use.day_vcpu_seconds == 40 && use.day_starts == 1 && use.month_vcpu_seconds == 70);
}

Test(quota, switching_between_kinds_of_window_gives_no_more_than_one_a_day)
{
    uint64_t seed = 4;
    QuotaUse use = {0};
    int64_t windows_seen = 0;
    for (int64_t now_ms = at("2028-01-01"); now_ms < at("2028-01-31"); now_ms += pick(&seed, 1, HOUR_MS)) {
        QuotaWindows windows = quota_windows(&use, (DayWindow)pick(&seed, 0, 1), now_ms);
        windows_seen += windows.day_from_ms != use.day_from_ms;
        use = quota_use_within(&use, &windows);
    }
    cr_assert_leq(windows_seen, 30);
}

Test(quota, a_refund_goes_only_to_the_window_that_gave)
{
    QuotaUse use = {0};
    Reservation early = {0};
    reserve(&use, DAY_WINDOW_UTC, "2028-02-28T23:59:00Z", 1000, &early);
    reserve(&use, DAY_WINDOW_UTC, "2028-02-29T00:00:00Z", 500, &(Reservation){0});
    quota_release(&use, NULL, 600, &early);
    cr_assert(use.day_vcpu_seconds == 500 && use.month_vcpu_seconds == 900);
}

Test(quota, an_extension_after_the_turn_is_charged_to_the_new_window)
{
    QuotaUse use = {0};
    Reservation held = {0};
    reserve(&use, DAY_WINDOW_UTC, "2028-02-29T23:59:00Z", 1000, &held);
    reserve(&use, DAY_WINDOW_UTC, "2028-03-01T00:01:00Z", 300, &held);
    cr_assert(use.day_vcpu_seconds == 300 && use.month_vcpu_seconds == 300 && use.day_starts == 0);
    quota_release(&use, NULL, 700, &held);
    cr_assert(use.day_vcpu_seconds == 0 && use.month_vcpu_seconds == 0);
}

Test(quota, credit_comes_back_first)
{
    QuotaUse use = {.credit_micros = 1000};
    Reservation held = {0};
    QuotaWindows windows = quota_windows(&use, DAY_WINDOW_UTC, at("2028-01-01"));
    quota_reserve(&use, NULL, &windows, &(Reservation){0, 0, 400, 400, 100, 800}, &held);
    cr_assert_eq(use.credit_micros, 200);
    quota_release(&use, NULL, 25, &held);
    cr_assert_eq(use.credit_micros, 400);
    quota_release(&use, NULL, 300, &held);
    cr_assert_eq(use.credit_micros, 1000);
}
