#include "scenario.h"

TestSuite(quotas, .fini = world_close);

Test(quotas, a_refusal_gives_what_is_left_and_the_time_to_the_reset)
{
    begin_at("2027-03-10T12:00:00Z");
    set_limit("default", LIMIT_MAX_TTL, 86400);
    set_limit("default", LIMIT_VCPU_SECONDS_PER_DAY, 86400);
    made(START(.ttl = 85000 / 4));
    world_pass_until("2027-03-10T22:00:00Z");

    const Call *call = START(.ttl = 600);
    const Excess *excess = refused_by(call, "vcpu_seconds_per_day");
    cr_assert(excess->max == 86400 && excess->used == 85000 && excess->requested == 2400);
    cr_assert_eq(excess->resets_at_ms - call->answered_at_ms, 7200 * SECOND_MS);
    cr_assert(strstr(call->refusal.message, "2 h"), "%s", call->refusal.message);
    refused_by(START(.ttl = 351), "vcpu_seconds_per_day");
    made(START(.ttl = 350));
}

Test(quotas, a_first_use_window_resets_a_day_after_its_first_start)
{
    begin_at("2027-03-10T14:00:00Z");
    set_limit("default", LIMIT_DAY_WINDOW, DAY_WINDOW_FIRST_USE);
    set_limit("default", LIMIT_STARTS_PER_DAY, 2);
    made(START(.ttl = 60));
    world_pass_until("2027-03-11T09:00:00Z");
    made(START(.ttl = 60));
    restart();

    world_pass_until("2027-03-11T13:59:59.999Z");
    cr_assert_eq(refused_by(START(.ttl = 60), "starts_per_day")->resets_at_ms, date_ms("2027-03-11T14:00:00Z"));
    world_pass(1);
    made(START(.ttl = 60));
}

Test(quotas, eight_vcpus_take_twice_the_quota)
{
    begin_at("2027-03-10");
    made(START(.ttl = 600));
    cr_assert_eq(used(LIMIT_VCPU_SECONDS_PER_DAY), 2400);
    made(START(.ttl = 600, .image = "large"));
    cr_assert_eq(used(LIMIT_VCPU_SECONDS_PER_DAY), 2400 + 4800);
}

Test(quotas, being_over_storage_blocks_only_saving)
{
    begin_at("2027-03-10");
    Caller caller = in("default");
    Lease *desktop = made(START(.ttl = 600));
    set_limit("default", LIMIT_STORAGE_BYTES, 10);
    Lease *state = made(send_save(&caller, desktop, 0));

    refused_by(send_save(&caller, desktop, 0), "storage_bytes");
    cr_assert(supervisor_allows_download(world.supervisor, &caller, &(Refusal){0}));
    made(START(.parent = state));
    made(START(.parent = desktop));
    made(send_close(state));
    made(send_save(&caller, desktop, 0));
}

static void require_reset(LimitId id, const char *from, const char *turn)
{
    begin_at(from);
    set_limit("default", id, 400);
    made(START(.ttl = 100));
    world_pass(date_ms(turn) - 1 - world.now_ns / MILLISECOND_NS);
    cr_assert_eq(refused_by(START(.ttl = 1), limit_rows[id].name)->resets_at_ms, date_ms(turn));
    world_pass(1);
    made(START(.ttl = 100));
}

Test(quotas, a_day_turns_into_a_leap_day)
{
    require_reset(LIMIT_VCPU_SECONDS_PER_DAY, "2028-02-28T10:00:00Z", "2028-02-29");
}

Test(quotas, february_of_a_leap_year_has_29_days)
{
    require_reset(LIMIT_VCPU_SECONDS_PER_MONTH, "2028-02-01", "2028-03-01");
}

Test(quotas, february_of_2100_has_28_days)
{
    require_reset(LIMIT_VCPU_SECONDS_PER_MONTH, "2100-02-28", "2100-03-01");
}

Test(quotas, a_month_turns_with_the_year)
{
    require_reset(LIMIT_VCPU_SECONDS_PER_MONTH, "2027-12-30", "2028-01-01");
}

Test(quotas, a_close_gives_nothing_to_a_later_window)
{
    begin_at("2027-03-31T23:59:00Z");
    Lease *early = made(START(.ttl = 3600));
    world_pass_until("2027-04-01T00:01:00Z");
    made(START(.ttl = 100));
    made(send_close(early));
    cr_assert_eq(used(LIMIT_VCPU_SECONDS_PER_DAY), 400);
    cr_assert_eq(used(LIMIT_VCPU_SECONDS_PER_MONTH), 400);
}

static Choices choices_for_a_large_desktop(void)
{
    StartRequest request = start_of((StartRequest){.image = "large", .ttl = 60});
    Quote quote;
    supervisor_catch_up(world.supervisor);
    supervisor_quote(world.supervisor, &request, &quote);
    cr_assert_eq(quote.choices.count, 2);
    return quote.choices;
}

Test(quotas, an_image_that_just_failed_ranks_last_for_five_minutes)
{
    begin_at("2027-03-10");
    set_limit("default", LIMIT_MAX_VCPUS, 4);
    cr_assert_str_eq(choices_for_a_large_desktop().items[0].image, "default");
    world.faults.failing_starts = 2;
    cr_assert_eq(answered(START(.ttl = 60))->refusal.code, REFUSAL_DESKTOP_FAILED);

    world_pass(299 * SECOND_MS);
    Choices doubting = choices_for_a_large_desktop();
    cr_assert_str_eq(doubting.items[1].image, "default");
    world_pass(SECOND_MS);
    Choices trusting = choices_for_a_large_desktop();
    cr_assert_str_eq(trusting.items[0].image, "default");
}

#define WARNINGS(percent) COUNT("events WHERE type = 'warning' AND details ->> 'percent' = " #percent)

Test(quotas, a_warning_comes_once_a_period_even_across_a_restart)
{
    begin_at("2027-03-10T12:00:00Z");
    set_limit("default", LIMIT_SPEND_PERIOD, PERIOD_DAY);
    set_limit("default", LIMIT_SPEND_CAP_MICROS, 8000); /* 100 s */
    made(START(.ttl = 600));
    world_pass_until("2027-03-10T12:01:09.900Z");
    cr_assert_eq(WARNINGS(70), 0);
    world_pass(200);
    cr_assert(WARNINGS(70) == 1 && WARNINGS(90) == 0);
    restart();
    world_pass(20 * SECOND_MS);
    cr_assert(WARNINGS(70) == 1 && WARNINGS(90) == 1);
    restart();
    world_pass_until("2027-03-11");
    cr_assert(WARNINGS(70) == 1 && WARNINGS(90) == 1);

    made(START(.ttl = 600));
    world_pass(HOUR_MS);
    cr_assert(WARNINGS(70) == 2 && WARNINGS(90) == 2);
}

Test(quotas, eight_desktops_close_within_a_second_of_the_spend_cap)
{
    begin_at("2027-03-10");
    set_limit("default", LIMIT_SPEND_CAP_MICROS, 8 * 80 * 100);
    made(START(.count = 8, .ttl = 600));
    world_pass(10 * MINUTE_MS);
    cr_assert_eq(
        COUNT("resources WHERE close_cause = 'budget' AND closed_at_ms - created_at_ms BETWEEN 99990 AND 100010"), 8);
    refused_by(START(.ttl = 1), "spend_cap_micros");
}

Test(quotas, a_lease_can_be_extended_until_the_instant_it_ends)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 10));
    world_pass_until("2027-03-10T00:00:09.999Z");
    made(send_amend(&(Caller){0}, desktop, &(Terms){.ttl = &(int64_t){20}}));
    world_pass_until("2027-03-10T00:00:20Z");
    cr_assert_eq(send_amend(&(Caller){0}, desktop, &(Terms){.ttl = &(int64_t){30}})->refusal.code, REFUSAL_GONE);
    cr_assert_str_eq(lease_record(desktop)->closed_reason, "lease: ttl 20 s");
}

Test(quotas, a_shortened_lease_frees_nothing_under_the_hosts_spend_cap)
{
    begin_at("2027-03-10");
    Call *call = call_new(VERB_SETTING, "");
    supervisor_set_switches(world.supervisor, &(Switches){ADMISSION_ALL, 80 * 1000, .host_spend_period = PERIOD_DAY},
                            &call->audit, call_reply(call));
    made(send_amend(&(Caller){0}, made(START(.ttl = 900)), &(Terms){.ttl = &(int64_t){10}}));
    refused_by(START(.ttl = 900), "host_spend_cap_micros");
}

Test(quotas, a_lease_is_given_back_to_its_own_window_even_if_that_changed_in_the_same_millisecond)
{
    begin_at("2027-03-10T23:00:00Z");
    set_limit(DEFAULT_WORKSPACE, LIMIT_DAY_WINDOW, DAY_WINDOW_FIRST_USE);
    made(send_close(made(START(.ttl = 10))));
    world_pass_until("2027-03-11T01:00:00Z");
    const Call *before = START(.ttl = 600);
    set_limit(DEFAULT_WORKSPACE, LIMIT_DAY_WINDOW, DAY_WINDOW_UTC);
    made(START(.ttl = 100));
    made(START(.ttl = 100));
    int64_t taken = used(LIMIT_VCPU_SECONDS_PER_DAY);
    made(send_close(made(before)));
    cr_assert_eq(used(LIMIT_VCPU_SECONDS_PER_DAY), taken);
}

Test(quotas, only_its_owner_can_start_an_image_or_is_offered_it)
{
    begin_at("2027-03-10");
    cr_assert_eq(START(.caller = in("a"), .image = "private")->refusal.code, REFUSAL_NOT_FOUND);
    made(START(.caller = in("b"), .image = "private"));
    for (const char *const *name = (const char *const[]){"a", "b", NULL}; *name; name++) {
        set_limit(*name, LIMIT_MAX_VCPUS, 1);
        StartRequest request = start_of((StartRequest){in(*name), .count = 1});
        Quote quote;
        supervisor_quote(world.supervisor, &request, &quote);
        cr_assert_eq(quote.choices.count, text_equal(*name, "b"));
    }
}
