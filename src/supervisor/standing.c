/* Where a key, a workspace and the host stand. It is counted afresh from the records each time, so it cannot drift. */
#include "run.h"

#include <sys/param.h>

static const Prices *current_prices(const Supervisor *supervisor)
{
    return &supervisor->prices[supervisor->price_count - 1];
}

Limits supervisor_ceilings(const Supervisor *supervisor, const Workspace *workspace)
{
    return tier_ceilings(&supervisor->caps.tiers, workspace->record.tier, &workspace->record.overrides);
}

static Limits limits_of(const Supervisor *supervisor, const Workspace *workspace, int64_t spent_micros[PERIOD_COUNT])
{
    int64_t open_micros = 0;
    FOR_EACH_LIVE (resource, supervisor)
        open_micros += resource->workspace == workspace ? meter_open_micros(supervisor, resource) : 0;
    for (Period period = 0; period < PERIOD_COUNT; period++)
        spent_micros[period] = spend_micros(&workspace->spend, period, supervisor->now_ms) + open_micros;
    Limits ceilings = supervisor_ceilings(supervisor, workspace);
    return limits_in_force(&workspace->record.limits, &ceilings, spent_micros);
}

Windows workspace_windows(const Supervisor *supervisor, const Workspace *workspace)
{
    Limits ceilings = supervisor_ceilings(supervisor, workspace);
    Limits limits = limits_in_force(&workspace->record.limits, &ceilings, (int64_t[PERIOD_COUNT]){0});
    Windows windows = tally_windows(&workspace->tally, (DayWindow)limits.value[LIMIT_DAY_WINDOW], supervisor->now_ms);
    /* A lease finds its window by the time of its reservation. So if a change of day_window ends a window in the very
     * millisecond of one, the window lasts through that millisecond. */
    if (workspace->reserved_at_ms == supervisor->now_ms && windows.day_from_ms != workspace->tally.day_from_ms) {
        windows.day_from_ms = workspace->tally.day_from_ms;
        windows.day_until_ms = supervisor->now_ms + 1;
    }
    return windows;
}

/* A copy that waits for its parent's slot has been admitted, so what it will take is spoken for. */
static void count_successor(const Supervisor *supervisor, const Resource *copy, const Key *key, int64_t *used)
{
    const Resource *parent = supervisor_find_resource(supervisor, copy->record.parent);
    used[LIMIT_MAX_LIVE_COMPUTERS] += key && parent && !text_equal(parent->record.key, key->record.id);
    used[LIMIT_VCPU_SECONDS_PER_DAY] += copy->promised.day_vcpu_seconds;
    used[LIMIT_VCPU_SECONDS_PER_MONTH] += copy->promised.month_vcpu_seconds;
    used[LIMIT_STARTS_PER_DAY]++;
}

static void count_holdings(const Supervisor *supervisor, const Workspace *workspace, const Key *key, int64_t *used)
{
    const Resource *resource;
    TAILQ_FOREACH (resource, &supervisor->resources, link) {
        const Record *record = &resource->record;
        if (resource->workspace != workspace || (key && !text_equal(record->key, key->record.id)))
            continue;
        if (record->status == STATUS_RESERVED) {
            count_successor(supervisor, resource, key, used);
        } else if (record_is_live(record)) {
            used[record->kind == KIND_DESKTOP ? LIMIT_MAX_LIVE_COMPUTERS : LIMIT_MAX_STATES]++;
            used[LIMIT_STORAGE_BYTES] += record->size_bytes;
        }
    }
    FOR_EACH_RUNNING (run, supervisor)
        used[LIMIT_MAX_PARALLEL_RUNS] += run->workspace == workspace && run->record.task_count > 0;
}

Account account_of(const Supervisor *supervisor, const Workspace *workspace, const Key *key)
{
    int64_t spent_micros[PERIOD_COUNT];
    Limits limits = limits_of(supervisor, workspace, spent_micros);
    Period period = (Period)limits.value[LIMIT_SPEND_PERIOD];
    Windows windows = workspace_windows(supervisor, workspace);
    Tally tally = tally_within(key ? &key->tally : &workspace->tally, &windows);
    Account account = {
        .name = key ? key->record.id : workspace->record.name,
        .limits = key ? key->record.limits : limits,
        .used[LIMIT_SPEND_CAP_MICROS] = spent_micros[period],
        .used[LIMIT_VCPU_SECONDS_PER_DAY] = tally.day_vcpu_seconds,
        .used[LIMIT_VCPU_SECONDS_PER_MONTH] = tally.month_vcpu_seconds,
        .used[LIMIT_STARTS_PER_DAY] = tally.day_starts,
        .used[LIMIT_EGRESS_BYTES_PER_MONTH] = tally.month_egress_bytes,
        .resets_at_ms[LIMIT_SPEND_CAP_MICROS] = period_end_ms(period, supervisor->now_ms),
        .resets_at_ms[LIMIT_VCPU_SECONDS_PER_DAY] = windows.day_until_ms,
        .resets_at_ms[LIMIT_VCPU_SECONDS_PER_MONTH] = windows.month_until_ms,
        .resets_at_ms[LIMIT_STARTS_PER_DAY] = windows.day_until_ms,
        .resets_at_ms[LIMIT_EGRESS_BYTES_PER_MONTH] = windows.month_until_ms,
    };
    count_holdings(supervisor, workspace, key, account.used);
    return account;
}

/* Of the longest lease that it has had, since going back to that is not checked again. */
static int64_t unspent_micros(const Supervisor *supervisor, const Record *record)
{
    int64_t lived_ms = record->status == STATUS_RESERVED ? 0 : supervisor->now_ms - record->created_at_ms;
    int64_t left_ms = MAX(record->ttl, record->reservation.ttl) * SECOND_MS - lived_ms;
    return cost_micros(current_prices(supervisor), KIND_DESKTOP, &record->shape, MAX(left_ms, 0));
}

int64_t host_spend_micros(const Supervisor *supervisor)
{
    int64_t micros = spend_micros(&supervisor->spend, supervisor->switches.host_spend_period, supervisor->now_ms);
    const Resource *resource;
    TAILQ_FOREACH (resource, &supervisor->resources, link) {
        if (record_is_live(&resource->record))
            micros += meter_open_micros(supervisor, resource);
        if (resource->record.kind == KIND_DESKTOP && resource->record.status != STATUS_CLOSED)
            micros += unspent_micros(supervisor, &resource->record);
    }
    return micros;
}

HostUse supervisor_host_use(const Supervisor *supervisor)
{
    HostRoom room;
    supervisor->hypervisor->room(supervisor->hypervisor, &room);
    HostUse use = {
        .memory_total_mib = room.memory_total_mib,
        .memory_available_mib = room.memory_available_mib,
        .disk_available_mib = room.disk_available_mib,
        .spend_micros = host_spend_micros(supervisor),
    };
    FOR_EACH_LIVE (resource, supervisor) {
        if (resource->record.kind == KIND_DESKTOP) {
            use.desktops++;
            use.memory_promised_mib += resource->record.shape.memory_mib;
        } else {
            use.states++;
        }
    }
    return use;
}

Standing supervisor_standing(const Supervisor *supervisor, const Caller *caller)
{
    const Workspace *workspace = caller->workspace;
    const Key *key = key_find(supervisor, caller->key);
    Standing standing = {
        .now_ms = supervisor->now_ms,
        .key = key ? account_of(supervisor, workspace, key) : (Account){0},
        .workspace = account_of(supervisor, workspace, NULL),
        .terms = &workspace->record,
        .credit_micros = workspace->tally.credit_micros,
        .caps = &supervisor->caps,
        .host = supervisor_host_use(supervisor),
        .switches = supervisor->switches,
        .prices = *current_prices(supervisor),
    };
    const Resource *resource;
    TAILQ_FOREACH (resource, &supervisor->resources, link)
        if (resource->workspace == workspace && resource->record.status == STATUS_RESERVED)
            standing.credit_micros -= resource->promised.credit_micros;
    return standing;
}

bool supervisor_admits(const Supervisor *supervisor, const Standing *standing, const Demand *demand, Refusal *refusal)
{
    return admission_allows(standing, demand, CHECK_ALL, refusal) && supervisor_is_available(supervisor, refusal);
}
