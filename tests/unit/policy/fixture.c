#include "fixture.h"

#include <deskd/config.h>
#include <deskd/cost.h>

static HostCaps caps;
static WorkspaceRecord terms;

AdmissionFacts fresh_standing(void)
{
    caps = config_initial("").caps;
    terms = workspace_record_new("acme", 0);
    AdmissionFacts facts = {
        .now_ms = at("2028-02-28T22:00:00Z"),
        .key = {"k-1", .limits = limits_all(UNLIMITED)},
        .workspace = {"acme", .limits = limits_all(UNLIMITED)},
        .settings = &terms,
        .caps = &caps,
        .host = {.memory_total_mib = 65536, .memory_available_mib = 60000, .disk_available_mib = 100000},
        .switches.host_spend_cap_micros = UNLIMITED,
        .prices = prices_initial(),
    };
    facts.workspace.limits.value[LIMIT_SPEND_PERIOD] = PERIOD_MONTH;
    return facts;
}

HostCaps *standing_caps(void)
{
    return &caps;
}

WorkspaceRecord *standing_terms(void)
{
    return &terms;
}

Demand standard_start(const AdmissionFacts *facts, int64_t count, int64_t ttl)
{
    Demand demand;
    Refusal refusal;
    cr_assert(demand_of_copies(facts, &(CopiesWanted){.shape = {4, 4096, 0, 0}, count, ttl}, &demand, &refusal));
    return demand;
}
