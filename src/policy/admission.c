/* What a request would take, and whether a key's and a workspace's limits allow that: one walk over the table each. */
#include <deskd/admission.h>

#include <sys/param.h>

#include <deskd/cost.h>
#include <deskd/figure.h>
#include <deskd/lease.h>

/* Stops growing far past every limit, and far below an overflow. */
static void add_times(int64_t *sum, int64_t each, int64_t count)
{
    *sum = (int64_t)MIN(*sum + (__int128)each * count, INT64_MAX / 4);
}

void demand_add_leases(Demand *demand, const Prices *prices, const Shape *shape, int64_t ttl, int64_t count)
{
    int64_t *asks = demand->asks;
    add_times(&asks[LIMIT_VCPU_SECONDS_PER_DAY], shape->vcpus * ttl, count);
    asks[LIMIT_VCPU_SECONDS_PER_MONTH] = asks[LIMIT_VCPU_SECONDS_PER_DAY];
    add_times(&asks[LIMIT_STARTS_PER_DAY], 1, count);
    asks[LIMIT_MAX_VCPUS] = MAX(asks[LIMIT_MAX_VCPUS], shape->vcpus);
    add_times(&demand->estimate_micros, cost_micros(prices, KIND_DESKTOP, shape, ttl * SECOND_MS), count);
    asks[LIMIT_SPEND_CAP_MICROS] = MAX(demand->estimate_micros, 1);
}

void demand_add_network(Demand *demand, Reach reach)
{
    demand->asks[LIMIT_MAX_NETWORK] = MAX(demand->asks[LIMIT_MAX_NETWORK], reach);
    demand->asks[LIMIT_NETWORK_BYTES_PER_MONTH] |= reach != REACH_NONE;
}

bool demand_of_copies(const AdmissionFacts *facts, CopiesWanted *wanted, Demand *demand, Refusal *refusal)
{
    *demand = (Demand){
        .asks[LIMIT_MAX_LIVE_COMPUTERS] = wanted->count - wanted->close_parent,
        .asks[LIMIT_MAX_RUN_PARALLELISM] = wanted->in_run ? wanted->count : 0,
        .asks[LIMIT_DESKTOP_DISK_BYTES] = 1,
        .copies = wanted->count,
        .takes_over = wanted->takes_over,
        .memory_mib = wanted->shape.memory_mib,
    };
    bool granted = lease_grant_ttl(&facts->workspace.limits, wanted->ttl, wanted->shape.vcpus, &wanted->ttl, refusal);
    demand_add_leases(demand, &facts->prices, &wanted->shape, wanted->ttl, wanted->count);
    demand_add_network(demand, wanted->reach);
    return granted;
}

Demand demand_of_resume(const Prices *prices, const LeaseRecord *desktop)
{
    const Shape *shape = &desktop->shape;
    int64_t vcpu_seconds = shape->vcpus * desktop->ttl - lease_ran_vcpu_seconds(desktop, 0);
    Demand demand = {
        .asks[LIMIT_MAX_LIVE_COMPUTERS] = 1,
        .asks[LIMIT_DESKTOP_DISK_BYTES] = 1,
        .asks[LIMIT_SPEND_CAP_MICROS] = 1,
        .asks[LIMIT_MAX_VCPUS] = shape->vcpus,
        .asks[LIMIT_VCPU_SECONDS_PER_DAY] = vcpu_seconds,
        .asks[LIMIT_VCPU_SECONDS_PER_MONTH] = vcpu_seconds,
        .copies = 1,
        .memory_mib = shape->memory_mib,
        .estimate_micros =
            cost_micros(prices, KIND_DESKTOP, shape, desktop->ttl * SECOND_MS - lease_ran_ms(desktop, 0)),
    };
    demand_add_network(&demand, network_reach(&desktop->desktop.network));
    return demand;
}

static Excess excess_of(const Account *account, Level level, const Demand *demand, LimitId id)
{
    int64_t asked = demand->asks[id] + (demand->takes_over && level == LEVEL_KEY && id == LIMIT_MAX_LIVE_COMPUTERS);
    return (Excess){level, limit_rows[id].name,      account->limits.value[id], account->used[id],
                    asked, account->resets_at_ms[id]};
}

static bool is_paid_by_credit(LimitId id)
{
    return id == LIMIT_VCPU_SECONDS_PER_DAY || id == LIMIT_VCPU_SECONDS_PER_MONTH;
}

static int64_t left_of(Excess excess)
{
    return excess.max == UNLIMITED ? UNLIMITED : MAX(0, excess.max - excess.used);
}

Reservation admission_reservation(const AdmissionFacts *facts, const Demand *demand)
{
    int64_t asked = demand->asks[LIMIT_VCPU_SECONDS_PER_DAY];
    int64_t over = 0;
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (is_paid_by_credit(id))
            over = MAX(over, demand->asks[id] - left_of(excess_of(&facts->workspace, LEVEL_WORKSPACE, demand, id)));
    /* Never nothing: at a price of zero, having no credit would lift the quota. */
    int64_t micros = over > 0 ? MAX(1, share_of(demand->estimate_micros, over, asked)) : 0;
    return (Reservation){
        .day_vcpu_seconds = asked, .month_vcpu_seconds = asked, .credit_vcpu_seconds = over, .credit_micros = micros};
}

LimitSource admission_source_of(const AdmissionFacts *facts, Level level, LimitId id)
{
    const Limits *in_force = &facts->workspace.limits;
    Limits ceilings = tier_ceilings(&facts->caps->tiers, facts->settings->tier, &facts->settings->overrides);
    bool periods_agree =
        id != LIMIT_SPEND_CAP_MICROS || limits_spend_period(&ceilings) == limits_spend_period(in_force);
    return (LimitSource){level, limit_rows[id].name,
                         .is_ceiling =
                             level == LEVEL_WORKSPACE && ceilings.value[id] == in_force->value[id] && periods_agree};
}

static bool refuse_budget(const AdmissionFacts *facts, Excess excess, Refusal *refusal)
{
    const char *period = period_names[limits_spend_period(&facts->workspace.limits)];
    return refuse_with_advice(refusal, REFUSAL_BUDGET_EXCEEDED, excess,
                              admission_source_of(facts, LEVEL_WORKSPACE, LIMIT_SPEND_CAP_MICROS),
                              "workspace \"%s\" has reached its spend cap: %s of %s this %s in measured cost (not "
                              "billed). Wait %s for the next %s",
                              facts->workspace.name, figure_money(excess.used).text, figure_money(excess.max).text,
                              period, figure_wait(excess.resets_at_ms - facts->now_ms).text, period);
}

static bool refuse_quota(const AdmissionFacts *facts, const Account *account, LimitId id, Excess excess,
                         Refusal *refusal)
{
    const LimitRow *row = &limit_rows[id];
    Figure max = limit_figure(id, excess.max);
    Figure requested = limit_figure(id, excess.requested);
    char fact[ERROR_MESSAGE_SIZE];
    char way_out[ERROR_MESSAGE_SIZE];
    if (id == LIMIT_MAX_NETWORK)
        TEXT_FORMAT(fact, "has %s as its widest network, and this one needs %s", max.text, requested.text);
    else if (row->rule == RULE_REACHED)
        TEXT_FORMAT(fact, "has used %s of its %s", limit_figure(id, excess.used).text,
                    limit_amount(id, excess.max).text);
    else if (row->rule == RULE_SIZE)
        TEXT_FORMAT(fact, "may have %s and this asks for %s", limit_amount(id, excess.max).text, requested.text);
    else if (excess.requested == 0)
        TEXT_FORMAT(fact, "has %s and may have %s, so none can be replaced by a copy",
                    limit_amount(id, excess.used).text, max.text);
    else
        TEXT_FORMAT(fact, "has %s left of its %s and this asks for %s", limit_figure(id, left_of(excess)).text,
                    limit_amount(id, excess.max).text, requested.text);

    if (excess.resets_at_ms)
        TEXT_FORMAT(way_out, "The quota resets in %s. Wait, ask for %s",
                    figure_wait(excess.resets_at_ms - facts->now_ms).text,
                    id == LIMIT_NETWORK_BYTES_PER_MONTH ? "the network \"none\"" : "less");
    else if (id == LIMIT_MAX_NETWORK)
        TEXT_COPY(way_out, excess.max == REACH_NONE ? "Ask for \"none\"" : "Allow only named sites and narrow ranges");
    else
        TEXT_COPY(way_out, row->rule == RULE_REACHED       ? "Delete some"
                           : excess.requested > excess.max ? "Ask for less"
                                                           : "End some");
    return refuse_with_advice(refusal, REFUSAL_QUOTA_EXCEEDED, excess, admission_source_of(facts, excess.level, id),
                              "%s \"%s\" %s. %s", level_names[excess.level], account->name, fact, way_out);
}

static bool account_allows(const AdmissionFacts *facts, Level level, const Demand *demand, Checks checks,
                           Refusal *refusal)
{
    const Account *account = level == LEVEL_KEY ? &facts->key : &facts->workspace;
    for (LimitId id = 0; account->name && id < LIMIT_COUNT; id++) {
        Excess excess = excess_of(account, level, demand, id);
        int64_t needed = limit_rows[id].rule == RULE_REACHED ? MIN(excess.requested, 1) : excess.requested;
        bool is_room = id == LIMIT_MAX_LIVE_COMPUTERS && MAX(excess.requested, 1) <= excess.max;
        /* Otherwise a workspace over a lowered count could renew its leases for ever, by forks that close their
         * parents. */
        bool renews = id == LIMIT_MAX_LIVE_COMPUTERS && demand->copies > 0 && excess.used > excess.max;
        if ((needed <= left_of(excess) && !renews) || !(checks & (is_room ? CHECK_ROOM : CHECK_QUOTAS)))
            continue;
        if (level == LEVEL_WORKSPACE && is_paid_by_credit(id) &&
            admission_reservation(facts, demand).credit_micros <= facts->credit_micros)
            continue;
        return id == LIMIT_SPEND_CAP_MICROS ? refuse_budget(facts, excess, refusal)
                                            : refuse_quota(facts, account, id, excess, refusal);
    }
    return true;
}

bool admission_allows(const AdmissionFacts *facts, const Demand *demand, Checks checks, Refusal *refusal)
{
    if (*facts->settings->suspended_reason && checks & CHECK_QUOTAS)
        return refuse(refusal, REFUSAL_WORKSPACE_SUSPENDED,
                      "workspace \"%s\" is suspended: %s. Only the operator can resume it.", facts->settings->name,
                      facts->settings->suspended_reason);
    return account_allows(facts, LEVEL_KEY, demand, checks, refusal) &&
           account_allows(facts, LEVEL_WORKSPACE, demand, checks, refusal) &&
           admission_host_allows(facts, demand, checks, refusal);
}
