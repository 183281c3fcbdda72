/* What a key, a workspace and the host are using. It is counted afresh from the leases each time, so it cannot drift.
 */
#include "internal.h"

#include <sys/param.h>

static const Prices *current_prices(const Supervisor *supervisor)
{
    return accounts_prices_at(supervisor, NEVER_MS);
}

/* A parent may close for another cause while its copies start. */
static bool has_inherited_slot(const Supervisor *supervisor, const Lease *lease)
{
    return lease->record.status == STATUS_RESERVED && lease->is_heir &&
           !lease_is_live(&supervisor_find_lease(supervisor, lease->record.parent)->record);
}

/* A copy that waits for its parent's slot has been admitted, so what it will take counts already. */
static void count_reserved(const Supervisor *supervisor, const Lease *copy, const char *key, int64_t *used)
{
    const Lease *parent = supervisor_find_lease(supervisor, copy->record.parent);
    used[LIMIT_MAX_LIVE_COMPUTERS] +=
        has_inherited_slot(supervisor, copy) || (key && parent && !text_equal(parent->record.key, key));
    used[LIMIT_VCPU_SECONDS_PER_DAY] += copy->promised.day_vcpu_seconds;
    used[LIMIT_VCPU_SECONDS_PER_MONTH] += copy->promised.month_vcpu_seconds;
    used[LIMIT_STARTS_PER_DAY]++;
}

/* One that is resuming keeps its place until that is committed, since it may fail. */
static bool is_among_paused(const Lease *lease)
{
    return lease_is_live(&lease->record) && !desktop_is_awake(lease);
}

Account holdings_account(const Supervisor *supervisor, const Holdings *holdings, const char *key)
{
    Account account = account_of(supervisor, holdings->workspace, key, meters_open_micros(supervisor, holdings));
    int64_t *used = account.used;
    const Lease *lease;
    TAILQ_FOREACH (lease, &holdings->leases, holdings_link) {
        if (key && !text_equal(lease->record.key, key))
            continue;
        if (lease->record.status == STATUS_RESERVED)
            count_reserved(supervisor, lease, key, used);
        used[LIMIT_MAX_LIVE_COMPUTERS] += lease_status(&lease->record)->slot == SLOT_DESKTOP;
        used[LIMIT_MAX_STATES] += lease_status(&lease->record)->slot == SLOT_STATE;
        used[LIMIT_MAX_PAUSED] += is_among_paused(lease);
        used[LIMIT_MAX_READY] += lease_is_live(&lease->record) ? lease->record.state.ready : 0;
        used[LIMIT_NETWORK_BYTES_PER_MONTH] += lease->meter.row.network_bytes;
        /* Its pause is about to be its machine's, so resumes at once cannot all pass for the last byte. */
        used[LIMIT_DESKTOP_DISK_BYTES] += lease->record.status == STATUS_RESUMING ? lease->pause->size_bytes
                                          : *lease->record.desktop.machine        ? lease->record.desktop.disk_bytes
                                                                                  : 0;
    }
    const Stored *stored;
    TAILQ_FOREACH (stored, &holdings->stored, link)
        used[stored->meter.payer || stored->is_image || stored->is_pause ? LIMIT_STORAGE_BYTES
                                                                         : LIMIT_DESKTOP_DISK_BYTES] +=
            stored->holds ? stored->size_bytes : 0;
    used[LIMIT_STORAGE_BYTES] += holdings->recording_bytes;
    for (size_t i = 0; i < holdings->ready_image_count; i++)
        used[LIMIT_MAX_READY] += holdings->ready_images[i].ready;
    for (const Group *group = NULL; (group = group_next_open(supervisor, holdings->workspace, group));)
        used[LIMIT_MAX_PARALLEL_RUNS] += group->has_tasks;
    return account;
}

/* Of the longest lease that it has had, since going back to that is not checked again. */
static int64_t unspent_micros(const Supervisor *supervisor, const LeaseRecord *record)
{
    int64_t lived_ms = record->status == STATUS_RESERVED ? 0 : lease_ran_ms(record, supervisor->now_ms);
    int64_t left_ms = MAX(record->ttl, record->desktop.reservation.ttl) * SECOND_MS - lived_ms;
    return cost_micros(current_prices(supervisor), KIND_DESKTOP, &record->shape, MAX(left_ms, 0));
}

int64_t host_spend_micros(const Supervisor *supervisor)
{
    int64_t micros = accounts_host_spend_micros(supervisor);
    const Holdings *holdings;
    TAILQ_FOREACH (holdings, &supervisor->leases->holdings, link)
        micros += meters_open_micros(supervisor, holdings);
    const Lease *lease;
    TAILQ_FOREACH (lease, &supervisor->leases->all, link)
        if (lease_status(&lease->record)->runs ||
            (lease->record.kind == KIND_DESKTOP && lease->record.status == STATUS_RESERVED))
            micros += unspent_micros(supervisor, &lease->record);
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
    const Lease *lease;
    TAILQ_FOREACH (lease, &supervisor->leases->all, link) {
        const LeaseRecord *record = &lease->record;
        const StatusRow *status =
            status_row(record->kind, has_inherited_slot(supervisor, lease) ? STATUS_PENDING : record->status);
        use.frozen += record->desktop.frozen_cause == FROZEN_HOST_DISK;
        use.desktops += status->slot == SLOT_DESKTOP;
        /* So suspending a workspace frees its slots for the others, and loses it nothing. */
        bool counts = !*workspace_record(lease->holdings->workspace)->suspended_reason;
        use.states += counts && status->slot == SLOT_STATE;
        use.paused += counts && is_among_paused(lease);
        use.published +=
            counts && status->slot == SLOT_IMAGE && published_find(lease->holdings, record->image) == lease;
        use.memory_promised_mib += status->runs ? lease->record.shape.memory_mib : 0;
    }
    return use;
}

AdmissionFacts supervisor_admission_facts(const Supervisor *supervisor, const Caller *caller)
{
    const Holdings *holdings = holdings_of(supervisor, caller->workspace);
    AdmissionFacts facts = {
        .now_ms = supervisor->now_ms,
        .key = *caller->key ? holdings_account(supervisor, holdings, caller->key) : (Account){0},
        .workspace = holdings_account(supervisor, holdings, NULL),
        .settings = workspace_record(caller->workspace),
        .credit_micros = workspace_credit_micros(caller->workspace),
        .caps = &supervisor->caps,
        .host = supervisor_host_use(supervisor),
        .switches = *accounts_switches(supervisor),
        .prices = *current_prices(supervisor),
    };
    const Lease *lease;
    TAILQ_FOREACH (lease, &holdings->leases, holdings_link)
        if (lease->record.status == STATUS_RESERVED)
            facts.credit_micros -= lease->promised.credit_micros;
    return facts;
}

bool supervisor_admits(const Supervisor *supervisor, const AdmissionFacts *facts, const Demand *demand,
                       Refusal *refusal)
{
    return admission_allows(facts, demand, CHECK_ALL, refusal) && supervisor_is_available(supervisor, refusal);
}

bool supervisor_allows_download(const Supervisor *supervisor, const Caller *caller, Refusal *refusal)
{
    AdmissionFacts facts = supervisor_admission_facts(supervisor, caller);
    return admission_allows(&facts, &(Demand){.asks[LIMIT_EGRESS_BYTES_PER_MONTH] = 1}, CHECK_QUOTAS, refusal);
}

/* Counts and metrics, which live only in memory */

void supervisor_note_refusal(Supervisor *supervisor, Workspace *workspace, RefusalCode code, json_t *details)
{
    holdings_of(supervisor, workspace)->counts.refused[code]++;
    /* While commits fail, a client's retries would only pile up. */
    if (details && !supervisor_commit_failure(supervisor))
        journal_write_event(supervisor, workspace_record(workspace)->name, "refused", details);
    else
        json_decref(details);
}

Counts supervisor_counts(const Supervisor *supervisor, const Workspace *workspace)
{
    Counts counts = holdings_of(supervisor, workspace)->counts;
    FOR_EACH_LIVE (lease, supervisor, workspace)
        counts.desktop_ms += lease_running_ms(supervisor, lease, supervisor->leases->counting_from_ms);
    return counts;
}

static int64_t host_desktop_ms(const Supervisor *supervisor)
{
    int64_t ms = 0;
    const Holdings *holdings;
    TAILQ_FOREACH (holdings, &supervisor->leases->holdings, link)
        ms += holdings->counts.desktop_ms;
    FOR_EACH_LIVE (lease, supervisor, NULL)
        ms += lease_running_ms(supervisor, lease, supervisor->leases->counting_from_ms);
    return ms;
}

void supervisor_reset_metrics(Supervisor *supervisor, const Workspace *workspace)
{
    Holdings *holdings = holdings_of(supervisor, workspace);
    holdings->metrics_from_ms = supervisor->now_ms;
    holdings->metrics_desktop_ms = supervisor_counts(supervisor, workspace).desktop_ms;
    holdings->metrics_host_desktop_ms = host_desktop_ms(supervisor);
    holdings->score = (Score){0};
    FOR_EACH_LIVE (lease, supervisor, workspace) {
        lease->score = (Score){0};
        lease->counted_ms = 0;
    }
}

Metrics supervisor_metrics(const Supervisor *supervisor, const Workspace *workspace, const Lease *desktop)
{
    const Holdings *holdings = holdings_of(supervisor, workspace);
    Metrics metrics = {
        .wall_ms = supervisor->now_ms - holdings->metrics_from_ms,
        .desktop_ms = desktop ? desktop->counted_ms + lease_running_ms(supervisor, desktop, holdings->metrics_from_ms)
                              : supervisor_counts(supervisor, workspace).desktop_ms - holdings->metrics_desktop_ms,
        .score = desktop ? desktop->score : holdings->score,
    };
    int64_t hour_micros = prices_standard_hour_micros(current_prices(supervisor));
    /* From a share of the host, a workspace could work out what all the others have run. */
    if (!tier_is_trusted(workspace_record(workspace)->tier)) {
        metrics.host_cost_micros = share_of(hour_micros, metrics.desktop_ms, HOUR_MS);
        return metrics;
    }
    int64_t host_hour_micros = hour_micros * supervisor->caps.max_desktops;
    metrics.host_cost_micros = share_of(share_of(host_hour_micros, metrics.wall_ms, HOUR_MS), metrics.desktop_ms,
                                        host_desktop_ms(supervisor) - holdings->metrics_host_desktop_ms);
    return metrics;
}
