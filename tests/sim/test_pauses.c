#include "scenario.h"

#include <deskd/supervisor_aside.h>

TestSuite(pauses, .fini = world_close);

static Lease *paused(Lease *desktop)
{
    made(send_pause(desktop));
    cr_assert_eq(desktop->record.status, STATUS_PAUSED);
    return desktop;
}

static int64_t charged_ms(const char *id, const char *kind)
{
    return sql_number("SELECT total(end_ms - start_ms) FROM ledger WHERE resource = ?1 AND kind = ?2", id, kind);
}

static Lease *after_a_crash(Lease *desktop, bool loses_power)
{
    char id[ID_SIZE];
    TEXT_COPY(id, desktop->record.id);
    world_crash();
    if (loses_power)
        world_reboot();
    world_start();
    return supervisor_find_lease(world.supervisor, id);
}

/* A pause takes a commit and a capture: 101 ms. */
Test(pauses, the_ttl_and_the_ledger_count_running_time_only)
{
    begin_at("2027-03-10T12:00:00Z");
    Lease *desktop = made(START(.ttl = 60));
    LeaseRecord began = desktop->record;
    world_pass_until("2027-03-10T12:00:09.899Z");
    paused(desktop);
    cr_assert_eq(used(LIMIT_VCPU_SECONDS_PER_DAY), 40);
    world_pass_until("2027-03-10T12:02:10Z");
    cr_assert_eq(charged_ms(began.id, "desktop"), 10 * SECOND_MS);

    made(send_resume(desktop, 0));
    cr_assert_eq(lease_expires_at_ms(&desktop->record), date_ms("2027-03-10T12:03:00Z"));
    cr_assert(used(LIMIT_VCPU_SECONDS_PER_DAY) == 240 && used(LIMIT_STARTS_PER_DAY) == 1);
    world_pass(HOUR_MS);
    cr_assert(charged_ms(began.id, "desktop") == 60 * SECOND_MS && charged_ms(began.id, "pause") == 120 * SECOND_MS);
    cr_assert_eq(supervisor_counts(world.supervisor, in("default").workspace).desktop_ms, 60 * SECOND_MS);
}

Test(pauses, a_resume_takes_the_quota_of_its_own_day)
{
    begin_at("2027-03-10T23:00:00Z");
    set_limit("default", LIMIT_VCPU_SECONDS_PER_DAY, 4000);
    Lease *desktop = paused(made(START(.ttl = 1000)));
    world_pass_until("2027-03-11T01:00:00Z");
    Lease *other = made(START(.ttl = 1000));
    cr_assert_eq(refused_by(send_resume(desktop, 0), "vcpu_seconds_per_day")->requested, 3999);
    world_pass(10);
    send_close(other);
    made(send_resume(desktop, 0));
}

Test(pauses, spent_credit_does_not_come_back_after_a_resume)
{
    begin_at("2027-03-10T23:00:00Z");
    set_limit("default", LIMIT_VCPU_SECONDS_PER_DAY, 0);
    answered(send_workspace(workspace_record(in("default").workspace), &(int64_t){1000000}));
    Lease *desktop = made(START(.ttl = 1000));
    world_pass(400 * SECOND_MS);
    paused(desktop);
    int64_t left_micros = workspace_credit_micros(in("default").workspace);
    cr_assert_lt(left_micros, 1000000);

    set_limit("default", LIMIT_VCPU_SECONDS_PER_DAY, UNLIMITED);
    send_close(made(send_resume(desktop, 0)));
    cr_assert_eq(workspace_credit_micros(in("default").workspace), left_micros);
}

Test(pauses, an_idle_desktop_that_does_not_fit_runs_on_and_pauses_when_it_does)
{
    begin_at("2027-03-10");
    set_limit("default", LIMIT_MAX_PAUSED, 1);
    Lease *first = paused(made(START(.ttl = 600)));
    StartRequest request = start_of((StartRequest){.ttl = 600, .on_idle = ON_IDLE_PAUSE});
    request.idle_timeout = 5;
    Lease *idle = made(start_with(request));
    int64_t used_at_ms = idle->record.desktop.last_used_at_ms;
    world_pass(MINUTE_MS);
    cr_assert(idle->record.status == STATUS_READY && COUNT("events WHERE type = 'pause_failed'") == 1);

    send_close(first);
    world_pass(11 * SECOND_MS);
    cr_assert(idle->record.status == STATUS_PAUSED && idle->record.desktop.pause.cause == PAUSE_IDLE);
    cr_assert_eq(idle->record.desktop.last_used_at_ms, used_at_ms);
}

Test(pauses, a_ttl_that_is_cut_below_the_time_run_closes_a_paused_desktop)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 600));
    world_pass(20 * SECOND_MS);
    Caller caller = in("default");
    answered(send_amend(&caller, paused(desktop), &(Terms){.ttl = &(int64_t){10}}));
    world_pass(SECOND_MS);
    cr_assert_eq(COUNT("resources WHERE close_cause = 'ttl'"), 1);
}

Test(pauses, a_crash_at_any_moment_of_a_pause_or_a_resume_loses_nothing)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 3600, .parent = made(START(.ttl = 1))));
    for (int64_t ms = 0; ms < 210; ms++) {
        send_pause(desktop);
        world_pass(ms);
        desktop = paused(after_a_crash(desktop, false));
        send_resume(desktop, 0);
        world_pass(ms);
        desktop = after_a_crash(desktop, desktop->record.status != STATUS_READY);
        cr_assert(desktop_is_awake(desktop) || desktop->record.desktop.disk_bytes == used(LIMIT_STORAGE_BYTES));
        made(send_resume(desktop, 0));
        cr_assert(desktop->record.status == STATUS_READY && supervisor_count_aside(world.supervisor) == 0);
    }
}

Test(pauses, an_extension_during_a_resume_holds_for_the_machine_that_is_starting)
{
    begin_at("2027-03-10");
    Lease *desktop = paused(made(START(.ttl = 5)));
    const Call *call = send_resume(desktop, 0);
    while (machines.count == 0)
        world_pass(1);
    Caller caller = in("default");
    made(send_amend(&caller, desktop, &(Terms){.extend_by = 600}));
    cr_assert(!machines.items[0].is_started);
    cr_assert_gt(machines.items[0].stops_at_ns - world.now_ns, MINUTE_MS * MILLISECOND_NS);
    made(call);
}

Test(pauses, a_spend_cap_that_is_reached_during_a_resume_leaves_it_paused)
{
    begin_at("2027-03-10");
    Lease *desktop = paused(made(START(.ttl = 600)));
    const Call *call = send_resume(desktop, 0);
    world_pass(50);
    set_limit("default", LIMIT_SPEND_CAP_MICROS, 1);
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_BUDGET_EXCEEDED);
    cr_assert(desktop->record.status == STATUS_PAUSED && machines.count == 0);
}

Test(pauses, a_shutdown_that_runs_out_of_time_closes_the_rest_with_that_reason)
{
    begin_at("2027-03-10");
    for (int i = 0; i < 6; i++)
        made(START(.ttl = 600));
    world_shut_down(150);
    cr_assert_eq(COUNT("resources WHERE status = 'paused' AND pause_cause = 'shutdown'"), 4);
    cr_assert_eq(COUNT("resources WHERE closed_reason = 'failed: the host shut down, and it could not be paused: the "
                       "time to stop ran out'"),
                 2);
}

Test(pauses, the_time_that_the_host_is_off_does_not_count_toward_a_shutdowns_pause_ttl)
{
    begin_at("2027-03-10");
    made(START(.ttl = 600));
    world_shut_down(MINUTE_MS);
    world_pass_until("2027-03-13");
    world_reboot();
    world_start();
    world_pass(HOUR_MS);
    restart();
    world_pass(2 * DAY_MS);
    cr_assert_eq(sql_number("SELECT closed_at_ms FROM resources WHERE close_cause = 'pause_ttl'", NULL, NULL),
                 date_ms("2027-03-14"));
}

Test(pauses, no_earlier_request_undoes_a_pause_that_succeeded)
{
    begin_at("2027-03-10");
    set_slots(1);
    Lease *desktop = made(START(.ttl = 600));
    const Call *first = send_pause(desktop);
    send_resume(desktop, 0);
    cr_assert_eq(send_pause(desktop)->refusal.code, REFUSAL_CONFLICT);
    made(first);

    Lease *other = made(START(.ttl = 600));
    const Call *queued = send_resume(desktop, MINUTE_MS);
    cr_assert_eq(send_pause(desktop)->refusal.code, REFUSAL_CONFLICT);
    send_close(other);
    cr_assert_eq(made(queued)->record.status, STATUS_READY);
}

Test(pauses, a_paused_desktop_is_not_called_closed_while_a_crash_would_bring_it_back)
{
    begin_at("2027-03-10");
    Lease *desktop = paused(made(START(.ttl = 600)));
    world.faults.commits_fail = true;
    cr_assert_eq(answered(send_close(desktop))->refusal.code, REFUSAL_UNAVAILABLE);
    world.faults.commits_fail = false;
    world_pass(MINUTE_MS);
    cr_assert(COUNT("resources WHERE close_cause = 'client'") == 1 && machines.snapshot_count == 0);
}

Test(pauses, ready_copies_follow_a_name_and_outlast_a_restart)
{
    begin_at("2027-03-10");
    Caller caller = in("a");
    Lease *desktop = made(START(caller, .ttl = 600));
    made(send_publish(&caller, desktop, "ours"));
    answered(send_ready(caller.workspace, "ours", 2));
    char snapshot[ID_SIZE];
    TEXT_COPY(snapshot, made(send_publish(&caller, desktop, "ours"))->record.snapshot);
    world.faults.commits_fail = true;
    cr_assert_eq(answered(send_ready(caller.workspace, "ours", 5))->refusal.code, REFUSAL_UNAVAILABLE);
    world.faults.commits_fail = false;
    restart();
    world_pass(SECOND_MS);
    cr_assert(machines.ready_count == 1 && machines.ready[0].count == 2);
    cr_assert_str_eq(machines.ready[0].source.snapshot, snapshot);

    answered(send_image_deletion(in("a").workspace, ROLE_MEMBER, "ours"));
    world_pass(2 * SECOND_MS);
    cr_assert(machines.ready_count == 0 && COUNT("ready_images WHERE ready") == 0);
}
