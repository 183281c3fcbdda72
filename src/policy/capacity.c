#include <deskd/capacity.h>

#include <deskd/text.h>

typedef bool Admits(const AdmissionFacts *facts, const Demand *demand, Checks checks, Refusal *refusal);

static DesktopBound find_bound(Admits *admits, const AdmissionFacts *facts, int64_t memory_mib)
{
    /* A binary search for the fewest that are refused. They need not come in one fork, so `copies` is 1. */
    int64_t allowed = 0;
    Refusal refusal = {0};
    for (int64_t refused = facts->caps->max_desktops + 2; allowed + 1 < refused;) {
        int64_t count = (allowed + refused) / 2;
        Demand demand = {.asks[LIMIT_MAX_LIVE_COMPUTERS] = count, .copies = 1, .memory_mib = memory_mib};
        if (admits(facts, &demand, CHECK_ALL, &refusal))
            allowed = count;
        else
            refused = count;
    }
    bool counts_desktops = refusal.source.level != LEVEL_HOST || text_equal(refusal.source.setting, "max_desktops");
    return (DesktopBound){allowed, counts_desktops ? refusal.excess.max : facts->host.desktops + allowed,
                          refusal.source};
}

DesktopBound capacity_of_caller(const AdmissionFacts *facts, int64_t memory_mib)
{
    WorkspaceRecord settings = *facts->settings;
    *settings.suspended_reason = '\0';
    AdmissionFacts unsuspended = *facts;
    unsuspended.settings = &settings;
    return find_bound(admission_allows, &unsuspended, memory_mib);
}

DesktopBound capacity_of_host(const AdmissionFacts *facts, int64_t memory_mib)
{
    return find_bound(admission_host_allows, facts, memory_mib);
}
