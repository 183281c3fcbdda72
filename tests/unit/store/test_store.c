#include <errno.h>
#include <sqlite3.h>

#include <deskd/cost.h>
#include <deskd/usage.h>

#include "../../../src/store/database.h"
#include "fixture.h"

static const char *path;
static Store *store;
static Batch batch;
static Error error;
static const LeaseRecord desktop = {.id = "d-1",
                                    .status = STATUS_READY,
                                    .workspace = "acme",
                                    .labels = "{\"team\":\"a'b\"}",
                                    .image = "default",
                                    .image_id = "i-1",
                                    .shape = {4, 4096, 0, 0}};

static int commit(void)
{
    int result = store_commit(store, &batch, &error);
    batch_clear(&batch);
    return result;
}

static void set_up(void)
{
    path = scratch_file("deskd.db", "");
    cr_assert_eq(store_open(path, &store, &error), 0, "%s", error.message);
    Prices prices = prices_initial();
    WorkspaceRecord workspace = workspace_record_new("acme", 0);
    batch_add(&batch, CHANGE_PRICES, &prices, NULL);
    batch_add(&batch, CHANGE_WORKSPACE, &workspace, NULL);
    batch_add(&batch, CHANGE_LEASE, &desktop, NULL);
    cr_assert_eq(commit(), 0, "%s", error.message);
}

static void tear_down(void)
{
    store_close(store);
    remove_scratch();
}

TestSuite(store, .init = set_up, .fini = tear_down);

static LedgerRow add_row(int64_t start_ms)
{
    Prices prices = prices_initial();
    LedgerRow row = ledger_row_for(&desktop, KIND_DESKTOP);
    row.start_ms = start_ms;
    row.end_ms = minute_end_ms(start_ms);
    ledger_row_price(&row, &prices);
    batch_add(&batch, CHANGE_LEDGER_ROW, &row, NULL);
    return row;
}

static int64_t reported_micros(UsageQuery query)
{
    UsageReport report;
    cr_assert_eq(store_report_usage(store, &query, &report, &error), 0, "%s", error.message);
    int64_t micros = report.total.amount_micros;
    usage_report_clear(&report);
    return micros;
}

Test(store, the_database_itself_refuses_to_change_its_history)
{
    add_row(DAY_MS);
    batch_add(&batch, CHANGE_AUDIT, &(AuditEntry){.action = "a"}, "{}");
    cr_assert_eq(commit(), 0, "%s", error.message);
    const char *const tables[][2] = {{"ledger", "amount_micros"}, {"prices", "state_hour_micros"}, {"audit", "at_ms"}};
    for (size_t i = 0; i < sizeof(tables) / sizeof(*tables); i++) {
        char sql[TITLE_SIZE];
        const char *table = tables[i][0];
        cr_assert_eq(run_sql(path, TEXT_FORMAT(sql, "UPDATE %s SET %s = 0", table, tables[i][1])), SQLITE_CONSTRAINT);
        cr_assert_eq(run_sql(path, TEXT_FORMAT(sql, "DELETE FROM %s", table)), SQLITE_CONSTRAINT);
        cr_assert_eq(run_sql(path, TEXT_FORMAT(sql, "REPLACE INTO %s SELECT * FROM %s", table, table)),
                     SQLITE_CONSTRAINT);
    }
}

Test(store, a_batch_that_fails_leaves_none_of_itself)
{
    add_row(DAY_MS);
    batch_add(&batch, CHANGE_LEDGER_ROW, &(LedgerRow){.workspace = "nobody"}, NULL);
    cr_assert_lt(commit(), 0);
    cr_assert_eq(reported_micros((UsageQuery){.to_ms = 9 * DAY_MS}), 0);
}

Test(store, reports_from_daily_sums_agree_with_the_rows_for_any_range)
{
    uint64_t seed = 5;
    LedgerRow rows[300];
    for (size_t i = 0; i < 300; i++)
        rows[i] = add_row(DAY_MS + (int64_t)i * 20 * MINUTE_MS + pick(&seed, 0, 1) * pick(&seed, 0, 59999));
    cr_assert_eq(commit(), 0, "%s", error.message);

    for (int round = 0; round < 200; round++) {
        /* Some rows are also on their way, as when a commit lands during a report. */
        UsageQuery query = {
            .from_ms = pick(&seed, 0, 18) * 8 * HOUR_MS, .unwritten = rows + round, .unwritten_count = 9};
        query.to_ms = query.from_ms + pick(&seed, 0, 12) * 8 * HOUR_MS + pick(&seed, 0, 1);
        query.group_count = 1;
        TEXT_COPY(query.groups[0], round % 2 ? "day" : "label:team");
        int64_t expected = 0;
        for (size_t i = 0; i < 300; i++)
            expected += rows[i].start_ms >= query.from_ms && rows[i].start_ms < query.to_ms ? rows[i].amount_micros : 0;
        cr_assert_eq(reported_micros(query), expected, "round %d", round);
    }
}

static size_t events_kept(void)
{
    Rows rows = {0};
    cr_assert_eq(store_list_events(store, &(PageFilter){.limit = 9}, &rows, &error), 0);
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++)
        count += !text_equal(((Event *)rows.records)[i].type, "gap");
    rows_clear(&rows);
    return count;
}

static bool has_receipt(void)
{
    char *answer = NULL;
    int result = store_find_receipt(store, &(Receipt){.workspace = "acme", .key = "k"}, &answer, &error);
    free(answer);
    return result == 0;
}

static void commit_at(int64_t ms)
{
    batch.clock.now_ns = ms * 1000000;
    cr_assert_eq(commit(), 0, "%s", error.message);
}

Test(store, receipts_and_events_are_forgotten_on_time_and_the_ledger_never)
{
    int64_t micros = add_row(DAY_MS).amount_micros;
    batch_add(&batch, CHANGE_RECEIPT, &(Receipt){"acme", "k", "f", DAY_MS}, "{}");
    batch_add(&batch, CHANGE_EVENT, &(Event){.at_ms = DAY_MS, .type = "started"}, "{}");
    commit_at(DAY_MS + RECEIPT_LIFE_MS);
    cr_assert(has_receipt());
    commit_at(DAY_MS + EVENT_LIFE_MS);
    cr_assert(!has_receipt() && events_kept() == 1);
    commit_at(3650 * DAY_MS);
    int64_t last_id;
    cr_assert(events_kept() == 0 && store_last_event(store, &last_id, &error) >= 0 && last_id == 1);
    cr_assert_eq(reported_micros((UsageQuery){.to_ms = 9 * DAY_MS}), micros);
}

/* Behind the store's back, which then opens again. */
static void flood(const char *workspace, int count, int size)
{
    char sql[2 * TITLE_SIZE];
    TEXT_FORMAT(sql,
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
                " INSERT INTO events SELECT NULL, 0, '%s', 'refused', zeroblob(%d) || '' FROM n",
                count, workspace, size);
    store_close(store);
    cr_assert_eq(run_sql(path, sql), SQLITE_OK);
    cr_assert_eq(store_open(path, &store, &error), 0, "%s", error.message);
}

static void add_event(const char *workspace)
{
    Event event = {.type = "started"};
    TEXT_COPY(event.workspace, workspace);
    batch_add(&batch, CHANGE_EVENT, &event, "{}");
    commit_at(0);
}

/* The first that a stream gets if it resumes after that id. */
static Event next_event(const char *workspace, int64_t after)
{
    Rows rows = {0};
    PageFilter filter = {.after = after, .limit = 1};
    TEXT_COPY(filter.workspace, workspace);
    cr_assert(store_list_events(store, &filter, &rows, &error) == 0 && rows.count == 1);
    Event event = *(Event *)rows.records;
    rows_clear(&rows);
    return event;
}

static void require_only_the_flood_is_cut(int count, int size)
{
    add_event("quiet");
    add_event("");
    flood("acme", count, size);
    commit_at(0);
    cr_assert_eq(next_event("acme", 0).id, 3, "all of them fit");

    add_event("acme");
    cr_assert(next_event("quiet", 0).id == 1 && next_event("", 1).id == 2);
    Event gap = next_event("acme", 3);
    cr_assert_str_eq(gap.type, "gap");
    cr_assert(gap.id <= 3 + 100 && next_event("acme", gap.id).id == gap.id + 1);
    cr_assert_str_eq(next_event("acme", gap.id).type, "refused");
}

Test(store, a_workspace_with_too_many_events_loses_its_own_oldest_and_is_told)
{
    require_only_the_flood_is_cut(WORKSPACE_EVENTS_KEPT, 2);
}

Test(store, so_does_one_whose_events_are_too_large)
{
    require_only_the_flood_is_cut(WORKSPACE_EVENT_BYTES_KEPT / 8192, 8192);
}

Test(store, a_host_with_too_many_events_takes_them_from_the_fullest_workspace)
{
    add_event("quiet");
    flood("acme", 200, 2);
    flood("fullest", 300, 2);
    /* As if many more workspaces had nearly as much. */
    cr_assert_eq(database_run(store,
                              "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3998)"
                              " INSERT INTO event_totals SELECT i, 250, 500 FROM n",
                              &error),
                 0);
    commit_at(0);
    cr_assert_str_eq(next_event("fullest", 0).type, "gap");
    cr_assert(next_event("quiet", 0).id == 1 && next_event("acme", 0).id == 2);
}

Test(store, a_workspace_past_its_share_of_outputs_loses_only_its_own_oldest)
{
    char sql[2 * TITLE_SIZE];
    TEXT_FORMAT(sql,
                "INSERT INTO outputs (workspace, episode, script, output, total_bytes) VALUES"
                " ('other', 1, 'checker', '{}', 2), ('acme', 2, 'checker', '{}', 2), ('acme', 3, 'checker', '{}', %d)",
                (int)OUTPUT_BYTES_KEPT);
    cr_assert_eq(run_sql(path, sql), SQLITE_OK);
    batch_add(&batch, CHANGE_OUTPUT, &(OutputRow){.workspace = "acme", .episode = 4, .script = "checker"}, "{}");
    commit_at(0);
    /* The query fails unless the rows are these. */
    cr_assert_eq(run_sql(path, "SELECT json(iif(group_concat(episode) = '1,3,4', '1', 'no'))"
                               " FROM (SELECT episode FROM outputs ORDER BY episode)"),
                 SQLITE_OK);
}

Test(store, a_row_that_a_trigger_refuses_is_tried_60_times_and_then_rejected)
{
    Prices repeated = prices_initial();
    batch_add(&batch, CHANGE_PRICES, &repeated, NULL);
    add_row(0);
    for (int i = 0; i < 60; i++)
        cr_assert_eq(store_commit(store, &batch, &error), -EIO);
    cr_assert_eq(store_commit(store, &batch, &error), -EBADMSG);
    batch_prune(&batch);
    cr_assert_eq(batch.count, 1);
    cr_assert_eq(commit(), 0, "%s", error.message);
}
