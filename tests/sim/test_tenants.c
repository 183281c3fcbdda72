/* What one workspace can take from the others, or learn of them. */
#include <string.h>

#include "scenario.h"

TestSuite(tenants, .fini = world_close);

static WorkspaceRecord record_of(const char *workspace)
{
    return *workspace_record(in(workspace).workspace);
}

static void change(const WorkspaceRecord *record)
{
    cr_assert_eq(answered(send_workspace(record, NULL))->refusal.code, REFUSAL_NONE);
}

static void set_tier(const char *workspace, const char *tier)
{
    WorkspaceRecord record = record_of(workspace);
    TEXT_COPY(record.tier, tier);
    change(&record);
}

static void set_suspended(const char *workspace, const char *reason)
{
    WorkspaceRecord record = record_of(workspace);
    TEXT_COPY(record.suspended_reason, reason);
    change(&record);
}

#define LIVE_STATES COUNT("resources WHERE kind = 'state' AND status != 'closed'")

Test(tenants, a_public_workspace_has_one_state_for_a_day_however_it_extends)
{
    begin_at("2027-03-10");
    set_tier("a", "public");
    Caller caller = in("a");
    Lease *desktop = made(START(.caller = caller, .ttl = 60));
    Lease *state = made(send_save(&caller, desktop, 0));
    refused_by(send_save(&caller, desktop, 0), "max_states");

    world_pass(DAY_MS - MINUTE_MS);
    made(send_amend(&caller, state, &(Terms){.ttl = &(int64_t){0}}));
    made(send_amend(&caller, state, &(Terms){.extend_by = 86400}));
    cr_assert_eq(LIVE_STATES, 1);
    world_pass(2 * MINUTE_MS);
    cr_assert_eq(LIVE_STATES, 0);
}

Test(tenants, states_from_before_a_ceiling_are_kept)
{
    begin_at("2027-03-10");
    Caller caller = in("a");
    Lease *desktop = made(START(.caller = caller, .ttl = 60));
    Lease *state = made(send_save(&caller, desktop, 0));
    made(send_save(&caller, desktop, 0));
    set_tier("a", "public");
    world_pass(2 * DAY_MS);
    made(send_amend(&caller, state, &(Terms){.name = "renamed"}));
    restart();
    world_pass(DAY_MS);
    cr_assert_eq(LIVE_STATES, 2);
}

Test(tenants, a_suspended_workspace_keeps_its_states_and_frees_their_slots)
{
    begin_at("2027-03-10");
    world.caps.max_states = 2;
    set_slots(4);
    Caller a = in("a");
    Caller b = in("b");
    Lease *of_a = made(START(.caller = a, .ttl = 600));
    Lease *of_b = made(START(.caller = b, .ttl = 600));
    Lease *state = made(send_save(&a, of_a, 0));
    made(send_save(&a, of_a, 0));
    refused_by(send_save(&b, of_b, 0), "max_states");

    set_suspended("a", "abuse");
    made(send_save(&b, of_b, 0));
    set_suspended("a", "");
    cr_assert_eq(LIVE_STATES, 3);
    refused_by(send_save(&b, of_b, 0), "max_states");
    made(START(.caller = a, .parent = state));
}

static Caller with_key(const char *workspace)
{
    KeyRecord key = {.limits = limits_all(UNLIMITED), .expires_at_ms = NEVER_MS};
    TEXT_COPY(key.workspace, workspace);
    answered(send_key(&key));
    Caller caller = in(workspace);
    TEXT_COPY(caller.key, key.id);
    return caller;
}

static Quote quote_for(Caller caller, int64_t ttl)
{
    Quote quote;
    StartRequest request = start_of((StartRequest){.caller = caller, .ttl = ttl});
    supervisor_quote(world.supervisor, &request, &quote);
    return quote;
}

static int64_t longest_allowed(Caller caller)
{
    int64_t ttl = 1000;
    while (quote_for(caller, ttl).refusal.code)
        ttl--;
    return ttl;
}

Test(tenants, the_hosts_spend_cap_tells_a_key_nothing_that_follows_what_others_spend)
{
    begin_at("2027-03-10");
    Call *call = call_new(VERB_SETTING, "");
    supervisor_set_switches(world.supervisor, &(Switches){ADMISSION_ALL, 80 * 1000, .host_spend_period = PERIOD_DAY},
                            &call->audit, call_reply(call));
    Caller tenant = with_key("a");
    made(START(.caller = in("b"), .ttl = 501));
    int64_t longest = longest_allowed(tenant);
    made(START(.caller = in("b"), .ttl = 5));
    cr_assert_eq(longest_allowed(tenant), longest);

    Quote before = quote_for(tenant, 900);
    made(START(.caller = in("b"), .ttl = 200));
    Quote after = quote_for(tenant, 900);
    cr_assert_str_eq(after.refusal.excess.limit, "host_spend_cap_micros");
    cr_assert_str_eq(after.refusal.message, before.refusal.message);
    cr_assert(after.refusal.excess.used == 0 && after.refusal.excess.max == 0 && after.choices.count == 0);
    cr_assert_gt(quote_for(in("a"), 900).choices.count, 0, "the operator has choices");
    world_pass(SECOND_MS);
    cr_assert_eq(COUNT("events WHERE type = 'warning' AND workspace IS NULL"), 1);
    cr_assert_eq(COUNT("events WHERE type = 'warning' AND workspace IS NOT NULL"), 0);
}

Test(tenants, an_untrusted_workspaces_metrics_do_not_follow_what_others_run)
{
    begin_at("2027-03-10");
    set_tier("a", "verified");
    made(START(.caller = in("a"), .ttl = 100));
    world_pass(200 * SECOND_MS);
    int64_t alone = supervisor_metrics(world.supervisor, in("a").workspace, NULL).host_cost_micros;
    made(START(.caller = in("b"), .ttl = 100));
    world_pass(200 * SECOND_MS);
    cr_assert_eq(supervisor_metrics(world.supervisor, in("a").workspace, NULL).host_cost_micros, alone);
    cr_assert_eq(alone, 100 * 80);
}
