#include <string.h>

#include <deskd/cost.h>

#include "fixture.h"

static Refusal judge(const AdmissionFacts *facts, Demand demand, Checks checks)
{
    Refusal refusal = {0};
    cr_assert_eq(admission_allows(facts, &demand, checks, &refusal), !refusal.code);
    return refusal;
}

static void expect(Refusal refusal, RefusalCode code, Level level, const char *limit)
{
    cr_assert_eq(refusal.code, code, "%s: %s", limit, refusal.message);
    cr_assert_eq(refusal.excess.level, level, "%s", refusal.message);
    cr_assert_str_eq(refusal.excess.limit, limit);
}

static void check_edge(LimitId id, Level level, int64_t max)
{
    const LimitRow *row = &limit_rows[id];
    AdmissionFacts facts = fresh_standing();
    Account *account = level == LEVEL_KEY ? &facts.key : &facts.workspace;
    account->limits.value[id] = max;
    standing_caps()->max_desktops = standing_caps()->max_states = 1000;
    Demand demand = {0};
    demand.asks[id] = row->rule == RULE_SIZE ? max : 1;
    account->used[id] = row->rule == RULE_SIZE || max == 0 ? 0 : max - 1;
    if (max > 0)
        cr_assert_eq(judge(&facts, demand, CHECK_ALL).code, REFUSAL_NONE, "%s", row->name);

    if (row->rule == RULE_SIZE)
        demand.asks[id]++;
    else
        account->used[id] = max;
    Refusal refusal = judge(&facts, demand, CHECK_ALL);
    expect(refusal, id == LIMIT_SPEND_CAP_MICROS ? REFUSAL_BUDGET_EXCEEDED : REFUSAL_QUOTA_EXCEEDED, level, row->name);
    cr_assert(refusal.excess.max == max && refusal.excess.used == account->used[id]);

    account->used[id] = max + 1;
    demand.asks[id] = 0;
    cr_assert_eq(judge(&facts, demand, CHECK_ALL).code, REFUSAL_NONE, "being over %s blocks other things", row->name);
}

Test(admission, every_limit_holds_at_its_exact_edge_from_zero_to_the_largest)
{
    const int64_t edges[] = {0, 1, 7, INT32_MAX, (int64_t)INT32_MAX + 1, LIMIT_VALUE_MAX};
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        for (size_t i = 0; i < sizeof(edges) / sizeof(*edges) && limit_rows[id].rule != RULE_SETTING; i++) {
            if (id == LIMIT_MAX_NETWORK && edges[i] >= REACH_PUBLIC)
                break; /* nothing asks for more */
            check_edge(id, LEVEL_WORKSPACE, edges[i]);
            if (limit_rows[id].on_keys)
                check_edge(id, LEVEL_KEY, edges[i]);
        }
    }
}

Test(admission, refusal_gives_both_numbers_and_the_time_to_the_reset)
{
    AdmissionFacts facts = fresh_standing();
    facts.workspace.limits.value[LIMIT_VCPU_SECONDS_PER_DAY] = 86400;
    facts.workspace.used[LIMIT_VCPU_SECONDS_PER_DAY] = 85000;
    facts.workspace.resets_at_ms[LIMIT_VCPU_SECONDS_PER_DAY] = at("2028-02-29");
    cr_assert_str_eq(judge(&facts, standard_start(&facts, 1, 600), CHECK_ALL).message,
                     "workspace \"acme\" has 1,400 left of its 86,400 vCPU-seconds a day and this asks for 2,400. The "
                     "quota resets in 2 h. Wait, ask for less, or have the limit on vCPU-seconds a day raised.");
}

Test(admission, key_answers_before_workspace_before_host)
{
    AdmissionFacts facts = fresh_standing();
    Demand demand = standard_start(&facts, 1, 60);
    facts.host.desktops = 10;
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_OVERLOADED, LEVEL_HOST, "max_desktops");
    facts.workspace.limits.value[LIMIT_MAX_VCPUS] = 3;
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_QUOTA_EXCEEDED, LEVEL_WORKSPACE, "max_vcpus");
    facts.key.limits.value[LIMIT_STARTS_PER_DAY] = 0;
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_QUOTA_EXCEEDED, LEVEL_KEY, "starts_per_day");
}

Test(admission, what_could_never_fit_is_not_worth_waiting_for)
{
    AdmissionFacts facts = fresh_standing();
    facts.host.desktops = 3;
    cr_assert_eq(judge(&facts, standard_start(&facts, 7, 60), CHECK_ALL).code, REFUSAL_NONE);
    cr_assert_eq(judge(&facts, standard_start(&facts, 8, 60), CHECK_QUOTAS).code, REFUSAL_NONE);
    expect(judge(&facts, standard_start(&facts, 8, 60), CHECK_ROOM), REFUSAL_OVERLOADED, LEVEL_HOST, "max_desktops");
    expect(judge(&facts, standard_start(&facts, 9, 60), CHECK_QUOTAS), REFUSAL_QUOTA_EXCEEDED, LEVEL_HOST,
           "max_fork_copies");
    standing_caps()->max_desktops = 4;
    expect(judge(&facts, standard_start(&facts, 5, 60), CHECK_QUOTAS), REFUSAL_QUOTA_EXCEEDED, LEVEL_HOST,
           "max_desktops");
}

Test(admission, the_largest_request_overflows_nothing)
{
    AdmissionFacts facts = fresh_standing();
    facts.prices = (Prices){1, 0, PRICE_MICROS_MAX, PRICE_NANOS_MAX, PRICE_NANOS_MAX, PRICE_MICROS_MAX};
    facts.workspace.limits.value[LIMIT_VCPU_SECONDS_PER_MONTH] = LIMIT_VALUE_MAX;
    facts.credit_micros = LIMIT_VALUE_MAX;
    Demand demand = standard_start(&facts, LIMIT_VALUE_MAX, INT64_MAX);
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_QUOTA_EXCEEDED, LEVEL_WORKSPACE, "vcpu_seconds_per_month");
}

Test(admission, host_keeps_its_reserves_of_memory_and_disk)
{
    AdmissionFacts facts = fresh_standing();
    Demand demand = standard_start(&facts, 1, 60);
    facts.host.disk_available_mib = 1023;
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_OVERLOADED, LEVEL_HOST, "disk");
    facts.host.memory_available_mib = 512;
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_OVERLOADED, LEVEL_HOST, "memory");

    facts = fresh_standing();
    facts.host.memory_promised_mib = 4 * 65536 - 4096;
    cr_assert_eq(judge(&facts, demand, CHECK_ALL).code, REFUSAL_NONE);
    facts.host.memory_promised_mib++;
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_OVERLOADED, LEVEL_HOST, "memory");
}

Test(admission, credit_lifts_the_workspaces_compute_quotas_and_nothing_else)
{
    AdmissionFacts facts = fresh_standing();
    Demand demand = standard_start(&facts, 1, 100);
    facts.workspace.limits.value[LIMIT_VCPU_SECONDS_PER_DAY] = 300;
    facts.workspace.limits.value[LIMIT_VCPU_SECONDS_PER_MONTH] = 200;
    facts.credit_micros = 50 * 80 - 1;
    cr_assert_eq(judge(&facts, demand, CHECK_ALL).code, REFUSAL_QUOTA_EXCEEDED);
    facts.credit_micros++;
    cr_assert_eq(judge(&facts, demand, CHECK_ALL).code, REFUSAL_NONE);

    facts.workspace.limits.value[LIMIT_SPEND_CAP_MICROS] = 0;
    cr_assert_eq(judge(&facts, demand, CHECK_ALL).code, REFUSAL_BUDGET_EXCEEDED);
    facts.key.limits.value[LIMIT_VCPU_SECONDS_PER_DAY] = 399;
    cr_assert_eq(judge(&facts, demand, CHECK_ALL).excess.level, LEVEL_KEY);
}

Test(admission, free_compute_is_still_held_to_its_quota)
{
    AdmissionFacts facts = fresh_standing();
    facts.prices = (Prices){0};
    facts.workspace.limits.value[LIMIT_VCPU_SECONDS_PER_DAY] = 3;
    cr_assert_eq(judge(&facts, standard_start(&facts, 1, 1), CHECK_ALL).code, REFUSAL_QUOTA_EXCEEDED);
}

Test(admission, host_cap_counts_the_request_and_spares_the_internal_tier)
{
    AdmissionFacts facts = fresh_standing();
    facts.switches.host_spend_cap_micros = 10000;
    facts.host.spend_micros = 2000;
    cr_assert_eq(judge(&facts, standard_start(&facts, 1, 100), CHECK_ALL).code, REFUSAL_NONE);
    Demand demand = standard_start(&facts, 1, 101);
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_BUDGET_EXCEEDED, LEVEL_HOST, "host_spend_cap_micros");
    TEXT_COPY(standing_terms()->tier, INTERNAL_TIER);
    cr_assert_eq(judge(&facts, demand, CHECK_ALL).code, REFUSAL_NONE);
    facts.switches.admission = ADMISSION_NONE;
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_QUOTA_EXCEEDED, LEVEL_HOST, "admission");
    cr_assert_eq(judge(&facts, (Demand){.asks[LIMIT_MAX_STATES] = 1}, CHECK_ALL).code, REFUSAL_NONE);
}

Test(admission, taking_a_parents_slot_needs_none_unless_it_is_another_keys)
{
    AdmissionFacts facts = fresh_standing();
    facts.host.desktops = 10;
    facts.key.limits.value[LIMIT_MAX_LIVE_COMPUTERS] = facts.key.used[LIMIT_MAX_LIVE_COMPUTERS] = 1;
    CopiesWanted wanted = {.shape = {4, 4096, 0, 0}, .count = 1, .ttl = 60, .close_parent = true};
    Demand demand;
    Refusal refusal;
    cr_assert(demand_of_copies(&facts, &wanted, &demand, &refusal));
    cr_assert_eq(judge(&facts, demand, CHECK_ALL).code, REFUSAL_NONE);
    facts.workspace.limits.value[LIMIT_MAX_LIVE_COMPUTERS] = 1;
    facts.workspace.used[LIMIT_MAX_LIVE_COMPUTERS] = 2;
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_QUOTA_EXCEEDED, LEVEL_WORKSPACE, "max_live_computers");
    cr_assert(strstr(judge(&facts, demand, CHECK_ALL).message, "has 2 live desktops and may have 1"));
    /* It may wait for others to close, but not for a limit that leaves no room for its own copy. */
    cr_assert_eq(judge(&facts, demand, CHECK_QUOTAS).code, REFUSAL_NONE);
    facts.workspace.limits.value[LIMIT_MAX_LIVE_COMPUTERS] = 0;
    expect(judge(&facts, demand, CHECK_QUOTAS), REFUSAL_QUOTA_EXCEEDED, LEVEL_WORKSPACE, "max_live_computers");
    demand.takes_over = true;
    expect(judge(&facts, demand, CHECK_ALL), REFUSAL_QUOTA_EXCEEDED, LEVEL_KEY, "max_live_computers");
}
