/* What the operator and the owners set, and reading it back at start-up.
 *
 * A setting is written as a provisional change, with its audit entry. When its commit has succeeded or failed, its
 * `finish` completes it or takes it back in memory, and then it is answered. */
#include "internal.h"

#include <sys/param.h>

typedef struct Setting Setting;
struct Setting {
    Reply reply;
    Workspace *workspace; /* NULL for one of the host's */
    /* NULL for a setting that holds whatever becomes of its commit. */
    void (*finish)(Supervisor *supervisor, const Setting *setting, bool is_committed);
    union {
        struct {
            WorkspaceRecord workspace_before;
            int64_t added_credit_micros;
        };
        char key[ID_SIZE];
        Switches switches_before;
        LedgerRow adjustment;
    };
};

static int64_t *settings_in_flight(Supervisor *supervisor, Workspace *workspace)
{
    return workspace ? &workspace->settings_in_flight : &supervisor->accounts->settings_in_flight;
}

static void on_committed(Supervisor *supervisor, void *data, const Error *error)
{
    const Setting *setting = data;
    --*settings_in_flight(supervisor, setting->workspace);
    if (setting->finish)
        setting->finish(supervisor, setting, !error);
    if (setting->workspace && setting->workspace->is_uncommitted)
        workspace_free(supervisor, setting->workspace);
    else
        supervisor->on_account_changed(supervisor, setting->workspace);
    if (!error) {
        reply_success(setting->reply);
        return;
    }
    Refusal refusal;
    journal_explain_failure(error, setting->finish, &refusal);
    reply_refusal(setting->reply, &refusal, NULL);
}

/* Follows the write of the setting's own change. */
static void commit(Supervisor *supervisor, const Setting *setting, const Audit *audit)
{
    journal_make_provisional(supervisor, setting->finish ? 1 : 0);
    ++*settings_in_flight(supervisor, setting->workspace);
    if (!setting->workspace || !setting->workspace->is_uncommitted)
        supervisor->on_account_changed(supervisor, setting->workspace);

    AuditEntry entry = audit->entry;
    entry.at_ms = supervisor->now_ms;
    journal_write(supervisor, CHANGE_AUDIT, &entry, audit->changes);
    journal_write_event(supervisor, entry.workspace, "changed", json_pack("{ss}", "action", entry.action));
    journal_make_provisional(supervisor, setting->finish ? 2 : 0);
    journal_write_receipt(supervisor, &setting->reply, &(Outcome){0}, true);
    journal_wait(supervisor, on_committed, setting, sizeof(*setting));
}

/* Refuses, and returns false, if `refusal` has a code or nothing can be recorded now. */
static bool may_change(const Supervisor *supervisor, Refusal *refusal, Reply reply)
{
    if (!refusal->code && supervisor_takes_changes(supervisor, refusal))
        return true;
    reply_refusal(reply, refusal, NULL);
    return false;
}

/* Workspaces */

static void finish_new_workspace(Supervisor *supervisor, const Setting *setting, bool is_committed)
{
    setting->workspace->is_uncommitted = !is_committed;
}

void supervisor_add_workspace(Supervisor *supervisor, const WorkspaceRecord *record, int64_t credit_micros,
                              const Audit *audit, Reply reply)
{
    Refusal refusal = {0};
    if (index_first(&supervisor->accounts->workspace_names, record->name))
        refuse(&refusal, REFUSAL_CONFLICT, "workspace \"%s\" exists already.", record->name);
    if (!may_change(supervisor, &refusal, reply))
        return;
    Workspace *workspace = workspace_add(supervisor, record);
    workspace->is_uncommitted = true;
    workspace->use.credit_micros = credit_micros;
    journal_write(supervisor, CHANGE_WORKSPACE, record, NULL);
    journal_make_provisional(supervisor, 1);
    workspace_write_use(supervisor, workspace);
    commit(supervisor, &(Setting){reply, workspace, .finish = finish_new_workspace}, audit);
}

static void finish_workspace(Supervisor *supervisor, const Setting *setting, bool is_committed)
{
    if (is_committed)
        return;
    Workspace *workspace = setting->workspace;
    workspace->record = setting->workspace_before;
    workspace->use.credit_micros = MAX(0, workspace->use.credit_micros - setting->added_credit_micros);
    workspace_write_use(supervisor, workspace);
}

void supervisor_change_workspace(Supervisor *supervisor, Role role, const WorkspaceRecord *record,
                                 const int64_t *credit_micros, const Audit *audit, Reply reply)
{
    Workspace *workspace = supervisor_find_workspace(supervisor, record->name);
    Limits ceilings = supervisor_ceilings(supervisor, workspace);
    Refusal refusal = {0};
    if (role != ROLE_OPERATOR)
        limits_stay_under(&ceilings, &workspace->record.limits, &record->limits, &refusal);
    if (!may_change(supervisor, &refusal, reply))
        return;

    Setting setting = {reply, workspace, finish_workspace, .workspace_before = workspace->record};
    if (credit_micros) {
        setting.added_credit_micros = *credit_micros - workspace->use.credit_micros;
        workspace->use.credit_micros = *credit_micros;
        workspace_write_use(supervisor, workspace);
    }
    workspace->record = *record;
    journal_write(supervisor, CHANGE_WORKSPACE, record, NULL);
    commit(supervisor, &setting, audit);
}

/* Keys */

static void end_key(Supervisor *supervisor, Key *key)
{
    key->record.revoked_at_ms = supervisor->now_ms;
    timer_set(supervisor, TIMER_KEYS, 0);
}

static void finish_new_key(Supervisor *supervisor, const Setting *setting, bool is_committed)
{
    Key *key = key_find(supervisor, setting->key);
    if (key && !is_committed)
        end_key(supervisor, key);
}

void supervisor_add_key(Supervisor *supervisor, const KeyRecord *record, const Audit *audit, Reply reply)
{
    int64_t used = 0;
    int64_t max = record->is_stand_in ? STAND_INS_MAX : KEYS_MAX;
    for (const KeyRecord *key = NULL; (key = supervisor_next_key(supervisor, key));)
        used += text_equal(key->workspace, record->workspace) && key->is_stand_in == record->is_stand_in &&
                text_equal(key->parent, record->parent);
    Refusal refusal = {0};
    if (used >= max)
        refuse_excess(&refusal, REFUSAL_QUOTA_EXCEEDED, (Excess){LEVEL_HOST, "keys", max, used, 1, 0},
                      "there are %d such keys already, the most there can be. Revoke some.", (int)max);
    if (!may_change(supervisor, &refusal, reply))
        return;

    Setting setting = {reply, supervisor_find_workspace(supervisor, record->workspace), .finish = finish_new_key};
    TEXT_COPY(setting.key, record->id);
    journal_write(supervisor, CHANGE_KEY, &key_add(supervisor, record)->record, NULL);
    commit(supervisor, &setting, audit);
}

void supervisor_revoke_key(Supervisor *supervisor, const char *id, const Audit *audit, Reply reply)
{
    Key *key = key_find(supervisor, id);
    end_key(supervisor, key);
    journal_write(supervisor, CHANGE_KEY, &key->record, NULL);
    commit(supervisor, &(Setting){reply, .workspace = supervisor_find_workspace(supervisor, key->record.workspace)},
           audit);
}

/* Switches and money */

static void finish_switches(Supervisor *supervisor, const Setting *setting, bool is_committed)
{
    if (!is_committed)
        supervisor->accounts->switches = setting->switches_before;
}

/* A setting of the host's has its audit entry and its event where only the operator reads. This tells a workspace that
 * it concerns, and is undone with the setting. */
static void announce(Supervisor *supervisor, const Workspace *workspace, const char *type, json_t *details)
{
    journal_write_event(supervisor, workspace->record.name, type, details);
    journal_make_provisional(supervisor, 1);
}

static void announce_admission(Supervisor *supervisor, const Switches *before, const Switches *after)
{
    bool has_new_reason = !text_equal(before->admission_reason, after->admission_reason);
    Explanation stop = switches_explain_stop(after);
    for (const Workspace *each = NULL; (each = supervisor_next_workspace(supervisor, each));) {
        bool is_open = switches_admit(after, each->record.tier);
        if (is_open != switches_admit(before, each->record.tier) || (!is_open && has_new_reason))
            announce(supervisor, each, "admission_changed",
                     json_pack("{sb so}", "admitted", is_open, "message",
                               event_text(is_open ? "the operator allows new starts again." : stop.text)));
    }
}

void supervisor_set_switches(Supervisor *supervisor, const Switches *switches, const Audit *audit, Reply reply)
{
    if (!may_change(supervisor, &(Refusal){0}, reply))
        return;
    Setting setting = {reply, .finish = finish_switches, .switches_before = supervisor->accounts->switches};
    announce_admission(supervisor, &setting.switches_before, switches);
    supervisor->accounts->switches = *switches;
    journal_write(supervisor, CHANGE_SWITCHES, switches, NULL);
    commit(supervisor, &setting, audit);
}

static void add_prices(Accounts *accounts, const Prices *prices)
{
    accounts->prices = memory_grow(accounts->prices, accounts->price_count, sizeof(Prices));
    accounts->prices[accounts->price_count++] = *prices;
}

static void publish_prices(Supervisor *supervisor, Prices prices)
{
    prices.version = (int64_t)supervisor->accounts->price_count + 1;
    prices.effective_at_ms = supervisor->now_ms;
    add_prices(supervisor->accounts, &prices);
    journal_write(supervisor, CHANGE_PRICES, &prices, NULL);
}

static void finish_prices(Supervisor *supervisor, const Setting *setting, bool is_committed)
{
    if (!is_committed)
        supervisor->accounts->price_count--;
}

void supervisor_set_prices(Supervisor *supervisor, const Prices *rates, const Audit *audit, Reply reply)
{
    if (!may_change(supervisor, &(Refusal){0}, reply))
        return;
    json_int_t version = (json_int_t)supervisor->accounts->price_count + 1;
    for (const Workspace *each = NULL; (each = supervisor_next_workspace(supervisor, each));)
        announce(supervisor, each, "prices_changed", json_pack("{sI}", "price_version", version));
    publish_prices(supervisor, *rates);
    commit(supervisor, &(Setting){reply, .finish = finish_prices}, audit);
}

static void finish_adjustment(Supervisor *supervisor, const Setting *setting, bool is_committed)
{
    if (is_committed)
        account_add_spend(supervisor, setting->workspace, &setting->adjustment);
}

void supervisor_adjust(Supervisor *supervisor, const LedgerRow *row, const Audit *audit, Reply reply)
{
    if (!may_change(supervisor, &(Refusal){0}, reply))
        return;
    Workspace *workspace = supervisor_find_workspace(supervisor, row->workspace);
    journal_write(supervisor, CHANGE_LEDGER_ROW, row, NULL);
    commit(supervisor, &(Setting){reply, workspace, finish_adjustment, .adjustment = *row}, audit);
}

/* Start-up */

void accounts_open(Supervisor *supervisor)
{
    supervisor->accounts = NEW(Accounts);
    TAILQ_INIT(&supervisor->accounts->workspaces);
    TAILQ_INIT(&supervisor->accounts->keys);
}

void accounts_close(Supervisor *supervisor)
{
    AUTO_FREE Accounts *accounts = supervisor->accounts;
    FOR_EACH_SAFELY (Key, key, &accounts->keys, link)
        key_free(supervisor, key);
    FOR_EACH_SAFELY (Workspace, workspace, &accounts->workspaces, link)
        workspace_free(supervisor, workspace);
    free(accounts->prices);
}

static void load_use(Supervisor *supervisor, const QuotaUse *use)
{
    Key *key = key_find(supervisor, use->key);
    if (key)
        key->use = *use;
    else if (!*use->key)
        supervisor_find_workspace(supervisor, use->workspace)->use = *use;
}

void accounts_load(Supervisor *supervisor, const Change *change)
{
    const LedgerRow *row = change->record;
    if (change->kind == CHANGE_SWITCHES)
        supervisor->accounts->switches = *(const Switches *)change->record;
    else if (change->kind == CHANGE_PRICES)
        add_prices(supervisor->accounts, change->record);
    else if (change->kind == CHANGE_WORKSPACE)
        workspace_add(supervisor, change->record);
    else if (change->kind == CHANGE_KEY)
        key_add(supervisor, change->record);
    else if (change->kind == CHANGE_QUOTA_USE)
        load_use(supervisor, change->record);
    else if (change->kind == CHANGE_WARNING)
        warning_load(supervisor, change->record);
    else if (change->kind == CHANGE_LEDGER_ROW && !*row->resource)
        account_add_spend(supervisor, supervisor_find_workspace(supervisor, row->workspace), row);
}

void accounts_set_up_if_new(Supervisor *supervisor)
{
    if (supervisor->accounts->price_count > 0)
        return;
    publish_prices(supervisor, prices_initial());
    WorkspaceRecord record = workspace_record_new(DEFAULT_WORKSPACE, supervisor->now_ms);
    journal_write(supervisor, CHANGE_WORKSPACE, &workspace_add(supervisor, &record)->record, NULL);
    supervisor->on_account_changed(supervisor, NULL);
}
