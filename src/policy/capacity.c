#include <deskd/capacity.h>

#include <sys/param.h>

#include <deskd/lease.h>
#include <deskd/text.h>

typedef bool Admits(const AdmissionFacts *facts, const Shape *shape, int64_t count, Refusal *refusal);

/* They need not come in one fork, so `copies` is 1. */
static Demand demand_of(const AdmissionFacts *facts, const Shape *shape, int64_t ttl, int64_t count)
{
    Demand demand = {.asks = {[LIMIT_MAX_LIVE_COMPUTERS] = count, [LIMIT_DESKTOP_DISK_BYTES] = 1},
                     .copies = 1,
                     .memory_mib = shape->memory_mib};
    demand_add_leases(&demand, &facts->prices, shape, ttl, count);
    return demand;
}

static bool caller_admits(const AdmissionFacts *facts, const Shape *shape, int64_t count, Refusal *refusal)
{
    int64_t ttl;
    if (!lease_grant_ttl(&facts->workspace.limits, 0, shape->vcpus, &ttl, refusal))
        return false;
    Demand demand = demand_of(facts, shape, ttl, count);
    return admission_allows(facts, &demand, CHECK_ALL, refusal);
}

static bool host_admits(const AdmissionFacts *facts, const Shape *shape, int64_t count, Refusal *refusal)
{
    /* The switches stop only what asks for time, so this does even where the workspace would grant none. */
    int64_t ttl;
    lease_grant_ttl(&facts->workspace.limits, 0, shape->vcpus, &ttl, &(Refusal){0});
    Demand demand = demand_of(facts, shape, MAX(ttl, 1), count);
    return admission_host_allows(facts, &demand, CHECK_ALL, refusal);
}

static LimitSource source_of(const AdmissionFacts *facts, const Refusal *refusal)
{
    const Excess *excess = &refusal->excess;
    if (refusal->source.setting)
        return refusal->source;
    /* Admission's only refusal that is not by a limit. */
    if (!excess->limit)
        return (LimitSource){LEVEL_WORKSPACE, .setting = SUSPENSION_SETTING};
    LimitId id;
    return excess->level != LEVEL_HOST && limit_find(excess->limit, &id)
               ? admission_source_of(facts, excess->level, id)
               : (LimitSource){excess->level, .setting = excess->limit};
}

static DesktopBound find_bound(Admits *admits, AdmissionFacts facts, const Shape *shape)
{
    Refusal refusal = {0};
    if (facts.key.name && admits(&facts, shape, 1, &refusal))
        facts.switches.host_spend_cap_micros = UNLIMITED;

    /* A binary search for the fewest that are refused. */
    int64_t allowed = 0;
    for (int64_t refused = facts.caps->max_desktops + 2; allowed + 1 < refused;) {
        int64_t count = (allowed + refused) / 2;
        if (admits(&facts, shape, count, &refusal))
            allowed = count;
        else
            refused = count;
    }
    LimitSource source = source_of(&facts, &refusal);
    if (text_equal(source.setting, "max_desktops") ||
        text_equal(source.setting, limit_rows[LIMIT_MAX_LIVE_COMPUTERS].name))
        return (DesktopBound){allowed, refusal.excess.max, source};
    const Account *account = source.level == LEVEL_KEY ? &facts.key : &facts.workspace;
    int64_t live = source.level == LEVEL_HOST ? facts.host.desktops : account->used[LIMIT_MAX_LIVE_COMPUTERS];
    return (DesktopBound){allowed, live + allowed, source};
}

DesktopBound capacity_of_caller(const AdmissionFacts *facts, const Shape *shape)
{
    return find_bound(caller_admits, *facts, shape);
}

DesktopBound capacity_of_host(const AdmissionFacts *facts, const Shape *shape)
{
    return find_bound(host_admits, *facts, shape);
}
