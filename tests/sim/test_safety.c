/* A full disk, a fork that closes its parent, deadlines while the daemon is down, and a run's captures. */
#include "scenario.h"

#define MIB (INT64_C(1) << 20)

TestSuite(disk, .fini = world_close);
TestSuite(heirs, .fini = world_close);
TestSuite(deadlines, .fini = world_close);
TestSuite(captures, .fini = world_close);
TestSuite(deletions, .fini = world_close);

static Machine *machine_of(const Lease *desktop)
{
    return machine_find(desktop->record.desktop.machine);
}

static FrozenCause write_mib(const Lease *desktop, int64_t mib)
{
    disk_write(desktop->record.desktop.machine, mib * MIB);
    check_step();
    return desktop->record.desktop.frozen_cause;
}

Test(disk, the_heavy_writer_is_frozen_and_the_others_go_on)
{
    begin_at("2027-03-10");
    world.disk_mib = 12000;
    Lease *earlier = made(START(.caller = in("b"), .ttl = 600));
    Lease *heavy = made(START(.ttl = 600));
    Lease *light = made(START(.caller = in("a"), .ttl = 600));
    cr_assert_eq(write_mib(earlier, 8000), FROZEN_NONE);

    cr_assert_eq(write_mib(heavy, 16000), FROZEN_HOST_DISK);
    cr_assert_gt(disk_free_mib(), 1024 + 400);
    cr_assert_eq(write_mib(light, 100), FROZEN_NONE);
    cr_assert_eq(write_mib(earlier, 100), FROZEN_NONE);
    cr_assert_eq(supervisor_host_use(world.supervisor).frozen, 1);
    made(START(.caller = in("a"), .ttl = 600));

    answered(send_close(earlier));
    cr_assert_eq(write_mib(heavy, 1), FROZEN_NONE);
    world_pass(SECOND_MS);
    cr_assert_eq(COUNT("events WHERE type = 'frozen' AND details ->> 'frozen_cause' = 'host_disk'"), 1);
    cr_assert_eq(COUNT("events WHERE type = 'thawed'"), 1);
}

Test(disk, a_layer_that_changes_hands_is_no_write_and_excuses_none)
{
    begin_at("2027-03-10");
    world.disk_mib = 1024 + 600;
    Lease *idle = made(START(.ttl = 600));
    Lease *writer = made(START(.ttl = 600));
    machine_of(idle)->passed_bytes = 5000 * MIB;
    cr_assert_eq(write_mib(idle, 0), FROZEN_NONE);
    cr_assert_eq(used(LIMIT_DESKTOP_DISK_BYTES), 5000 * MIB);

    cr_assert_eq(write_mib(writer, 250), FROZEN_NONE);
    machine_of(writer)->passed_bytes = -250 * MIB;
    cr_assert_eq(write_mib(writer, 100), FROZEN_HOST_DISK);
}

Test(disk, the_host_is_unhealthy_while_its_own_disk_is_short)
{
    Refusal problem;
    begin_at("2027-03-10");
    set_limit(DEFAULT_WORKSPACE, LIMIT_DESKTOP_DISK_BYTES, 100 * MIB);
    cr_assert_eq(write_mib(made(START(.ttl = 600)), 1000), FROZEN_DISK_LIMIT);
    cr_assert(supervisor_is_healthy(world.supervisor, &problem));

    Lease *heavy = made(START(.caller = in("a"), .ttl = 600));
    world.disk_mib = 3000;
    cr_assert_eq(write_mib(heavy, 3000), FROZEN_HOST_DISK);
    cr_assert_not(supervisor_is_healthy(world.supervisor, &problem));
    answered(send_close(heavy));
    cr_assert(supervisor_is_healthy(world.supervisor, &problem));

    world.disk_mib = 1000;
    cr_assert_not(supervisor_is_healthy(world.supervisor, &problem));
}

Test(disk, light_writers_share_half_the_reserve)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 600));
    world.disk_mib = 512 + 20;
    cr_assert_eq(write_mib(desktop, 20), FROZEN_NONE);
    cr_assert_eq(write_mib(desktop, 1), FROZEN_HOST_DISK);
}

Test(disk, a_limit_freezes_only_its_workspace_through_a_restart_and_until_a_reset)
{
    begin_at("2027-03-10");
    set_limit(DEFAULT_WORKSPACE, LIMIT_DESKTOP_DISK_BYTES, 100 * MIB);
    StartRequest request = start_of((StartRequest){.ttl = 3000});
    request.idle_timeout = 60;
    const Call *call = start_with(request);
    Lease *desktop = made(call);
    LeaseRecord first = desktop->record;
    cr_assert_eq(write_mib(desktop, 1000), FROZEN_DISK_LIMIT);
    cr_assert_eq(used(LIMIT_DESKTOP_DISK_BYTES), 100 * MIB);
    cr_assert_eq(write_mib(made(START(.caller = in("a"), .ttl = 600)), 1000), FROZEN_NONE);
    refused_by(START(.ttl = 600), "desktop_disk_bytes");

    restart();
    world_pass(10 * MINUTE_MS);
    disk_measure();
    desktop = supervisor_find_lease(world.supervisor, first.id);
    cr_assert(desktop && machine_of(desktop)->is_frozen, "it is neither idle nor thawed");

    Call *reset = call_new(VERB_RESET, first.id);
    supervisor_reset(world.supervisor, desktop, NULL, call_reply(reset));
    made(reset);
    cr_assert_eq(write_mib(desktop, 1), FROZEN_NONE);
    cr_assert_eq(used(LIMIT_DESKTOP_DISK_BYTES), MIB);
}

Test(disk, a_failed_write_is_tried_again_and_an_episode_that_ends_frozen_is_invalid)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 600));
    disk_hold_write(desktop->record.desktop.machine);
    cr_assert_eq(write_mib(desktop, 1), FROZEN_HOST_DISK);
    world_pass(5 * SECOND_MS);
    cr_assert_eq(write_mib(desktop, 1), FROZEN_NONE);

    disk_hold_write(desktop->record.desktop.machine);
    json_auto_t *scoring = json_pack("{sf}", "reward", 1.0);
    cr_assert_eq(answered(send_verify(desktop, scoring))->refusal.code, REFUSAL_OVERLOADED);
    answered(send_close(desktop));
    cr_assert_eq(COUNT("episodes WHERE invalid_cause = 'host'"), 1);
}

static void hold_for(const Lease *desktop, int64_t ms)
{
    disk_hold_write(desktop->record.desktop.machine);
    world_pass(ms);
    disk_measure();
}

Test(disk, an_episode_that_loses_over_a_tenth_of_its_lifetime_is_invalid)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 600));
    hold_for(desktop, 30 * SECOND_MS);
    hold_for(desktop, 30 * SECOND_MS);
    cr_assert(episode_is_open(&desktop->record.desktop.episode));
    hold_for(desktop, 5 * SECOND_MS);
    cr_assert_eq(desktop->record.desktop.episode.invalid_cause, INVALID_HOST);
}

Test(disk, only_the_desktop_that_used_up_the_limit_is_blamed_for_it)
{
    begin_at("2027-03-10");
    set_limit(DEFAULT_WORKSPACE, LIMIT_DESKTOP_DISK_BYTES, 100 * MIB);
    Lease *heavy = made(START(.ttl = 600));
    Lease *light = made(START(.ttl = 600));
    cr_assert(write_mib(heavy, 200) && write_mib(light, 1));
    send_close(light);
    send_close(heavy);
    cr_assert_eq(light->record.desktop.episode.invalid_cause, INVALID_HOST);
    cr_assert_eq(heavy->record.desktop.episode.invalid_cause, INVALID_GUEST);
}

Test(disk, a_task_whose_lease_a_freeze_has_used_up_is_prepared_again)
{
    begin_at("2027-03-10");
    TaskRequest task = {"one", "default", .setup = "10", .ttl = 60};
    made(send_run(&(RunRequest){in(DEFAULT_WORKSPACE), .name = "run", .copies = 1, .tasks = &task, .task_count = 1}));
    world_pass(SECOND_MS);
    disk_hold_write(machines.items[0].id);
    world_pass(2 * MINUTE_MS);
    cr_assert_eq(COUNT("resources WHERE close_cause = 'ttl'"), 1);
    cr_assert_eq(COUNT("tasks WHERE failure IS NULL AND snapshot IS NOT NULL"), 1);
}

/* Whether the parent lives, and else that all its copies do. */
static bool parent_lives(const char *id, int64_t copies)
{
    world_pass(5 * SECOND_MS);
    bool lives = sql_number("SELECT status = 'ready' FROM resources WHERE id = ?1", id, NULL);
    cr_assert_eq(COUNT("resources WHERE status = 'ready'"), lives ? 1 : copies);
    cr_assert_eq((int64_t)machines.count, lives ? 1 : copies);
    return lives;
}

static void crash(Call *call)
{
    world_crash();
    world_start();
}

static void fail_commits_and_crash(Call *call)
{
    world.faults.commits_fail = true;
    answered(call);
    world_crash();
    world.faults.commits_fail = false;
    world_start();
}

static void fail_starts(Call *call)
{
    world.faults.failing_starts = 9;
    answered(call);
    world.faults.failing_starts = 0;
}

Test(heirs, whatever_happens_at_any_moment_the_parent_or_its_copies_exist)
{
    void (*const mishaps[])(Call *) = {crash, fail_commits_and_crash, fail_starts, call_withdraw};
    begin_at("2027-03-10");
    for (size_t i = 0; i < ARRAY_LENGTH(mishaps); i++) {
        int outcomes[2] = {0};
        for (int64_t ms = 0; ms < 210; ms += ms < 5 || ms > 195 ? 1 : 24) {
            LeaseRecord parent = made(START(.ttl = 600))->record;
            Call *call = START(.parent = supervisor_find_lease(world.supervisor, parent.id), .count = 2,
                               .close_parent = true, .ttl = 600);
            world_pass(ms);
            mishaps[i](call);
            outcomes[parent_lives(parent.id, 2)]++;
            FOR_EACH_LIVE (lease, world.supervisor, NULL)
                send_close(lease);
            world_pass(SECOND_MS);
        }
        cr_assert(outcomes[true] > 0 && outcomes[false] > 0);
    }
}

Test(heirs, copies_that_could_not_be_recorded_at_once_have_their_receipt)
{
    begin_at("2027-03-10");
    const Call *call = START(.parent = made(START(.ttl = 600)), .close_parent = true, .ttl = 600);
    world_pass(150);
    world.faults.commits_fail = true;
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_UNAVAILABLE);
    world.faults.commits_fail = false;
    world_pass(2 * SECOND_MS);
    cr_assert_eq(COUNT("receipts JOIN resources ON id = answer WHERE parent IS NOT NULL AND status = 'ready'"), 1);
}

Test(heirs, a_parent_that_expires_after_the_capture_leaves_its_slot_to_its_copy)
{
    begin_at("2027-03-10");
    set_slots(1);
    Lease *parent = made(START(.ttl = 10));
    const Call *other = START(.caller = in("a"), .ttl = 600, .wait_ms = 30 * SECOND_MS);
    world_pass_until("2027-03-10T00:00:09.850Z");
    made(START(.parent = parent, .close_parent = true, .ttl = 600));
    cr_assert_eq(COUNT("resources WHERE close_cause = 'ttl'"), 1);
    refused_by(other, "max_desktops");
}

/* A micro is 12.5 ms of a desktop, and what has been spent is rounded to one. */
static void require_stop_at(const Lease *desktop, const char *date)
{
    cr_assert_leq(labs(machine_of(desktop)->stops_at_ns / MILLISECOND_NS - date_ms(date)), 13);
}

static void stay_down(int64_t ms)
{
    world_stop();
    world_pass(ms);
    world_start();
    world_pass(SECOND_MS);
}

Test(deadlines, a_lease_stops_and_is_charged_to_its_end)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.ttl = 10));
    made(send_amend(&(Caller){.workspace = desktop->holdings->workspace}, desktop, &(Terms){.ttl = &(int64_t){20}}));
    require_stop_at(desktop, "2027-03-10T00:00:22Z");
    stay_down(75 * SECOND_MS);
    cr_assert_eq(COUNT("resources WHERE close_cause = 'ttl' AND closed_at_ms - created_at_ms = 20000"), 1);
    cr_assert_eq(used(LIMIT_SPEND_CAP_MICROS), 20 * 80);
    cr_assert_eq(used(LIMIT_VCPU_SECONDS_PER_DAY), 20 * 4);
}

Test(deadlines, a_desktop_has_its_own_before_its_start_is_over)
{
    begin_at("2027-03-10");
    START(.ttl = 20);
    world_pass(50);
    cr_assert_not(machines.items[0].is_started);
    require_stop_at(supervisor_next_live(world.supervisor, NULL, NULL), "2027-03-10T00:00:22Z");
}

Test(deadlines, a_spend_cap_is_foreseen_with_the_leases_that_end_before_it)
{
    begin_at("2027-03-10");
    set_limit(DEFAULT_WORKSPACE, LIMIT_SPEND_CAP_MICROS, 2000);
    const Call *brief = START(.ttl = 5);
    Lease *desktop = made(START(.ttl = 600));
    made(brief);
    require_stop_at(desktop, "2027-03-10T00:00:22Z");
    stay_down(75 * SECOND_MS);
    cr_assert_eq(COUNT("resources WHERE close_cause = 'budget'"), 1);
    cr_assert_eq(used(LIMIT_SPEND_CAP_MICROS), 2000);
}

Test(deadlines, starts_that_a_crash_would_undo_do_not_bring_one_forward)
{
    begin_at("2027-03-10");
    set_limit(DEFAULT_WORKSPACE, LIMIT_SPEND_CAP_MICROS, 8000);
    Lease *desktop = made(START(.ttl = 600));
    START(.parent = desktop, .count = 7, .ttl = 600);
    world_pass(1);
    cr_assert_gt(machine_of(desktop)->stops_at_ns / MILLISECOND_NS, date_ms("2027-03-10T00:01:41Z"));
}

Test(deadlines, a_cap_that_is_renewed_meanwhile_is_reached_in_the_next_period)
{
    begin_at("2027-03-31T23:59:40Z");
    set_limit(DEFAULT_WORKSPACE, LIMIT_SPEND_CAP_MICROS, 2000);
    Lease *desktop = made(START(.ttl = 600));
    require_stop_at(desktop, "2027-04-01T00:00:27Z");
    stay_down(30 * SECOND_MS);
    cr_assert_eq(used(LIMIT_MAX_LIVE_COMPUTERS), 1);
    stay_down(30 * SECOND_MS);
    cr_assert_eq(used(LIMIT_SPEND_CAP_MICROS), 2000);
}

Test(captures, they_are_metered_through_a_crash_and_one_at_most_passes_the_limit)
{
    begin_at("2027-03-10");
    set_limit(DEFAULT_WORKSPACE, LIMIT_STORAGE_BYTES, 1);
    set_limit(DEFAULT_WORKSPACE, LIMIT_MAX_STATE_TTL, 7200);
    TaskRequest tasks[] = {{"one", "default", .ttl = 60}, {"two", "default", .ttl = 60}};
    RunRequest request = {in(DEFAULT_WORKSPACE), .name = "run",   .copies = 1,
                          .tasks = tasks,        .task_count = 2, .idle_timeout = LEASE_SECONDS_MAX};
    made(send_run(&request));
    world_pass(90 * SECOND_MS);
    cr_assert_eq(machines.snapshot_count, 1);
    world_crash();
    world_pass(90 * SECOND_MS);
    world_start();
    cr_assert_eq(used(LIMIT_STORAGE_BYTES), machines.snapshots[0].size_bytes);

    world_pass(2 * HOUR_MS + MINUTE_MS);
    cr_assert_eq(COUNT("runs WHERE status = 'running'"), 0);
    cr_assert_eq(machines.snapshot_count, 0);
    cr_assert_eq(sql_number("SELECT sum(end_ms - start_ms) / 60000 FROM ledger WHERE kind = 'capture'", NULL, NULL),
                 122);
}

Test(deletions, one_that_cannot_be_recorded_is_undone)
{
    begin_at("2027-03-10");
    Caller caller = in(DEFAULT_WORKSPACE);
    Lease *state = made(send_save(&caller, made(START(.ttl = 600)), 0));
    world.faults.commits_fail = true;
    cr_assert_eq(answered(send_close(state))->refusal.code, REFUSAL_UNAVAILABLE);
    world.faults.commits_fail = false;
    world_pass(2 * MINUTE_MS);
    made(START(.parent = state, .ttl = 600));
    cr_assert_eq(COUNT("events WHERE type = 'closed'"), 0);
}
