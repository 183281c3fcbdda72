#include "database.h"

#include <errno.h>

static const char put_workspace[] =
    "INSERT INTO workspaces (name, created_at_ms, suspended_reason) VALUES (:name, :created_at_ms, :suspended_reason)"
    " ON CONFLICT DO UPDATE SET suspended_reason = :suspended_reason";

static const char put_record[] =
    "INSERT INTO resources (id, kind, status, workspace, key, run, parent, name, labels, image, image_id, vcpus,"
    "  memory_mib, screen_width, screen_height, snapshot, machine, size_bytes, ttl, idle_timeout, requests,"
    "  created_at_ms, last_used_at_ms, closed_at_ms, close_cause, closed_reason)"
    " VALUES (:id, :kind, :status, :workspace, :key, :run, :parent, :name, :labels, :image, :image_id, :vcpus,"
    "  :memory_mib, :screen_width, :screen_height, :snapshot, :machine, :size_bytes, :ttl, :idle_timeout, :requests,"
    "  :created_at_ms, :last_used_at_ms, :closed_at_ms, :close_cause, :closed_reason)"
    " ON CONFLICT DO UPDATE SET status = :status, name = :name, labels = :labels, machine = :machine,"
    "  size_bytes = :size_bytes, ttl = :ttl, idle_timeout = :idle_timeout, requests = :requests,"
    "  last_used_at_ms = :last_used_at_ms, closed_at_ms = :closed_at_ms, close_cause = :close_cause,"
    "  closed_reason = :closed_reason";

static const char add_prices[] =
    "INSERT INTO prices"
    " (version, effective_at_ms, desktop_hour_micros, vcpu_second_nanos, gib_second_nanos, state_hour_micros) VALUES"
    " (:version, :effective_at_ms, :desktop_hour_micros, :vcpu_second_nanos, :gib_second_nanos, :state_hour_micros)";

static const char put_receipt[] = "INSERT OR REPLACE INTO receipts (workspace, key, fingerprint, created_at_ms, answer)"
                                  " VALUES (:workspace, :key, :fingerprint, :created_at_ms, :text)";

static const struct {
    const Table *table;
    const char *sql;
} writes[] = {
    [CHANGE_WORKSPACE] = {&workspace_table, put_workspace},
    [CHANGE_RECORD] = {&record_table, put_record},
    [CHANGE_PRICES] = {&prices_table, add_prices},
    [CHANGE_LEDGER_ROW] = {&ledger_table, "INSERT INTO ledger " LEDGER_COLUMNS_AND_VALUES},
    [CHANGE_RECEIPT] = {&receipt_table, put_receipt},
    [CHANGE_RECEIPT_REVOKED] = {&receipt_table, "DELETE FROM receipts WHERE workspace = :workspace AND key = :key"},
};

static int write_limit(Store *store, const WorkspaceRecord *workspace, LimitId id, Error *error)
{
    const LimitRow *row = &limit_rows[id];
    int64_t value = workspace->limits.value[id];
    AUTO_RESET sqlite3_stmt *statement =
        statement_cached(store, "INSERT OR REPLACE INTO limits VALUES (:workspace, :name, :value)");
    bind_text(statement, ":workspace", workspace->name);
    bind_text(statement, ":name", row->name);
    if (value == UNLIMITED)
        bind_text(statement, ":value", "");
    else if (row->words)
        bind_text(statement, ":value", row->words[value]);
    else
        bind_integer(statement, ":value", value);
    return statement_step(store, statement, error);
}

static int write_change(Store *store, const Change *change, Error *error)
{
    AUTO_RESET sqlite3_stmt *statement = statement_cached(store, writes[change->kind].sql);
    table_bind(writes[change->kind].table, statement, change->record);
    if (change->text)
        bind_text(statement, ":text", change->text);
    int result = statement_step(store, statement, error);

    if (change->kind == CHANGE_WORKSPACE)
        for (LimitId id = 0; id < LIMIT_COUNT && result >= 0; id++)
            result = write_limit(store, change->record, id, error);
    return result;
}

static int write_clock(Store *store, const LogicalClock *clock, Error *error)
{
    AUTO_RESET sqlite3_stmt *statement =
        statement_cached(store, "UPDATE host SET boot_id = :boot_id, boottime_ns = :boottime_ns, now_ns = :now_ns");
    table_bind(&clock_table, statement, clock);
    return statement_step(store, statement, error);
}

static int forget_old_receipts(Store *store, int64_t now_ms, Error *error)
{
    AUTO_RESET sqlite3_stmt *statement = statement_cached(store, "DELETE FROM receipts WHERE created_at_ms < :before");
    bind_integer(statement, ":before", now_ms - RECEIPT_LIFE_MS);
    return statement_step(store, statement, error);
}

static int try_commit(Store *store, const Batch *batch, Error *error)
{
    int result = database_run(store, "BEGIN IMMEDIATE", error);
    for (size_t i = 0; i < batch->count && result >= 0; i++)
        result = write_change(store, &batch->changes[i], error);
    if (result >= 0 && write_clock(store, &batch->clock, error) >= 0 &&
        forget_old_receipts(store, logical_clock_ms(&batch->clock), error) >= 0 &&
        database_run(store, "COMMIT", error) >= 0)
        return 0;

    /* After a full disk SQLite may have rolled back already, and then this fails harmlessly. */
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    return -error->code;
}

int store_commit(Store *store, const Batch *batch, Error *error)
{
    int result = try_commit(store, batch, error);
    if (result == -ENOSPC && ballast_give_up(store))
        return try_commit(store, batch, error);
    if (result >= 0)
        ballast_take_on(store);
    return result;
}
