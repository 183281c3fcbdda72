#include "scenario.h"

#define WAIT(...) START(.wait_ms = HOUR_MS, __VA_ARGS__)

TestSuite(queue, .fini = world_close);

/* Frees a slot, and requires that `next` is the one to get it. */
static Lease *pass_slot(Lease *holder, const Call *next)
{
    cr_assert_not(next->is_answered);
    send_close(holder);
    return made(next);
}

Test(queue, an_idle_workspace_goes_ahead_of_a_busy_ones_backlog)
{
    begin_at("2027-03-10");
    set_slots(4);
    Lease *holder = made(START(.caller = in("a"), .count = 4));
    for (int i = 0; i < 200; i++)
        WAIT(.caller = in("a"), .priority = PRIORITY_BATCH);
    pass_slot(holder, WAIT(.caller = in("b")));
    cr_assert_eq(supervisor_waiting(world.supervisor, NULL), 200);
}

Test(queue, a_long_queue_costs_each_request_the_same_and_is_refused_a_few_at_a_time)
{
    begin_at("2027-03-10");
    set_slots(1);
    Lease *holder = made(START(.ttl = 600));
    const int64_t count = 500;
    world.room_reads = 0;
    for (int64_t i = 0; i < count; i++) {
        START(.caller = in(i % 2 ? "a" : "b"), .wait_ms = MINUTE_MS - 10 * i);
        world_pass(10);
    }
    cr_assert_leq(world.room_reads, 3 * count);

    /* Once for each of the two callers, before and after the start. */
    world.room_reads = 0;
    send_close(holder);
    world_pass(1);
    cr_assert_eq(supervisor_waiting(world.supervisor, NULL), count - 1);
    cr_assert_leq(world.room_reads, 10);

    world_pass(MINUTE_MS - 10 * count - 1);
    cr_assert_eq(supervisor_waiting(world.supervisor, NULL), count - 1);
    supervisor_on_timer(world.supervisor);
    cr_assert_eq(supervisor_waiting(world.supervisor, NULL), count - 1 - REPLIES_A_TURN);
    world_pass(1);
    cr_assert_eq(calls_open(), 0);
}

Test(queue, ties_go_to_the_shorter_ttl_and_then_the_older)
{
    begin_at("2027-03-10");
    set_slots(1);
    Lease *holder = made(START(.ttl = 600));
    const Call *longer = WAIT(.caller = in("a"), .ttl = 500);
    const Call *older = WAIT(.caller = in("b"), .ttl = 100);
    const Call *younger = WAIT(.caller = in("a"), .ttl = 100);
    pass_slot(pass_slot(pass_slot(holder, older), younger), longer);
}

Test(queue, weight_makes_up_for_batch_priority)
{
    begin_at("2027-03-10");
    set_slots(1);
    WorkspaceRecord heavy = *workspace_record(in("b").workspace);
    heavy.weight = 5;
    send_workspace(&heavy, NULL);
    Lease *holder = made(START(.ttl = 600));
    const Call *batch = WAIT(.caller = in("a"), .priority = PRIORITY_BATCH);
    const Call *interactive = WAIT(.caller = in("a"));
    const Call *weighty = WAIT(.caller = in("b"), .priority = PRIORITY_BATCH);
    pass_slot(pass_slot(pass_slot(holder, weighty), interactive), batch);
}

static void overtake(const char *workspace)
{
    for (int i = 0; i < PASSES_MAX; i++)
        made(send_close(made(START(.caller = in(workspace)))));
}

Test(queue, slots_are_held_for_one_that_was_passed_over)
{
    begin_at("2027-03-10");
    set_slots(2);
    Lease *holder = made(START(.ttl = 600));
    const Call *pair = WAIT(.caller = in("a"), .count = 2);
    overtake("b");
    refused_by(START(.caller = in("b")), "max_desktops");
    const Call *single = WAIT(.caller = in("b"));
    pass_slot(pass_slot(holder, pair), single);
}

Test(queue, a_hold_within_a_workspace_does_not_spread_to_the_host)
{
    begin_at("2027-03-10");
    set_slots(4);
    made(START(.caller = in("a")));
    Lease *other = made(START(.caller = in("b")));
    WAIT(.caller = in("a"), .count = 4);
    WAIT(.caller = in("a"), .count = 3);
    set_limit("a", LIMIT_MAX_LIVE_COMPUTERS, 4);
    world_pass(SECOND_MS);
    overtake("a");
    made(send_close(other));
    made(START(.caller = in("b")));
}

Test(queue, a_workspace_that_blocks_its_own_request_holds_nothing_from_others)
{
    begin_at("2027-03-10");
    set_slots(2);
    made(START(.caller = in("a"), .ttl = 600));
    WAIT(.caller = in("a"), .count = 2);
    overtake("b");
    made(START(.caller = in("b")));
}

Test(queue, nothing_is_held_for_a_request_that_can_no_longer_pass)
{
    begin_at("2027-03-10");
    set_slots(2);
    made(START(.ttl = 600));
    const Call *pair = WAIT(.caller = in("a"), .count = 2);
    overtake("b");
    set_limit("a", LIMIT_MAX_LIVE_COMPUTERS, 1);
    made(START(.caller = in("b")));
    refused_by(pair, "max_live_computers");
}

static Caller with_key(const char *workspace, int64_t slots)
{
    KeyRecord key = {.limits = limits_all(UNLIMITED), .expires_at_ms = NEVER_MS};
    TEXT_COPY(key.workspace, workspace);
    key.limits.value[LIMIT_MAX_LIVE_COMPUTERS] = slots;
    send_key(&key);
    Caller caller = in(workspace);
    TEXT_COPY(caller.key, key.id);
    return caller;
}

Test(queue, a_hold_on_the_host_ends_when_its_key_takes_over_a_slot)
{
    begin_at("2027-03-10");
    set_slots(3);
    made(START(.ttl = 600));
    Lease *parent = made(START(.caller = in("a"), .ttl = 600));
    Caller caller = with_key("a", 2);
    WAIT(.caller = caller, .count = 2);
    overtake("b");
    WAIT(.caller = in("b"));
    world_pass(3 * SECOND_MS);
    cr_assert_eq(supervisor_waiting(world.supervisor, NULL), 2);
    START(.caller = caller, .parent = parent, .close_parent = true);
    world_pass(1);
    cr_assert_eq(supervisor_waiting(world.supervisor, NULL), 1);
}

Test(queue, a_hold_ends_when_an_extension_uses_up_the_quota_that_it_needs)
{
    begin_at("2027-03-10");
    set_slots(3);
    set_limit("a", LIMIT_VCPU_SECONDS_PER_DAY, 4 * 1000);
    made(START(.ttl = 600));
    Lease *desktop = made(START(.caller = in("a"), .ttl = 600));
    const Call *pair = WAIT(.caller = in("a"), .count = 2, .ttl = 200);
    overtake("b");
    const Call *single = WAIT(.caller = in("b"));
    world_pass(SECOND_MS);
    made(send_amend(&(Caller){0}, desktop, &(Terms){.ttl = &(int64_t){700}}));
    refused_by(pair, "vcpu_seconds_per_day");
    made(single);
}

Test(queue, a_hold_ends_when_saved_states_use_up_the_budget_that_it_needs)
{
    begin_at("2027-03-10");
    set_slots(2);
    send_prices(&(Prices){.state_hour_micros = 3600 * 1000});
    made(START(.ttl = 600));
    Caller caller = in("a");
    Lease *desktop = made(START(.caller = caller));
    made(send_save(&caller, desktop, 0));
    made(send_close(desktop));
    set_limit("a", LIMIT_SPEND_CAP_MICROS, 30 * 1000);
    const Call *pair = WAIT(.caller = caller, .count = 2);
    overtake("b");
    const Call *single = WAIT(.caller = in("b"));
    world_pass(10 * SECOND_MS);
    cr_assert_not(single->is_answered);
    refused_by(pair, "spend_cap_micros");
    made(single);
}

Test(queue, limits_are_checked_again_in_a_requests_turn)
{
    begin_at("2027-03-10");
    set_slots(1);
    Lease *holder = made(START(.ttl = 600));
    const Call *call = WAIT(.caller = in("a"));
    set_limit("a", LIMIT_STARTS_PER_DAY, 0);
    send_close(holder);
    refused_by(call, "starts_per_day");
}

Test(queue, a_stop_tells_those_who_wait_to_come_back)
{
    begin_at("2027-03-10");
    set_slots(1);
    made(START(.ttl = 600));
    const Call *call = WAIT(.caller = in("a"));
    supervisor_stop(world.supervisor);
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_UNAVAILABLE);
}
