/* What a workspace is told about why nothing starts. */
#include <string.h>

#include "scenario.h"

TestSuite(obstacles, .fini = world_close);

static const Call *send_switches(Switches switches)
{
    Call *call = call_new(VERB_SETTING, "");
    supervisor_set_switches(world.supervisor, &switches, &call->audit, call_reply(call));
    return call;
}

#define OPEN ((Switches){ADMISSION_ALL, .host_spend_cap_micros = UNLIMITED})
#define STOPPED(who) ((Switches){who, UNLIMITED, .admission_reason = "new kernel"})

static const char *begin_run(const char *command)
{
    json_auto_t *checker = json_pack("{ss}", "command", "1");
    TaskRequest task = {.name = "task", .image = "default", .command = command, .verify = checker, .ttl = 600};
    const Call *call =
        send_run(&(RunRequest){in("default"), .name = "run", .copies = 1, .tasks = &task, .task_count = 1});
    made(call);
    return call->subject;
}

static void expect_run_waits(const char *id, WaitingCause cause, const char *reason)
{
    world_pass(5 * SECOND_MS);
    const RunRecord *run = supervisor_find_run(world.supervisor, in("default").workspace, id);
    Obstacle obstacle = supervisor_run_obstacle(world.supervisor, run);
    cr_assert_str_eq(obstacle.reason, reason);
    cr_assert_eq(obstacle.cause, cause);
}

Test(obstacles, a_run_says_what_it_waits_for_at_each_turn)
{
    begin_at("2027-03-10");
    set_slots(1);
    Lease *others = made(START(.caller = in("a"), .ttl = 600));
    const char *run = begin_run(NULL);
    expect_run_waits(run, WAITING_HOST_ROOM, "a free slot on the host");
    answered(send_switches(STOPPED(ADMISSION_NONE)));
    send_close(others);
    expect_run_waits(run, WAITING_ADMISSION, "the operator to allow new starts (new kernel)");
    answered(send_switches(OPEN));
    expect_run_waits(run, WAITING_WORKER, "a worker to claim a copy");
    Caller worker = in("default");
    made(send_claim(&worker, run, 0));
    expect_run_waits(run, WAITING_NONE, "");
}

Test(obstacles, a_run_waits_to_try_a_lost_copy_again)
{
    begin_at("2027-03-10");
    const char *id = begin_run("100");
    expect_run_waits(id, WAITING_NONE, "");
    machine_die(machines.items[0].id, false);
    world_pass(500);
    const RunRecord *run = supervisor_find_run(world.supervisor, in("default").workspace, id);
    cr_assert_eq(supervisor_run_obstacle(world.supervisor, run).cause, WAITING_RETRY);
}

static bool add_reason(void *list, const QueuedStart *start)
{
    return json_array_append_new(list, json_string(start->obstacle.reason)) == 0;
}

static void expect_queue(const char *workspace, const char *expected)
{
    json_auto_t *reasons = json_array();
    supervisor_list_queue(world.supervisor, in(workspace).workspace, add_reason, reasons);
    AUTO_FREE char *text = json_dumps(reasons, 0);
    cr_assert_str_eq(text, expected);
}

Test(obstacles, a_workspace_sees_its_own_queued_starts_and_what_holds_them_now)
{
    begin_at("2027-03-10");
    set_slots(2);
    set_limit("a", LIMIT_MAX_LIVE_COMPUTERS, 1);
    made(START(.caller = in("a"), .ttl = 600));
    made(START(.caller = in("b"), .ttl = 600));
    START(.caller = in("a"), .wait_ms = MINUTE_MS);
    START(.caller = in("b"), .wait_ms = MINUTE_MS);
    expect_queue("a", "[\"room under the workspace's limit of 1 live desktop\"]");
    expect_queue("b", "[\"a free slot on the host\"]");
    expect_queue("default", "[]");
    set_limit("a", LIMIT_MAX_LIVE_COMPUTERS, 2);
    world_pass(10);
    expect_queue("a", "[\"a free slot on the host\"]");
}

static bool is_stopped(const char *workspace, StopCause cause, const char *words)
{
    Caller caller = in(workspace);
    supervisor_catch_up(world.supervisor);
    AdmissionFacts facts = supervisor_admission_facts(world.supervisor, &caller);
    Stop stop;
    return stop_find(&facts, cause, &stop) && strstr(stop.reason, words);
}

#define EVENTS(type, workspace) COUNT("events WHERE type = '" type "' AND workspace = '" workspace "'")

Test(obstacles, those_whom_admission_stops_are_told_why_even_after_a_restart)
{
    begin_at("2027-03-10");
    WorkspaceRecord record = *workspace_record(in("b").workspace);
    TEXT_COPY(record.tier, INTERNAL_TIER);
    answered(send_workspace(&record, NULL));
    answered(send_switches(STOPPED(ADMISSION_INTERNAL)));
    answered(send_switches(STOPPED(ADMISSION_INTERNAL)));
    restart();
    cr_assert(is_stopped("a", STOP_ADMISSION, "(new kernel)") && !is_stopped("b", STOP_ADMISSION, ""));
    cr_assert(strstr(answered(START(.caller = in("a")))->refusal.message, "(new kernel)"));
    answered(send_switches(OPEN));
    cr_assert(!is_stopped("a", STOP_ADMISSION, ""));
    cr_assert(EVENTS("admission_changed", "a") == 2 && EVENTS("admission_changed", "b") == 0);
}

Test(obstacles, a_cap_that_has_closed_the_desktops_is_a_stop_until_its_period_ends)
{
    begin_at("2027-03-10");
    set_limit("a", LIMIT_SPEND_PERIOD, PERIOD_DAY);
    set_limit("a", LIMIT_SPEND_CAP_MICROS, 8000);
    answered(send_switches((Switches){ADMISSION_ALL, .host_spend_cap_micros = 80 * 600}));
    made(START(.caller = in("a"), .ttl = 590));
    world_pass(99 * SECOND_MS);
    cr_assert(!is_stopped("a", STOP_BUDGET, ""));
    world_pass(2 * SECOND_MS);
    cr_assert(is_stopped("a", STOP_BUDGET, "$0.008 a day is reached") && !is_stopped("b", STOP_BUDGET, ""));
    cr_assert(!is_stopped("b", STOP_HOST_BUDGET, ""));
    answered(send_switches((Switches){ADMISSION_ALL, .host_spend_cap_micros = 8000}));
    cr_assert(is_stopped("b", STOP_HOST_BUDGET, "") && !is_stopped("b", STOP_HOST_BUDGET, "$"));
    world_pass_until("2027-03-11");
    cr_assert(!is_stopped("a", STOP_BUDGET, ""));
}
