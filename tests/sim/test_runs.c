#include "scenario.h"

TestSuite(runs, .fini = world_close);

/* One task. Without a command, its copies are claimed. */
static const char *begin_run(RunRequest request, const char *command, int64_t ttl)
{
    request.caller = in("default");
    request.name = "run";
    json_auto_t *checker = json_pack("{ss}", "command", "1");
    request.tasks =
        &(TaskRequest){.name = "task", .image = "default", .command = command, .verify = checker, .ttl = ttl};
    request.task_count = 1;
    const Call *call = send_run(&request);
    made(call);
    return call->subject;
}

static void lose_the_copy_after(int64_t ms)
{
    world_pass(ms);
    cr_assert_eq(machines.count, 1);
    machine_die(machines.items[0].id, false);
}

Test(runs, a_claim_ends_on_time_while_a_lost_preparation_waits_behind_another)
{
    begin_at("2027-03-10");
    set_slots(1);
    TaskRequest tasks[] = {{"one", "default", .setup = "100", .ttl = 600},
                           {"two", "default", .setup = "100", .ttl = 600}};
    Caller caller = in("default");
    const Call *run = send_run(&(RunRequest){caller, .name = "run", .copies = 1, .tasks = tasks, .task_count = 2});
    world_pass(2 * SECOND_MS);
    START(.caller = in("a"), .ttl = 500, .wait_ms = MINUTE_MS);
    int64_t deadline_ms = supervisor_now_ms(world.supervisor) + 10 * SECOND_MS;
    const Call *claim = send_claim(&caller, run->subject, 10 * SECOND_MS);
    lose_the_copy_after(SECOND_MS);
    refused_by(claim, "max_desktops");
    cr_assert_eq(claim->answered_at_ms, deadline_ms);
}

Test(runs, revoking_an_operators_key_cancels_its_run_in_another_workspace)
{
    begin_at("2027-03-10");
    KeyRecord key = {.workspace = "a", ROLE_OPERATOR, .limits = limits_all(UNLIMITED), .expires_at_ms = NEVER_MS};
    answered(send_key(&key));
    RunRequest request = {in("b"), .name = "run", .copies = 1};
    TEXT_COPY(request.caller.key, key.id);
    made(send_run(&request));
    Call *call = call_new(VERB_REVOKE, "");
    supervisor_revoke_key(world.supervisor, key.id, &call->audit, call_reply(call));
    answered(call);
    cr_assert_eq(COUNT("runs WHERE status = 'cancelled'"), 1);
}

Test(runs, a_lost_copy_is_retried_after_1_2_and_4_seconds)
{
    begin_at("2027-03-10");
    begin_run((RunRequest){.copies = 1}, "100", 600);
    for (int i = 0; i < 4; i++)
        lose_the_copy_after(10 * SECOND_MS);
    world_pass(MINUTE_MS);
    cr_assert_str_eq(sql_text("SELECT group_concat(wait) FROM (SELECT created_at_ms - lag(closed_at_ms)"
                              " OVER (ORDER BY created_at_ms) AS wait FROM resources WHERE job = 2)",
                              NULL, NULL),
                     "1000,2000,4000");
    cr_assert_eq(COUNT("runs WHERE status = 'finished' AND attempts = 4 AND episodes = 1 AND valid_episodes = 0"), 1);
}

Test(runs, retries_stop_short_of_twice_the_estimate)
{
    begin_at("2027-03-10");
    /* The estimate is 200 s, or 100 s at the doubled price. After two lives of 70 s, a third lease would pass twice
     * that. */
    begin_run((RunRequest){.copies = 1}, "90", 100);
    Call *call = call_new(VERB_SETTING, "");
    supervisor_set_prices(world.supervisor, &(Prices){.vcpu_second_nanos = 40000}, &call->audit, call_reply(call));
    for (int i = 0; i < 2; i++)
        lose_the_copy_after(70 * SECOND_MS);
    world_pass(MINUTE_MS);
    cr_assert_eq(COUNT("runs WHERE status = 'finished' AND attempts = 2 AND amount_micros < 2 * estimate_micros"), 1);
}

static int64_t attempts_after_a_long_life(bool retry_long)
{
    begin_at("2027-03-10");
    begin_run((RunRequest){.copies = 1, .retry_long = retry_long}, "2000", 3600);
    lose_the_copy_after(31 * MINUTE_MS);
    world_pass(HOUR_MS);
    return sql_number("SELECT attempts FROM runs WHERE status = 'finished'", NULL, NULL);
}

Test(runs, a_long_copy_is_not_retried)
{
    cr_assert_eq(attempts_after_a_long_life(false), 1);
}

Test(runs, a_long_copy_is_retried_with_retry_long)
{
    cr_assert_eq(attempts_after_a_long_life(true), 2);
}

Test(runs, two_runs_take_turns_on_one_slot)
{
    begin_at("2027-03-10");
    set_slots(1);
    begin_run((RunRequest){.copies = 3}, "5", 600);
    begin_run((RunRequest){.copies = 3}, "5", 600);
    world_pass(MINUTE_MS);
    cr_assert_eq(COUNT("runs WHERE status = 'finished' AND verified_rewards = 3"), 2);
    cr_assert_eq(sql_number("SELECT count(DISTINCT run) FROM episodes WHERE position <= 3", NULL, NULL), 2);
}

Test(runs, waiting_for_a_slot_is_not_idling)
{
    begin_at("2027-03-10");
    set_slots(1);
    Lease *holder = made(START(.ttl = 3600));
    begin_run((RunRequest){.copies = 1, .idle_timeout = 60}, "5", 600);
    world_pass(10 * MINUTE_MS);
    world.faults.libvirt_is_down = true;
    send_close(holder);
    world_pass(5 * SECOND_MS);
    world.faults.libvirt_is_down = false;
    world_pass(MINUTE_MS);
    cr_assert_eq(COUNT("runs WHERE status = 'finished'"), 1);
}

Test(runs, a_run_whose_worker_left_after_a_lost_copy_goes_idle)
{
    begin_at("2027-03-10");
    Caller caller = in("default");
    made(send_claim(&caller, begin_run((RunRequest){.copies = 1, .idle_timeout = 60}, NULL, 600), 0));
    lose_the_copy_after(SECOND_MS);
    world_pass(61 * SECOND_MS);
    cr_assert_eq(COUNT("runs WHERE status = 'cancelled'"), 1);
}

Test(runs, a_fork_into_a_run_that_ends_meanwhile_spares_its_parent)
{
    begin_at("2027-03-10");
    Lease *parent = made(START(.ttl = 600));
    StartRequest fork = start_of((StartRequest){.parent = parent, .close_parent = true});
    TEXT_COPY(fork.run, begin_run((RunRequest){.copies = 1}, NULL, 600));
    const Call *call = start_with(fork);
    supervisor_end_run(world.supervisor, fork.run, RUN_CANCELLED, call_reply(call_new(VERB_END_RUN, fork.run)));
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_NOT_FOUND);
    cr_assert(lease_is_live(lease_record(parent)));
}

Test(runs, the_episode_of_an_undone_reset_is_invalid)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 600));
    Call *call = call_new(VERB_RESET, lease_record(desktop)->id);
    supervisor_reset(world.supervisor, desktop, NULL, call_reply(call));
    world.faults.commits_fail = true;
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_UNAVAILABLE);
    cr_assert_str_eq(lease_record(desktop)->desktop.episode.invalid_reason, "its reset was undone");
}
