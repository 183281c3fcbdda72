#include "table.h"

#include <deskd/memory.h>

#define NOW_MS "(SELECT now_ns / 1000000 FROM host)"
#define RUNNING "(SELECT id FROM runs WHERE status = 'running')"

static const struct {
    ChangeKind kind;
    const char *sql;
} steps[] = {
    {CHANGE_SWITCHES, "SELECT * FROM host"},
    {CHANGE_PRICES, "SELECT * FROM prices ORDER BY version"},
    {CHANGE_WORKSPACE, "SELECT * FROM workspaces ORDER BY name"},
    {CHANGE_KEY, "SELECT * FROM keys WHERE NOT revoked_at_ms AND (expires_at_ms > " NOW_MS
                 " OR id IN (SELECT key FROM runs WHERE status = 'running')) ORDER BY created_at_ms, rowid"},
    {CHANGE_QUOTA_USE, "SELECT * FROM tallies"},
    {CHANGE_WARNING, "SELECT * FROM warnings"},
    {CHANGE_RUN, "SELECT * FROM runs WHERE status = 'running' ORDER BY created_at_ms"},
    {CHANGE_TASK, "SELECT * FROM tasks WHERE run IN " RUNNING},
    {CHANGE_JOB, "SELECT * FROM jobs WHERE run IN " RUNNING},
    {CHANGE_LEASE, "SELECT * FROM resources WHERE status != 'closed' ORDER BY created_at_ms"},
    {CHANGE_READY, "SELECT * FROM ready_images WHERE ready > 0"},
    {CHANGE_EPISODE, "SELECT max(episode_id) AS episode_id FROM episodes"},
    {CHANGE_LEDGER_ROW, "SELECT workspace, day_ms AS start_ms, sum(amount_micros) AS amount_micros,"
                        " sum(network_bytes) AS network_bytes FROM usage_days"
                        " WHERE workspace IN (SELECT name FROM workspaces) AND day_ms >= " NOW_MS " - 32 * 86400000"
                        " GROUP BY 1, 2"},
    {CHANGE_LEDGER_ROW,
     "SELECT resource, end_ms, iif(kind IN ('desktop', 'pause'), (SELECT sum(network_bytes)"
     " FROM ledger WHERE resource = latest.resource), 0) AS network_bytes"
     " FROM ledger AS latest WHERE id IN ("
     " SELECT (SELECT id FROM ledger WHERE resource = resources.id AND kind IN (resources.kind, 'pause')"
     "         ORDER BY start_ms DESC, id DESC LIMIT 1) FROM resources WHERE status != 'closed')"},
};

static int read_limits(Store *store, const Change *change, Error *error)
{
    KeyRecord *key = change->record;
    WorkspaceRecord *workspace = change->record;
    if (change->kind == CHANGE_KEY) {
        key->limits = limits_all(UNLIMITED);
        return limits_read(store, "key", key->id, &key->limits, error);
    }
    if (change->kind != CHANGE_WORKSPACE)
        return 0;
    workspace->limits = limits_initial();
    workspace->overrides = limits_all(FROM_TIER);
    int result = limits_read(store, "limit", workspace->name, &workspace->limits, error);
    return result < 0 ? result : limits_read(store, "ceiling", workspace->name, &workspace->overrides, error);
}

int store_load(Store *store, LogicalClock *clock, void (*take)(void *context, const Change *change), void *context,
               Error *error)
{
    AUTO_RESET sqlite3_stmt *host = statement_cached(store, "SELECT boot_id, boottime_ns, now_ns FROM host");
    int result = statement_step(store, host, error);
    table_read(&clock_table, host, clock);

    for (size_t i = 0; i < ARRAY_LENGTH(steps) && result >= 0; i++) {
        const Table *table = change_tables[steps[i].kind];
        AUTO_FREE void *record = memory_zeroed(1, table->record_size);
        AUTO_RESET sqlite3_stmt *row = statement_cached(store, steps[i].sql);
        while (result >= 0 && (result = statement_step(store, row, error)) > 0) {
            table_read(table, row, record);
            Change change = {steps[i].kind, record, .text = (char *)table_read_text(table, row)};
            if ((result = read_limits(store, &change, error)) >= 0)
                take(context, &change);
        }
    }
    return result;
}
