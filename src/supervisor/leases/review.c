/* Everything that happens to a workspace because time passes or its settings change.
 *
 * A review works it all out from the records: meters, lifetimes, idleness, suspension, networks, warnings and the spend
 * cap. All that it keeps is when to look again. So an early review does no harm, and a change needs only to ask for
 * one.
 *
 * A review that is late, as after a stop, is made as of the time when it was due. That is true of the machines too:
 * each is told beforehand when its lifetime or its workspace's budget will end, and stops by itself. */
#include "internal.h"

#include <inttypes.h>
#include <sys/param.h>

#include <deskd/figure.h>

/* Ends its runs and closes its desktops, but leaves it those that are paused, as it does its states. */
static void halt(Supervisor *supervisor, const Holdings *holdings, CloseCause cause, const char *reason)
{
    Lease *lease;
    Refusal refusal;
    refuse(&refusal, cause == CLOSE_BUDGET ? REFUSAL_BUDGET_EXCEEDED : REFUSAL_WORKSPACE_SUSPENDED,
           "%s. The desktop stays paused.", reason);
    TAILQ_FOREACH (lease, &holdings->leases, holdings_link) {
        if (lease->resumption)
            resume_give_up(supervisor, lease, &refusal);
        else if (lease->record.kind == KIND_DESKTOP && lease->record.status != STATUS_PAUSED)
            lease_close(supervisor, lease, cause, "%s", reason);
    }
    for (const Group *group = NULL; (group = group_next_open(supervisor, holdings->workspace, group));)
        group->listener->halted(supervisor, group->context, reason);
}

static void enforce_lease(Supervisor *supervisor, Lease *lease)
{
    LeaseRecord *record = &lease->record;
    if (record->status == STATUS_PAUSED)
        record->desktop.pause.ttl = account_limit(supervisor, lease->holdings->workspace, LIMIT_PAUSE_TTL);
    if (record->desktop.on_idle == ON_IDLE_PAUSE)
        timer_set(supervisor, TIMER_IDLE_PAUSES, lease_idle_at_ms(record));
    /* Use that goes on changes no record. */
    if (record->desktop.requests > 0 || record->desktop.frozen_cause)
        description_update_soon(supervisor, lease);
    CloseCause cause;
    int64_t deadline_ms = lease_deadline_ms(record, &cause);
    /* No machine stops for idleness, so an idle desktop has run until the present, or until its lifetime ended. */
    if (cause == CLOSE_IDLE) {
        deadline_ms = MIN(MAX(deadline_ms, clock_present_ms(supervisor)), lease_expires_at_ms(record));
        cause = deadline_ms < lease_expires_at_ms(record) ? CLOSE_IDLE : CLOSE_TTL;
    }
    if (supervisor->now_ms < deadline_ms)
        holdings_review_by(supervisor, lease->holdings, deadline_ms);
    else if (lease->is_orphaned)
        lease_close(supervisor, lease, CLOSE_FAILURE, "failed: " STOPPED_WHILE_DRIVEN);
    else
        lease_close(supervisor, lease, cause, "lease: %s %" PRId64 " s", close_cause_names[cause],
                    cause == CLOSE_IDLE        ? record->desktop.idle_timeout
                    : cause == CLOSE_PAUSE_TTL ? record->desktop.pause.ttl
                                               : record->ttl);
}

static void enforce_budget(Supervisor *supervisor, Holdings *holdings)
{
    Account account = holdings_account(supervisor, holdings, NULL);
    int64_t left_micros = account_warn(supervisor, holdings->workspace, &account);
    int64_t cap_micros = account.limits.value[LIMIT_SPEND_CAP_MICROS];
    char reason[REASON_SIZE];
    if (account.used[LIMIT_SPEND_CAP_MICROS] >= cap_micros)
        halt(supervisor, holdings, CLOSE_BUDGET,
             TEXT_FORMAT(reason, "budget: spend cap %s a %s reached", figure_money(cap_micros).text,
                         period_names[account.limits.value[LIMIT_SPEND_PERIOD]]));
    /* The rate holds until the minute ends, when a new price may apply and there is a review anyway. */
    if (left_micros > 0 && !TAILQ_EMPTY(&holdings->meters))
        holdings_review_by(supervisor, holdings,
                           supervisor->now_ms + spend_lasts_ms(left_micros, meters_hour_micros(supervisor, holdings)));
}

static void set_deadlines(Supervisor *supervisor, const Holdings *holdings)
{
    Hypervisor *hypervisor = supervisor->hypervisor;
    int64_t capped_at_ms = meters_reach_cap_at_ms(supervisor, holdings);
    FOR_EACH_LIVE (lease, supervisor, holdings->workspace) {
        int64_t at_ms = MIN(lease_expires_at_ms(&lease->record), capped_at_ms);
        if (!*lease->record.desktop.machine || at_ms < clock_present_ms(supervisor))
            continue;
        int64_t in_ms = deadline_in_ms(supervisor, at_ms);
        hypervisor->set_deadline(hypervisor, lease->record.desktop.machine, in_ms);
        if (*lease->other_machine)
            hypervisor->set_deadline(hypervisor, lease->other_machine, in_ms);
    }
}

static void review(Supervisor *supervisor, Holdings *holdings)
{
    holdings->review_at_ms = NEVER_MS;
    meters_advance(supervisor, holdings);
    if (!TAILQ_EMPTY(&holdings->meters))
        holdings_review_by(supervisor, holdings, minute_end_ms(supervisor->now_ms));
    FOR_EACH_LIVE (lease, supervisor, holdings->workspace)
        enforce_lease(supervisor, lease);

    const char *suspension = workspace_record(holdings->workspace)->suspended_reason;
    char reason[REASON_SIZE];
    if (*suspension)
        halt(supervisor, holdings, CLOSE_SUSPENDED, TEXT_FORMAT(reason, "workspace suspended: %s", suspension));
    networks_review(supervisor, holdings);
    enforce_budget(supervisor, holdings);
    set_deadlines(supervisor, holdings);
}

void leases_review_due(Supervisor *supervisor)
{
    Holdings *holdings;
    TAILQ_FOREACH (holdings, &supervisor->leases->holdings, link) {
        if (holdings->review_at_ms <= supervisor->now_ms)
            review(supervisor, holdings);
        timer_set(supervisor, TIMER_REVIEWS, holdings->review_at_ms);
    }
    if (accounts_switches(supervisor)->host_spend_cap_micros != UNLIMITED)
        accounts_warn_host(supervisor, host_spend_micros(supervisor));
}

static void ask_for_review(Supervisor *supervisor, Workspace *workspace)
{
    if (!holdings_of(supervisor, workspace)) {
        holdings_add(supervisor, workspace);
        supervisor_reset_metrics(supervisor, workspace);
    }
    holdings_review_by(supervisor, holdings_of(supervisor, workspace), 0);
}

void leases_follow_account(Supervisor *supervisor, Workspace *workspace)
{
    if (workspace) {
        ask_for_review(supervisor, workspace);
    } else {
        supervisor->hypervisor->disk_reserve_mib = supervisor->caps.min_free_disk_mib;
        meters_reprice(supervisor);
        while ((workspace = supervisor_next_workspace(supervisor, workspace)))
            ask_for_review(supervisor, workspace);
    }
    timer_run_if_due(supervisor, TIMER_REVIEWS);
    timer_set(supervisor, TIMER_QUEUE, 0);
    timer_set(supervisor, TIMER_CLEAN_COPIES, 0);
    timer_set(supervisor, TIMER_READY, 0);
}
