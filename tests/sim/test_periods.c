/* A spend cap and a ceiling that are for different periods. A desktop costs 80 micros a second. */
#include <string.h>

#include "scenario.h"

TestSuite(periods, .fini = world_close);

static void set_ceiling(int64_t micros, Period period)
{
    WorkspaceRecord record = *workspace_record(in("default").workspace);
    record.overrides.value[LIMIT_SPEND_CAP_MICROS] = micros;
    record.overrides.value[LIMIT_SPEND_PERIOD] = period;
    answered(send_workspace(&record, NULL));
}

static const Refusal *set_as_owner(int64_t micros, Period period)
{
    WorkspaceRecord record = *workspace_record(in("default").workspace);
    record.limits.value[LIMIT_SPEND_CAP_MICROS] = micros;
    record.limits.value[LIMIT_SPEND_PERIOD] = period;
    Call *call = call_new(VERB_SETTING, "");
    supervisor_change_workspace(world.supervisor, ROLE_OWNER, &record, NULL, &call->audit, call_reply(call));
    return &answered(call)->refusal;
}

static void expect_refusal(const Refusal *refusal, const char *words)
{
    cr_assert(refusal->code && strstr(refusal->message, words), "%s", refusal->message);
}

Test(periods, a_cap_is_refused_only_if_its_ceiling_would_always_come_first)
{
    begin_at("2027-03-10");
    set_ceiling(50000000, PERIOD_DAY);
    cr_assert_eq(set_as_owner(60000000, PERIOD_MONTH)->code, REFUSAL_NONE);
    expect_refusal(set_as_owner(60000000, PERIOD_DAY), "cannot be $60.00: its ceiling is $50.00.");
    cr_assert_eq(set_as_owner(1550000000, PERIOD_MONTH)->code, REFUSAL_NONE);
    expect_refusal(set_as_owner(1550000001, PERIOD_MONTH),
                   "cannot be $1,550.000001 a month: its ceiling is $50.00 a day, or $1,550.00 in 31 days.");

    set_ceiling(50000000, PERIOD_MONTH);
    cr_assert_eq(set_as_owner(50000000, PERIOD_DAY)->code, REFUSAL_NONE);
    expect_refusal(set_as_owner(60000000, PERIOD_DAY), "cannot be $60.00 a day: its ceiling is $50.00 a month.");
}

static int64_t seconds_until_closed(void)
{
    made(START(.ttl = 600));
    world_pass(HOUR_MS);
    return sql_number(
        "SELECT round((closed_at_ms - created_at_ms) / 1000.0) FROM resources WHERE close_cause = 'budget'"
        " ORDER BY created_at_ms DESC",
        NULL, NULL);
}

#define WARNINGS(period) COUNT("events WHERE type = 'warning' AND details ->> 'period' = '" period "'")

Test(periods, both_hold_and_each_has_its_own_warnings)
{
    begin_at("2027-03-10");
    set_ceiling(80 * 100, PERIOD_DAY);
    set_as_owner(80 * 250, PERIOD_MONTH);
    cr_assert_eq(seconds_until_closed(), 100);
    expect_refusal(&answered(START(.ttl = 1))->refusal, "for the next day, or have the operator");
    cr_assert(WARNINGS("day") == 2 && WARNINGS("month") == 0);

    world_pass_until("2027-03-11");
    cr_assert_eq(seconds_until_closed(), 100);
    restart();
    world_pass_until("2027-03-12");
    cr_assert(WARNINGS("day") == 4 && WARNINGS("month") == 1);

    cr_assert_eq(seconds_until_closed(), 50);
    expect_refusal(&answered(START(.ttl = 1))->refusal, "for the next month, or have the spend cap raised");
    cr_assert(WARNINGS("day") == 4 && WARNINGS("month") == 2);
}

Test(periods, when_both_are_used_up_the_wait_is_for_the_month)
{
    begin_at("2027-03-10");
    set_ceiling(100, PERIOD_DAY);
    set_as_owner(1000, PERIOD_MONTH);
    answered(send_adjustment("default", date_ms("2027-03-10"), 1000));
    cr_assert_eq(refused_by(START(.ttl = 1), "spend_cap_micros")->resets_at_ms, date_ms("2027-04-01"));
}

Test(periods, a_months_warnings_do_not_silence_a_daily_cap_that_replaces_it)
{
    begin_at("2027-03-10");
    set_as_owner(1000, PERIOD_MONTH);
    answered(send_adjustment("default", date_ms("2027-03-10"), 950));
    world_pass_until("2027-03-11");
    set_as_owner(80 * 100, PERIOD_DAY);
    cr_assert_eq(seconds_until_closed(), 100);
    cr_assert(WARNINGS("month") == 2 && WARNINGS("day") == 2);
}
