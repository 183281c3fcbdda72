#include <deskd/obstacle.h>

const char *const stop_cause_names[] = {
    [STOP_SUSPENDED] = "suspended",
    [STOP_BUDGET] = "budget",
    [STOP_ADMISSION] = "admission",
    [STOP_HOST_BUDGET] = "host_budget",
    NULL,
};

const char *const waiting_cause_names[] = {
    [WAITING_NONE] = "",
    [WAITING_HOST_ROOM] = "host_room",
    [WAITING_LIMIT] = "limit",
    [WAITING_ADMISSION] = "admission",
    [WAITING_HOST_BUDGET] = "host_budget",
    [WAITING_RECOVERY] = "recovery",
    [WAITING_RETRY] = "retry",
    [WAITING_WORKER] = "worker",
    NULL,
};

static bool has_reached_cap(const AdmissionFacts *facts, Stop *stop)
{
    const LimitId id = LIMIT_SPEND_CAP_MICROS;
    const Account *account = &facts->workspace;
    if (account->used[id] < account->limits.value[id])
        return false;
    const char *period = period_names[limits_spend_period(&account->limits)];
    LimitSource source = admission_source_of(facts, LEVEL_WORKSPACE, id);
    TEXT_FORMAT(stop->reason,
                "the spend cap of %s a %s is reached, in measured cost (not billed). That closes every running desktop "
                "and cancels every run. To start again, wait for the next UTC %s, or %s.",
                figure_money(account->limits.value[id]).text, period, period, limit_source_advice(&source).text);
    return true;
}

bool stop_find(const AdmissionFacts *facts, StopCause cause, Stop *stop)
{
    stop->cause = cause;
    switch (cause) {
    case STOP_SUSPENDED:
        TEXT_FORMAT(stop->reason, "this workspace is suspended: %s", facts->settings->suspended_reason);
        return *facts->settings->suspended_reason;
    case STOP_BUDGET:
        return has_reached_cap(facts, stop);
    case STOP_ADMISSION:
        TEXT_COPY(stop->reason, switches_explain_stop(&facts->switches).text);
        return !switches_admit(&facts->switches, facts->settings->tier);
    default:
        TEXT_COPY(stop->reason, "the host's spend cap has no room for new starts. Live desktops run on.");
        return !admission_fits_host_spend(facts, 0);
    }
}

static Obstacle obstacle_of_host(const char *limit, const Switches *switches)
{
    Obstacle obstacle = {WAITING_HOST_ROOM, "a free slot on the host"};
    if (text_equal(limit, HOST_SPEND_CAP_SETTING))
        return (Obstacle){WAITING_HOST_BUDGET, "room under the host's spend cap"};
    if (text_equal(limit, ADMISSION_SETTING)) {
        const char *why = switches->admission_reason;
        obstacle.cause = WAITING_ADMISSION;
        TEXT_FORMAT(obstacle.reason, "the operator to allow new starts%s%s%s", *why ? " (" : "", why, *why ? ")" : "");
    } else if (text_equal(limit, "memory") || text_equal(limit, "disk")) {
        TEXT_FORMAT(obstacle.reason, "free %s on the host", limit);
    }
    return obstacle;
}

Obstacle obstacle_of(const Refusal *refusal, const Switches *switches)
{
    const Excess *excess = &refusal->excess;
    LimitId id;
    if (excess->limit && excess->level == LEVEL_HOST)
        return obstacle_of_host(excess->limit, switches);
    if (!excess->limit || !limit_find(excess->limit, &id))
        return (Obstacle){WAITING_RECOVERY, "the host to recover from a fault"};

    Obstacle obstacle = {.cause = WAITING_LIMIT};
    const char *whose = level_names[excess->level];
    if (limit_is_metered(id))
        TEXT_FORMAT(obstacle.reason, "room under the %s's limit of %s", whose, limit_amount(id, excess->max).text);
    else
        TEXT_FORMAT(obstacle.reason, "the %s's %s to be raised", whose, limit_title(id).text);
    return obstacle;
}
