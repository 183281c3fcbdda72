/* Spend caps, and the warnings on the way to any cap that has a period. The moment at which a spend cap or one of its
 * warnings is reached follows from the burn rate, so it is a deadline like any other. */
#include "run.h"

#include <sys/param.h>

#include <deskd/figure.h>
#include <deskd/log.h>

#define HOST_SPEND_CAP "host_spend_cap_micros"

static const int64_t warning_percents[WARNING_LEVELS] = {70, 90};

static int64_t threshold_of(int64_t max, int64_t percent)
{
    return max / 100 * percent + howmany(max % 100 * percent, 100);
}

/* Gives the warnings that are due. Returns the use at which there will next be something to do. */
static int64_t warn(Supervisor *supervisor, const char *workspace, Excess cap, Warned *warned)
{
    for (size_t level = 0; level < WARNING_LEVELS; level++) {
        Warning warning = {.percent = warning_percents[level], .until_ms = cap.resets_at_ms};
        if (supervisor->now_ms < warned->until_ms[level])
            continue;
        if (cap.used < threshold_of(cap.max, warning.percent))
            return threshold_of(cap.max, warning.percent);

        warned->until_ms[level] = warning.until_ms;
        TEXT_COPY(warning.workspace, workspace);
        TEXT_COPY(warning.name, cap.limit);
        journal_write(supervisor, CHANGE_WARNING, &warning, NULL);

        char message[REASON_SIZE];
        char resets_at[TIMESTAMP_SIZE];
        TEXT_FORMAT(message, "%s%s has used %d%% of its %s: %s of %s", *workspace ? "workspace " : "the host",
                    workspace, (int)warning.percent, cap.limit, figure_count(cap.used).text,
                    figure_count(cap.max).text);
        log_message(LOG_INFO, "%s", message);
        event_write(supervisor, workspace, "warning",
                    json_pack("{ss ss sI sI sI ss ss}", "level", level_names[cap.level], "limit", cap.limit, "percent",
                              (json_int_t)warning.percent, "max", (json_int_t)cap.max, "used", (json_int_t)cap.used,
                              "resets_at", timestamp_format(cap.resets_at_ms, resets_at), "message", message));
    }
    return cap.max;
}

void budget_load_warning(Supervisor *supervisor, const Warning *warning)
{
    Workspace *workspace = supervisor_find_workspace(supervisor, warning->workspace);
    LimitId id;
    Warned *warned = workspace && limit_find(warning->name, &id) ? &workspace->warned[id] : &supervisor->warned;
    warned->until_ms[warning->percent == warning_percents[1]] = warning->until_ms;
}

/* The burn rate holds until the minute ends, when a new price may apply; that is a deadline already. */
static int64_t spent_at_ms(const Supervisor *supervisor, const Workspace *workspace, int64_t micros)
{
    int64_t hour_micros = 0;
    FOR_EACH_LIVE (resource, supervisor)
        hour_micros += resource->workspace == workspace ? meter_hour_micros(supervisor, resource) : 0;
    return hour_micros > 0 && micros > 0 ? supervisor->now_ms + spend_lasts_ms(micros, hour_micros) : NEVER_MS;
}

int64_t budget_enforce(Supervisor *supervisor, Workspace *workspace)
{
    workspace->budget_pass = supervisor->budget_pass;
    Account account = account_of(supervisor, workspace, NULL);
    int64_t next_micros = 0;
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        Excess cap = {LEVEL_WORKSPACE,         limit_rows[id].name, account.limits.value[id], account.used[id], 0,
                      account.resets_at_ms[id]};
        if (!cap.resets_at_ms || cap.max == UNLIMITED || cap.max == 0)
            continue;
        int64_t next = warn(supervisor, account.name, cap, &workspace->warned[id]);
        next_micros = id == LIMIT_SPEND_CAP_MICROS ? next - cap.used : next_micros;
    }

    int64_t cap_micros = account.limits.value[LIMIT_SPEND_CAP_MICROS];
    char reason[REASON_SIZE];
    if (account.used[LIMIT_SPEND_CAP_MICROS] >= cap_micros)
        workspace_halt(supervisor, workspace, CLOSE_BUDGET,
                       TEXT_FORMAT(reason, "budget: spend cap %s a %s reached", figure_money(cap_micros).text,
                                   period_names[account.limits.value[LIMIT_SPEND_PERIOD]]));
    return spent_at_ms(supervisor, workspace, next_micros);
}

static void visit(Supervisor *supervisor, Workspace *workspace, int64_t *next_ms)
{
    int64_t at_ms =
        workspace->budget_pass != supervisor->budget_pass ? budget_enforce(supervisor, workspace) : NEVER_MS;
    *next_ms = MIN(*next_ms, at_ms);
}

int64_t budgets_enforce(Supervisor *supervisor)
{
    int64_t next_ms = NEVER_MS;
    supervisor->budget_pass++;
    FOR_EACH_LIVE (resource, supervisor)
        visit(supervisor, resource->workspace, &next_ms);
    FOR_EACH_RUNNING (run, supervisor)
        visit(supervisor, run->workspace, &next_ms);

    const Switches *switches = &supervisor->switches;
    if (switches->host_spend_cap_micros != UNLIMITED && switches->host_spend_cap_micros > 0)
        warn(supervisor, "",
             (Excess){LEVEL_HOST, HOST_SPEND_CAP, switches->host_spend_cap_micros, host_spend_micros(supervisor), 0,
                      period_end_ms(switches->host_spend_period, supervisor->now_ms)},
             &supervisor->warned);
    return next_ms;
}
