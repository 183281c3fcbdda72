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
        Demand demand = {.asks = {[LIMIT_MAX_LIVE_COMPUTERS] = count, [LIMIT_DESKTOP_DISK_BYTES] = 1},
                         .copies = 1,
                         .memory_mib = memory_mib};
        if (admits(facts, &demand, CHECK_ALL, &refusal))
            allowed = count;
        else
            refused = count;
    }
    const char *setting = refusal.source.setting;
    if (text_equal(setting, "max_desktops") || text_equal(setting, limit_rows[LIMIT_MAX_LIVE_COMPUTERS].name))
        return (DesktopBound){allowed, refusal.excess.max, refusal.source};
    bool is_hosts = refusal.source.level == LEVEL_HOST;
    int64_t live = is_hosts ? facts->host.desktops : facts->workspace.used[LIMIT_MAX_LIVE_COMPUTERS];
    return (DesktopBound){allowed, live + allowed, refusal.source};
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
