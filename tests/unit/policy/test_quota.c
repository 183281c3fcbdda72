#include <deskd/quota.h>

#include "fixture.h"

static void reserve(QuotaUse *tally, DayWindow mode, const char *time, int64_t vcpu_seconds, Reservation *held)
{
    QuotaWindows windows = quota_windows(tally, mode, at(time));
    quota_reserve(tally, NULL, &windows,
                  &(Reservation){.day_vcpu_seconds = vcpu_seconds, .month_vcpu_seconds = vcpu_seconds}, held);
    held->at_ms = at(time);
}

Test(tally, later_use_does_not_move_a_first_use_window)
{
    QuotaUse tally = {0};
    reserve(&tally, DAY_WINDOW_FIRST_USE, "2028-02-28T14:00:00Z", 10, &(Reservation){0});
    reserve(&tally, DAY_WINDOW_FIRST_USE, "2028-02-29T13:59:59.999Z", 20, &(Reservation){0});
    cr_assert(tally.day_vcpu_seconds == 30 && tally.day_starts == 2);
    cr_assert_eq(quota_windows(&tally, DAY_WINDOW_FIRST_USE, at("2028-02-29")).day_until_ms,
                 at("2028-02-29T14:00:00Z"));
    reserve(&tally, DAY_WINDOW_FIRST_USE, "2028-02-29T14:00:00Z", 40, &(Reservation){0});
    cr_assert(tally.day_vcpu_seconds == 40 && tally.day_starts == 1 && tally.month_vcpu_seconds == 70);
}

Test(tally, switching_between_kinds_of_window_gives_no_more_than_one_a_day)
{
    uint64_t seed = 4;
    QuotaUse tally = {0};
    int64_t windows_seen = 0;
    for (int64_t now_ms = at("2028-01-01"); now_ms < at("2028-01-31"); now_ms += pick(&seed, 1, HOUR_MS)) {
        QuotaWindows windows = quota_windows(&tally, (DayWindow)pick(&seed, 0, 1), now_ms);
        windows_seen += windows.day_from_ms != tally.day_from_ms;
        tally = quota_use_within(&tally, &windows);
    }
    cr_assert_leq(windows_seen, 30);
}

Test(tally, a_refund_goes_only_to_the_window_that_gave)
{
    QuotaUse tally = {0};
    Reservation early = {0};
    reserve(&tally, DAY_WINDOW_UTC, "2028-02-28T23:59:00Z", 1000, &early);
    reserve(&tally, DAY_WINDOW_UTC, "2028-02-29T00:00:00Z", 500, &(Reservation){0});
    quota_release(&tally, NULL, 600, &early);
    cr_assert(tally.day_vcpu_seconds == 500 && tally.month_vcpu_seconds == 900);
}

Test(tally, an_extension_after_the_turn_is_charged_to_the_new_window)
{
    QuotaUse tally = {0};
    Reservation held = {0};
    reserve(&tally, DAY_WINDOW_UTC, "2028-02-29T23:59:00Z", 1000, &held);
    reserve(&tally, DAY_WINDOW_UTC, "2028-03-01T00:01:00Z", 300, &held);
    cr_assert(tally.day_vcpu_seconds == 300 && tally.month_vcpu_seconds == 300 && tally.day_starts == 0);
    quota_release(&tally, NULL, 700, &held);
    cr_assert(tally.day_vcpu_seconds == 0 && tally.month_vcpu_seconds == 0);
}

Test(tally, credit_comes_back_first)
{
    QuotaUse tally = {.credit_micros = 1000};
    Reservation held = {0};
    QuotaWindows windows = quota_windows(&tally, DAY_WINDOW_UTC, at("2028-01-01"));
    quota_reserve(&tally, NULL, &windows, &(Reservation){0, 0, 400, 400, 100, 800}, &held);
    cr_assert_eq(tally.credit_micros, 200);
    quota_release(&tally, NULL, 25, &held);
    cr_assert_eq(tally.credit_micros, 400);
    quota_release(&tally, NULL, 300, &held);
    cr_assert_eq(tally.credit_micros, 1000);
}
