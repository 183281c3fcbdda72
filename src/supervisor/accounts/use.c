/* What a workspace has used of the limits that have a period, and the warnings on the way to them. */
#include "internal.h"

#include <sys/param.h>

#include <deskd/figure.h>
#include <deskd/lease.h>
#include <deskd/log.h>

static const int64_t warning_percents[WARNING_LEVELS] = {70, 90};

int64_t account_limit(const Supervisor *supervisor, const Workspace *workspace, LimitId id)
{
    Limits ceilings = supervisor_ceilings(supervisor, workspace);
    return limits_in_force(&workspace->record.limits, &ceilings, (int64_t[PERIOD_COUNT]){0}).value[id];
}

static QuotaWindows windows_of(const Supervisor *supervisor, const Workspace *workspace)
{
    DayWindow mode = (DayWindow)account_limit(supervisor, workspace, LIMIT_DAY_WINDOW);
    QuotaWindows windows = quota_windows(&workspace->use, mode, supervisor->now_ms);
    /* A lease finds its window by the time of its reservation. So if a change of day_window ends a window in the very
     * millisecond of one, the window lasts through that millisecond. */
    if (workspace->reserved_at_ms == supervisor->now_ms && windows.day_from_ms != workspace->use.day_from_ms) {
        windows.day_from_ms = workspace->use.day_from_ms;
        windows.day_until_ms = supervisor->now_ms + 1;
    }
    return windows;
}

Account account_of(const Supervisor *supervisor, const Workspace *workspace, const char *key_id, int64_t open_micros)
{
    const Key *key = key_id ? key_find(supervisor, key_id) : NULL;
    if (key_id && !key)
        return (Account){0};
    int64_t spent_micros[PERIOD_COUNT];
    for (Period period = 0; period < PERIOD_COUNT; period++)
        spent_micros[period] = spend_micros(&workspace->spend, period, supervisor->now_ms) + open_micros;
    Limits ceilings = supervisor_ceilings(supervisor, workspace);
    Limits limits = limits_in_force(&workspace->record.limits, &ceilings, spent_micros);
    Period period = (Period)limits.value[LIMIT_SPEND_PERIOD];
    QuotaWindows windows = windows_of(supervisor, workspace);
    QuotaUse use = quota_use_within(key ? &key->use : &workspace->use, &windows);
    Account account = {
        .name = key ? key->record.id : workspace->record.name,
        .limits = key ? key->record.limits : limits,
        .used[LIMIT_SPEND_CAP_MICROS] = spent_micros[period],
        .used[LIMIT_VCPU_SECONDS_PER_DAY] = use.day_vcpu_seconds,
        .used[LIMIT_VCPU_SECONDS_PER_MONTH] = use.month_vcpu_seconds,
        .used[LIMIT_STARTS_PER_DAY] = use.day_starts,
        .used[LIMIT_EGRESS_BYTES_PER_MONTH] = use.month_egress_bytes,
        .used[LIMIT_NETWORK_BYTES_PER_MONTH] =
            workspace->network_month_ms == windows.month_from_ms ? workspace->network_bytes : 0,
        .resets_at_ms[LIMIT_SPEND_CAP_MICROS] = period_end_ms(period, supervisor->now_ms),
        .resets_at_ms[LIMIT_VCPU_SECONDS_PER_DAY] = windows.day_until_ms,
        .resets_at_ms[LIMIT_VCPU_SECONDS_PER_MONTH] = windows.month_until_ms,
        .resets_at_ms[LIMIT_STARTS_PER_DAY] = windows.day_until_ms,
        .resets_at_ms[LIMIT_EGRESS_BYTES_PER_MONTH] = windows.month_until_ms,
        .resets_at_ms[LIMIT_NETWORK_BYTES_PER_MONTH] = windows.month_until_ms,
    };
    for (Period each = 0; each < PERIOD_COUNT; each++) {
        int64_t own = limits_spend_cap(&workspace->record.limits, each);
        int64_t ceiling = limits_spend_cap(&ceilings, each);
        account.spend_caps[each] = (SpendCap){each, MIN(own, ceiling), spent_micros[each],
                                              period_end_ms(each, supervisor->now_ms), .is_ceiling = ceiling <= own};
    }
    return account;
}

/* Quotas */

void workspace_write_use(Supervisor *supervisor, Workspace *workspace)
{
    journal_write(supervisor, CHANGE_QUOTA_USE, &workspace->use, NULL);
}

static void write_use(Supervisor *supervisor, Workspace *workspace, const Key *key)
{
    workspace_write_use(supervisor, workspace);
    if (key)
        journal_write(supervisor, CHANGE_QUOTA_USE, &key->use, NULL);
}

void account_reserve(Supervisor *supervisor, Workspace *workspace, LeaseRecord *desktop, const Reservation *more)
{
    Key *key = key_find(supervisor, desktop->key);
    QuotaWindows windows = windows_of(supervisor, workspace);
    Reservation *held = &desktop->desktop.reservation;
    quota_reserve(&workspace->use, key ? &key->use : NULL, &windows, more, held);
    held->at_ms = workspace->reserved_at_ms = supervisor->now_ms;
    held->ttl = desktop->ttl;
    write_use(supervisor, workspace, key);
}

void account_refund(Supervisor *supervisor, Workspace *workspace, LeaseRecord *desktop)
{
    Key *key = key_find(supervisor, desktop->key);
    Reservation *held = &desktop->desktop.reservation;
    int64_t unused = desktop->shape.vcpus * held->ttl - lease_ran_vcpu_seconds(desktop, supervisor->now_ms);
    quota_release(&workspace->use, key ? &key->use : NULL, unused, held);
    /* The rest of the credit is spent, and must not come back with what a resume reserves. */
    held->credit_vcpu_seconds = held->credit_micros = 0;
    write_use(supervisor, workspace, key);
}

void supervisor_count_download(Supervisor *supervisor, Workspace *workspace, int64_t bytes)
{
    /* Only a start opens a daily window. */
    QuotaWindows windows = windows_of(supervisor, workspace);
    windows.day_from_ms = workspace->use.day_from_ms;
    workspace->use = quota_use_within(&workspace->use, &windows);
    workspace->use.month_egress_bytes += bytes;
    workspace->use_is_unwritten = true;
    write_use_soon(supervisor);
}

void accounts_write_use(Supervisor *supervisor)
{
    Workspace *workspace;
    TAILQ_FOREACH (workspace, &supervisor->accounts->workspaces, link) {
        if (!workspace->use_is_unwritten)
            continue;
        workspace->use_is_unwritten = false;
        workspace_write_use(supervisor, workspace);
        supervisor->on_account_changed(supervisor, workspace);
    }
}

/* Spend */

static void add_network_bytes(Workspace *workspace, const LedgerRow *row)
{
    int64_t month_ms = period_start_ms(PERIOD_MONTH, row->start_ms);
    if (month_ms > workspace->network_month_ms) {
        workspace->network_month_ms = month_ms;
        workspace->network_bytes = 0;
    }
    if (month_ms == workspace->network_month_ms)
        workspace->network_bytes += row->network_bytes;
}

void account_add_spend(Supervisor *supervisor, Workspace *workspace, const LedgerRow *row)
{
    spend_add(&workspace->spend, row->start_ms, row->amount_micros);
    spend_add(&supervisor->accounts->spend, row->start_ms, row->amount_micros);
    if (row->network_bytes > 0)
        add_network_bytes(workspace, row);
}

int64_t account_reaches_cap_at_ms(const Supervisor *supervisor, const Workspace *workspace, int64_t open_micros,
                                  Outlay *outlays, size_t count)
{
    int64_t now_ms = supervisor->now_ms;
    Spend spend = workspace->spend;
    spend_add(&spend, now_ms, open_micros);
    Limits ceilings = supervisor_ceilings(supervisor, workspace);
    int64_t own_at_ms = spend_reaches_cap_at_ms(&workspace->record.limits, &spend, outlays, count, now_ms);
    int64_t ceiling_at_ms = spend_reaches_cap_at_ms(&ceilings, &spend, outlays, count, now_ms);
    return MIN(own_at_ms, ceiling_at_ms);
}

int64_t accounts_host_spend_micros(const Supervisor *supervisor)
{
    const Accounts *accounts = supervisor->accounts;
    return spend_micros(&accounts->spend, accounts->switches.host_spend_period, supervisor->now_ms);
}

/* Warnings */

static int64_t threshold_of(int64_t max, int64_t percent)
{
    return max / 100 * percent + howmany(max % 100 * percent, 100);
}

/* A day's spend cap and a month's each have warnings of their own, and the day's are stored under this name. */
#define DAILY_SPEND_WARNING "daily_spend"

typedef struct Watched {
    LimitId id;
    Excess cap;
    const char *period; /* of a spend cap; otherwise NULL */
    Warned *warned;
} Watched;

static void write_warning(Supervisor *supervisor, const char *workspace, const Watched *watched, int64_t percent)
{
    const Excess *cap = &watched->cap;
    Warning warning = {.percent = percent, .until_ms = cap->resets_at_ms};
    TEXT_COPY(warning.workspace, workspace);
    TEXT_COPY(warning.name, watched->period == period_names[PERIOD_DAY] ? DAILY_SPEND_WARNING : cap->limit);
    journal_write(supervisor, CHANGE_WARNING, &warning, NULL);

    char message[REASON_SIZE];
    char resets_at[TIMESTAMP_SIZE];
    TEXT_FORMAT(message, "%s%s has used %d%% of its %s: %s of %s%s%s", *workspace ? "workspace " : "the host",
                workspace, (int)percent, limit_title(watched->id).text, limit_figure(watched->id, cap->used).text,
                limit_figure(watched->id, cap->max).text, watched->period ? " a " : "",
                watched->period ? watched->period : "");
    log_message(LOG_INFO, "%s", message);
    journal_write_event(supervisor, workspace, "warning",
                        json_pack("{ss ss ss* sI sI sI ss ss}", "level", level_names[cap->level], "limit", cap->limit,
                                  "period", watched->period, "percent", (json_int_t)percent, "max",
                                  (json_int_t)cap->max, "used", (json_int_t)cap->used, "resets_at",
                                  timestamp_format(cap->resets_at_ms, resets_at), "message", message));
}

/* Gives the warnings that are due. Returns how much more can be used before there is something to do. */
static int64_t warn(Supervisor *supervisor, const char *workspace, Watched watched, bool must_wait)
{
    const Excess *cap = &watched.cap;
    if (cap->max == UNLIMITED)
        return UNLIMITED;
    for (size_t level = 0; level < WARNING_LEVELS && cap->max > 0 && !must_wait; level++) {
        int64_t threshold = threshold_of(cap->max, warning_percents[level]);
        if (supervisor->now_ms < watched.warned->until_ms[level])
            continue;
        if (cap->used < threshold)
            return threshold - cap->used;
        watched.warned->until_ms[level] = cap->resets_at_ms;
        write_warning(supervisor, workspace, &watched, warning_percents[level]);
    }
    return cap->max - cap->used;
}

void warning_load(Supervisor *supervisor, const Warning *warning)
{
    Workspace *workspace = supervisor_find_workspace(supervisor, warning->workspace);
    Warned *of_spend = workspace ? workspace->spend_warned : supervisor->accounts->spend_warned;
    Warned *warned = &of_spend[text_equal(warning->name, DAILY_SPEND_WARNING) ? PERIOD_DAY : PERIOD_MONTH];
    LimitId id;
    if (workspace && limit_find(warning->name, &id) && id != LIMIT_SPEND_CAP_MICROS)
        warned = &workspace->warned[id];
    warned->until_ms[warning->percent == warning_percents[1]] = warning->until_ms;
}

int64_t account_warn(Supervisor *supervisor, Workspace *workspace, const Account *account)
{
    /* A warning is given once in a period, so none is given under a setting that may yet be undone. */
    bool must_wait = workspace->settings_in_flight > 0 || supervisor->accounts->settings_in_flight > 0;
    int64_t left_micros = UNLIMITED;
    for (const SpendCap *spend = account->spend_caps; spend < account->spend_caps + PERIOD_COUNT; spend++) {
        const LimitId id = LIMIT_SPEND_CAP_MICROS;
        Excess cap = {LEVEL_WORKSPACE,    limit_rows[id].name, spend->max_micros, spend->used_micros, 0,
                      spend->resets_at_ms};
        Watched watched = {id, cap, period_names[spend->period], &workspace->spend_warned[spend->period]};
        int64_t left = warn(supervisor, account->name, watched, must_wait);
        left_micros = MIN(left_micros, left);
    }
    for (LimitId id = 0; id < LIMIT_COUNT; id++) {
        Excess cap = {LEVEL_WORKSPACE,          limit_rows[id].name, account->limits.value[id], account->used[id], 0,
                      account->resets_at_ms[id]};
        if (cap.resets_at_ms && id != LIMIT_SPEND_CAP_MICROS)
            warn(supervisor, account->name, (Watched){id, cap, .warned = &workspace->warned[id]}, must_wait);
    }
    return left_micros == UNLIMITED ? 0 : left_micros;
}

void accounts_warn_host(Supervisor *supervisor, int64_t spend_micros)
{
    Accounts *accounts = supervisor->accounts;
    Period period = accounts->switches.host_spend_period;
    Excess cap = {LEVEL_HOST,
                  HOST_SPEND_CAP_SETTING,
                  accounts->switches.host_spend_cap_micros,
                  spend_micros,
                  0,
                  period_end_ms(period, supervisor->now_ms)};
    warn(supervisor, "", (Watched){LIMIT_SPEND_CAP_MICROS, cap, period_names[period], &accounts->spend_warned[period]},
         accounts->settings_in_flight > 0);
}
