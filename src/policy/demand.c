#include <deskd/admission.h>

#include <sys/param.h>

#include <deskd/cost.h>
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

bool demand_of_wish(const Standing *standing, Wish *wish, Demand *demand, Refusal *refusal)
{
    *demand = (Demand){
        .asks[LIMIT_MAX_LIVE_COMPUTERS] = wish->count - wish->close_parent,
        .asks[LIMIT_MAX_RUN_PARALLELISM] = wish->in_run ? wish->count : 0,
        .copies = wish->count,
        .takes_over = wish->takes_over,
        .memory_mib = wish->shape.memory_mib,
    };
    bool granted = lease_grant_ttl(&standing->workspace.limits, wish->ttl, wish->shape.vcpus, &wish->ttl, refusal);
    demand_add_leases(demand, &standing->prices, &wish->shape, wish->ttl, wish->count);
    return granted;
}
