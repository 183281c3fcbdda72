#include "table.h"

#include <errno.h>

#include <deskd/memory.h>

/* Each row has the running total of its workspace's, so that the oldest are found without adding any up. */
static int write_output(Store *store, const Change *change, Error *error)
{
#define LATEST_TOTAL "(SELECT ifnull(max(total_bytes), 0) FROM outputs WHERE workspace = :workspace)"
    static const char *const steps[] = {
        "REPLACE INTO outputs (workspace, episode, script, output, total_bytes)"
        " VALUES (:workspace, :episode, :script, :text, " LATEST_TOTAL " + length(CAST(:text AS BLOB)))",
        "DELETE FROM outputs WHERE workspace = :workspace AND total_bytes <= " LATEST_TOTAL " - :kept",
    };
    int result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(steps) && result >= 0; i++) {
        AUTO_RESET sqlite3_stmt *statement = statement_cached(store, steps[i]);
        table_bind(&output_table, statement, change->record);
        bind_text(statement, ":text", change->text);
        bind_integer(statement, ":kept", OUTPUT_BYTES_KEPT);
        result = statement_step(store, statement, error);
    }
    return result;
}

static int write_change(Store *store, const Change *change, Error *error)
{
    if (change->kind == CHANGE_OUTPUT)
        return write_output(store, change, error);
    if (table_write(store, change_tables[change->kind], change->record, change->text, error) < 0)
        return -error->code;

    const KeyRecord *key = change->record;
    const WorkspaceRecord *workspace = change->record;
    if (change->kind == CHANGE_KEY)
        return limits_write(store, "key", key->id, &key->limits, error);
    if (change->kind == CHANGE_WORKSPACE &&
        (limits_write(store, "limit", workspace->name, &workspace->limits, error) < 0 ||
         limits_write(store, "ceiling", workspace->name, &workspace->overrides, error) < 0))
        return -error->code;
    return 0;
}

static int forget_the_old(Store *store, int64_t now_ms, Error *error)
{
    AUTO_RESET sqlite3_stmt *receipts = statement_cached(store, "DELETE FROM receipts WHERE created_at_ms < :before");
    bind_integer(receipts, ":before", now_ms - RECEIPT_LIFE_MS);
    return statement_step(store, receipts, error) < 0 ? -error->code : events_forget(store, now_ms, error);
}

/* Goes on past a rejected change, so that one try finds them all. */
static int write_changes(Store *store, const Batch *batch, Error *error)
{
    int result = 0;
    for (size_t i = 0; i < batch->count && (result >= 0 || result == -EBADMSG); i++) {
        int written = write_change(store, &batch->changes[i], error);
        batch->changes[i].is_rejected = written == -EBADMSG;
        result = written < 0 ? written : result;
    }
    return result;
}

static int try_commit(Store *store, const Batch *batch, Error *error)
{
    int result = database_run(store, "BEGIN IMMEDIATE", error) < 0 ? -error->code : write_changes(store, batch, error);
    if (result >= 0 && table_write(store, &clock_table, &batch->clock, NULL, error) >= 0 &&
        forget_the_old(store, logical_clock_ms(&batch->clock), error) >= 0 && database_run(store, "COMMIT", error) >= 0)
        return 0;
    if (result >= 0 && error->code == EBADMSG)
        error->code = EIO; /* no change of the batch is to blame */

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
    /* A trigger that has outlasted the tries once is not waited for again. */
    if (result >= 0 && store->trigger_failures < TRIGGER_FAILURES_MAX)
        store->trigger_failures = 0;
    return result;
}
