/* Who gets which network, and how its bytes are counted. After every step, each machine must have its record's. */
#include <string.h>

#include "scenario.h"

#define LISTED "example.com"
#define PUBLIC "*"
#define WITH(rules) .sets_network = true, .network = {rules}
#define KIB INT64_C(1024)
#define MIB (1024 * KIB)

TestSuite(network, .fini = world_close);

static const char *rules_of(const Lease *desktop)
{
    return machine_find(desktop->record.desktop.machine)->rules;
}

static Call *patch(Lease *desktop, const char *rules)
{
    Network network;
    TEXT_COPY(network.rules, rules);
    Call *call = send_amend(&(Caller){0}, desktop, &(Terms){.network = &network});
    check_step();
    return call;
}

static Call *reset(Lease *desktop, Lease *state)
{
    Call *call = call_new(VERB_RESET, desktop->record.id);
    supervisor_reset(world.supervisor, desktop, state, call_reply(call));
    return call;
}

static Lease *save(Lease *desktop)
{
    Caller caller = in(DEFAULT_WORKSPACE);
    return made(send_save(&caller, desktop, 0));
}

static Call *begin_run(TaskRequest task)
{
    return send_run(&(RunRequest){in(DEFAULT_WORKSPACE), .name = "run", .copies = 2, .tasks = &task, .task_count = 1});
}

static int64_t move(const Lease *desktop, int64_t bytes)
{
    return network_move(desktop->record.desktop.machine, bytes);
}

/* Rules */

Test(network, only_a_copy_of_a_desktop_inherits)
{
    begin_at("2027-03-10");
    Lease *parent = made(START(WITH(LISTED)));
    cr_assert_str_eq(rules_of(made(START(.parent = parent))), LISTED);
    cr_assert_str_eq(rules_of(made(START(.parent = parent, WITH("")))), "");
    cr_assert_str_eq(rules_of(made(START(.parent = parent, WITH(PUBLIC)))), PUBLIC);
    Lease *state = save(parent);
    cr_assert_str_eq(rules_of(made(START(.parent = state))), "");
    cr_assert_str_eq(rules_of(made(START(.parent = state, WITH(PUBLIC)))), PUBLIC);
    cr_assert_str_eq(rules_of(made(START(.count = 1))), "");
    cr_assert_str_eq(rules_of(made(START(.parent = parent, .close_parent = true))), LISTED);
}

Test(network, a_reset_a_clean_copy_and_a_restart_keep_the_present_rules)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(WITH(PUBLIC)));
    Lease *state = save(desktop);
    Call *resetting = reset(desktop, state);
    world_pass(50);
    made(patch(desktop, LISTED));
    cr_assert_str_eq(rules_of(made(resetting)), LISTED);

    json_auto_t *scoring = json_pack("{ss s[s]}", "command", "5", "files", "answer");
    const Call *verifying = send_verify(desktop, scoring);
    world_pass(4 * SECOND_MS);
    cr_assert_str_eq(machine_find(desktop->other_machine)->rules, LISTED);
    made(verifying);

    /* A change whose commit never began. */
    patch(desktop, PUBLIC);
    world_crash();
    world_start();
    cr_assert_str_eq(machines.items[0].rules, LISTED);
}

Test(network, a_waiting_fork_inherits_what_its_parent_has_by_then)
{
    begin_at("2027-03-10");
    set_slots(1);
    Lease *parent = made(START(WITH(PUBLIC)));
    const Call *inheriting = START(.parent = parent, .wait_ms = MINUTE_MS);
    const Call *asking = START(WITH(PUBLIC), .wait_ms = MINUTE_MS);
    made(patch(parent, LISTED));
    set_limit(DEFAULT_WORKSPACE, LIMIT_MAX_NETWORK, REACH_LISTED);
    set_slots(3);
    cr_assert_str_eq(rules_of(made(inheriting)), LISTED);
    refused_by(asking, "max_network");
}

Test(network, whatever_comes_from_an_image_without_a_device_is_told_to_rebuild)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.image = "small", WITH("")));
    Lease *state = save(desktop);
    const Call *calls[] = {
        START(.image = "small", WITH(LISTED)),
        START(.parent = desktop, WITH(LISTED)),
        START(.parent = state, WITH(LISTED)),
        patch(desktop, LISTED),
        begin_run((TaskRequest){"task", "small", .network = &(Network){LISTED}}),
        begin_run((TaskRequest){"task", .state = state->record.id, .network = &(Network){LISTED}}),
    };
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++) {
        cr_assert_eq(calls[i]->refusal.code, REFUSAL_CONFLICT, "%zu", i);
        cr_assert(strstr(calls[i]->refusal.message, "deskctl image build small"), "%s", calls[i]->refusal.message);
    }
    cr_assert_eq(answered(reset(made(START(WITH(LISTED))), state))->refusal.code, REFUSAL_CONFLICT);
    made(patch(desktop, ""));
}

Test(network, without_a_gateway_it_can_be_taken_but_not_given)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(WITH(LISTED)));
    world.faults.gateways_fail = true;
    const Refusal *refusal = &patch(desktop, PUBLIC)->refusal;
    cr_assert(refusal->code == REFUSAL_UNAVAILABLE && strstr(refusal->message, "gateway"), "%s", refusal->message);
    cr_assert_str_eq(rules_of(made(patch(desktop, ""))), "");
}

Test(network, a_task_has_it_for_its_setup_and_its_copies_even_across_a_restart)
{
    begin_at("2027-03-10");
    TaskRequest task = {"task", "default", .setup = "3", .command = "5", .ttl = 60, .network = &(Network){PUBLIC}};
    set_limit(DEFAULT_WORKSPACE, LIMIT_MAX_NETWORK, REACH_LISTED);
    refused_by(begin_run(task), "max_network");
    cr_assert_eq(COUNT("runs"), 0);

    task.network = &(Network){LISTED};
    made(begin_run(task));
    world_pass(6 * SECOND_MS);
    restart();
    world_pass(MINUTE_MS);
    cr_assert_eq(COUNT("runs WHERE status = 'finished'"), 1);
    cr_assert_eq(COUNT("resources WHERE network = '" LISTED "'"), 5);
    cr_assert_eq(COUNT("resources"), 5);
}

Test(network, a_change_is_one_event_and_no_change_is_none)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.count = 1));
    made(patch(desktop, PUBLIC));
    made(patch(desktop, PUBLIC));
    made(send_amend(&(Caller){0}, desktop, &(Terms){.extend_by = 1}));
    cr_assert_str_eq(rules_of(desktop), PUBLIC);
    cr_assert_str_eq(sql_text("SELECT group_concat(json_extract(details, '$.network', '$.cause')) FROM events"
                              " WHERE type = 'network_changed'",
                              NULL, NULL),
                     "[\"public\",\"client\"]");
}

Test(network, changes_whose_commit_fails_are_undone_without_an_event)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(.count = 1));
    world.faults.commits_fail = true;
    patch(desktop, LISTED);
    cr_assert_eq(answered(patch(desktop, PUBLIC))->refusal.code, REFUSAL_UNAVAILABLE);
    cr_assert_str_eq(rules_of(desktop), "");
    world.faults.commits_fail = false;
    world_pass(2 * SECOND_MS);
    cr_assert_eq(COUNT("resources WHERE network IS NULL"), 1);
    cr_assert_eq(COUNT("events WHERE type = 'network_changed'"), 0);
}

Test(network, an_undo_does_not_bring_back_what_max_network_now_forbids)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(WITH(PUBLIC)));
    world.faults.commits_fail = true;
    const Call *narrowing = patch(desktop, LISTED);
    Tier *tier = (Tier *)tier_find(&world.caps.tiers, DEFAULT_TIER);
    tier->ceilings.value[LIMIT_MAX_NETWORK] = REACH_LISTED;
    supervisor_set_caps(world.supervisor, &world.caps);
    cr_assert_eq(answered(narrowing)->refusal.code, REFUSAL_UNAVAILABLE);
    cr_assert_str_eq(rules_of(desktop), "");
    world.faults.commits_fail = false;
    world_pass(2 * SECOND_MS);
}

typedef enum Lowering {
    BY_OWN_LIMIT,
    BY_CEILING,
    BY_TIER,
    BY_RELOAD,
    BY_RESTART,
    LOWERING_COUNT,
} Lowering;

static void lower_to_listed(Lowering how)
{
    WorkspaceRecord record = *workspace_record(in("a").workspace);
    Tier *tier = (Tier *)tier_find(&world.caps.tiers, DEFAULT_TIER);
    record.limits.value[LIMIT_MAX_NETWORK] = how == BY_OWN_LIMIT ? REACH_LISTED : REACH_PUBLIC;
    record.overrides.value[LIMIT_MAX_NETWORK] = how == BY_CEILING ? REACH_LISTED : FROM_TIER;
    TEXT_COPY(record.tier, how == BY_TIER ? "verified" : DEFAULT_TIER);
    answered(send_workspace(&record, NULL));
    if (how == BY_RELOAD || how == BY_RESTART)
        tier->ceilings.value[LIMIT_MAX_NETWORK] = REACH_LISTED;
    if (how == BY_RELOAD)
        supervisor_set_caps(world.supervisor, &world.caps);
    if (how == BY_RESTART) {
        world_crash();
        world_start();
    }
}

Test(network, lowering_max_network_in_any_way_takes_it_from_those_that_exceed_it)
{
    for (Lowering how = 0; how < LOWERING_COUNT; how++) {
        if (how > 0)
            world_close();
        begin_at("2027-03-10");
        made(START(.caller = in("a"), WITH(LISTED)));
        made(START(.caller = in("a"), WITH(PUBLIC)));
        lower_to_listed(how);
        cr_assert(text_equal(machines.items[0].rules, LISTED) && !*machines.items[1].rules, "%d", how);

        const Call *refused = START(.caller = in("a"), WITH(PUBLIC));
        refused_by(refused, "max_network");
        cr_assert(strstr(refused->refusal.message, "\"listed hosts\" as its widest network"));
        cr_assert_eq(refused->refusal.source.is_ceiling, how != BY_OWN_LIMIT);
        refused_by(patch(supervisor_find_lease(world.supervisor, machines.items[1].desktop), PUBLIC), "max_network");
        world_pass(SECOND_MS);
        cr_assert_eq(COUNT("events WHERE details ->> 'cause' = 'max_network'"), 1);
        cr_assert_eq(COUNT("resources WHERE status = 'ready' AND network IS NULL"), 1);
    }
}

Test(network, an_owner_sets_max_network_only_up_to_the_ceiling)
{
    begin_at("2027-03-10");
    lower_to_listed(BY_CEILING);
    const Reach asked[] = {REACH_NONE, REACH_LISTED, REACH_PUBLIC};
    for (size_t i = 0; i < ARRAY_LENGTH(asked); i++) {
        WorkspaceRecord record = *workspace_record(in("a").workspace);
        record.limits.value[LIMIT_MAX_NETWORK] = asked[i];
        Call *call = call_new(VERB_SETTING, "");
        supervisor_change_workspace(world.supervisor, ROLE_OWNER, &record, NULL, &call->audit, call_reply(call));
        cr_assert_str_eq(answered(call)->refusal.message,
                         asked[i] < REACH_PUBLIC ? ""
                                                 : "the widest network cannot be \"any public address\": its ceiling "
                                                   "is \"listed hosts\". Only the operator can raise that.");
        cr_assert_eq(!answered(START(.caller = in("a"), WITH(LISTED)))->refusal.code, asked[i] != REACH_NONE);
    }
}

/* Bytes */

Test(network, the_last_bytes_of_every_machine_count)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(WITH(PUBLIC)));
    move(desktop, 1);
    made(reset(desktop, NULL));

    json_auto_t *scoring = json_pack("{ss s[s]}", "command", "5", "files", "answer");
    const Call *verifying = send_verify(desktop, scoring);
    world_pass(4 * SECOND_MS);
    network_move(desktop->other_machine, 20);
    machine_die(desktop->other_machine, false);
    answered(verifying);

    move(desktop, 300);
    Lease *heir = made(START(.parent = desktop, .close_parent = true));
    move(heir, 4000);
    machine_die(heir->record.desktop.machine, false);
    Lease *last = made(START(WITH(PUBLIC)));
    move(last, 50000);
    made(send_close(last));
    cr_assert_str_eq(sql_text("SELECT group_concat(network_bytes) FROM resources", NULL, NULL), "321,4000,50000");
    cr_assert_eq(used(LIMIT_NETWORK_BYTES_PER_MONTH), 54321);
    check_books();
}

Test(network, bytes_counted_just_as_a_minute_and_a_lease_end_have_a_row)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(WITH(PUBLIC), .ttl = 60));
    world_pass_until("2027-03-10T00:00:59.999Z");
    machine_find(desktop->record.desktop.machine)->untaken_bytes = 7;
    world_pass(SECOND_MS);
    cr_assert_eq(COUNT("ledger WHERE start_ms = end_ms AND network_bytes = 7"), 1);
}

Test(network, a_crash_keeps_the_running_minutes_bytes_and_those_moved_meanwhile)
{
    begin_at("2027-03-10");
    Lease *desktop = made(START(WITH(PUBLIC)));
    move(desktop, 1);
    world_pass(MINUTE_MS);
    move(desktop, 20);
    world_pass(3 * SECOND_MS);
    world_crash();
    network_move(machines.items[0].id, 300);
    world_start();
    world_pass(2 * SECOND_MS);
    cr_assert_eq(used(LIMIT_NETWORK_BYTES_PER_MONTH), 321);
    cr_assert_eq(COUNT("resources WHERE network_bytes = 321"), 1);
}

Test(network, traffic_costs_one_commit_a_second_and_is_not_use)
{
    begin_at("2027-03-10");
    set_limit(DEFAULT_WORKSPACE, LIMIT_NETWORK_BYTES_PER_MONTH, 1024 * MIB);
    const Lease *desktop = made(START(WITH(PUBLIC), .count = 4));
    world_pass(2 * SECOND_MS);
    int64_t last_used_at_ms = desktop->record.desktop.last_used_at_ms;
    int64_t commits = world.commits;
    for (size_t step = 0; step < 400; step++) {
        network_move(machines.items[step % 4].id, KIB);
        world_pass(25);
    }
    cr_assert_leq(world.commits - commits, 10);
    world_pass(3 * SECOND_MS);
    cr_assert_eq(sql_number("SELECT sum(network_bytes) FROM resources", NULL, NULL), 400 * KIB);
    cr_assert_eq(desktop->record.desktop.last_used_at_ms, last_used_at_ms);
}

Test(network, one_busy_machine_gets_exactly_all_that_is_left_until_the_month_turns)
{
    begin_at("2027-03-31T23:50:00Z");
    set_limit(DEFAULT_WORKSPACE, LIMIT_NETWORK_BYTES_PER_MONTH, 100 * MIB);
    Lease *busy = made(START(WITH(PUBLIC), .count = 4));
    made(START(.count = 1));
    cr_assert_eq(machines.items[0].allowed_bytes, 25 * MIB);
    cr_assert_eq(move(busy, 1024 * MIB), 100 * MIB);
    cr_assert_lt(times_happened("an allowance was used up"), 30);
    cr_assert_eq(network_move(machines.items[1].id, 1), 0);

    cr_assert_eq(refused_by(START(WITH(LISTED)), "network_bytes_per_month")->resets_at_ms, date_ms("2027-04-01"));
    refused_by(START(.parent = busy), "network_bytes_per_month");
    refused_by(patch(busy, LISTED), "network_bytes_per_month");
    made(START(.parent = busy, WITH("")));
    made(reset(busy, NULL));
    world_pass(2 * SECOND_MS);
    cr_assert_eq(COUNT("events WHERE type = 'warning' AND details ->> 'limit' = 'network_bytes_per_month'"), 2);

    set_limit(DEFAULT_WORKSPACE, LIMIT_NETWORK_BYTES_PER_MONTH, 100 * MIB + 5);
    cr_assert_eq(move(busy, MIB), 5);
    world_pass_until("2027-04-01T00:00:00.001Z");
    cr_assert_eq(move(busy, MIB), MIB);
    world_pass(2 * SECOND_MS);
    restart();
    cr_assert_eq(used(LIMIT_NETWORK_BYTES_PER_MONTH), MIB);
    cr_assert_eq(reported_network_bytes(DEFAULT_WORKSPACE, 0), 101 * MIB + 5);
}

Test(network, a_share_comes_free_when_a_machine_ends_or_loses_its_network)
{
    begin_at("2027-03-10");
    set_limit(DEFAULT_WORKSPACE, LIMIT_NETWORK_BYTES_PER_MONTH, 12 * MIB);
    made(START(WITH(PUBLIC)));
    const int64_t *allowed = &machines.items[0].allowed_bytes;
    Lease *second = made(START(WITH(PUBLIC)));
    const Call *resetting = reset(second, NULL);
    cr_assert_eq(*allowed, 4 * MIB);
    made(resetting);
    world_pass(1);
    cr_assert_eq(*allowed, 6 * MIB);
    made(patch(second, ""));
    cr_assert_eq(*allowed, 12 * MIB);
    set_limit(DEFAULT_WORKSPACE, LIMIT_NETWORK_BYTES_PER_MONTH, UNLIMITED);
    cr_assert_eq(*allowed, INT64_MAX);
}
