#include "table.h"

#include <errno.h>
#include <sys/param.h>

static int step_to_only_row(Store *store, sqlite3_stmt *query, Error *error)
{
    int result = statement_step(store, query, error);
    return result == 0 ? error_set(error, ENOENT, "not in the database") : result;
}

int store_find_lease(Store *store, const char *id, LeaseRecord *record, Error *error)
{
    AUTO_RESET sqlite3_stmt *query = statement_cached(store, "SELECT * FROM resources WHERE id = :id");
    bind_text(query, ":id", id);
    if (step_to_only_row(store, query, error) < 0)
        return -error->code;
    table_read(&lease_table, query, record);
    return 0;
}

/* A described state that closed as failed was missing or unfinished only as far as this database knew. A task's capture
 * has the digits of the desktop that prepared it, which is stored before the capture begins. */
int store_find_given_up(Store *store, const char *snapshots, char **given_up, Error *error)
{
    AUTO_RESET sqlite3_stmt *query = statement_cached(
        store, "WITH asked (id, is_described) AS MATERIALIZED (SELECT key, value FROM json_each(:snapshots)),"
               " known (id) AS ("
               "  SELECT snapshot FROM resources WHERE snapshot IN (SELECT id FROM asked)"
               "   AND (snapshot IN (SELECT id FROM asked WHERE NOT is_described)"
               "        OR kind != 'desktop' AND close_cause IS NOT 'failure')"
               "  UNION SELECT pause_snapshot FROM resources WHERE pause_snapshot IN (SELECT id FROM asked)"
               "  UNION SELECT snapshot FROM tasks WHERE snapshot IN (SELECT id FROM asked)"
               "  UNION SELECT asked.id FROM asked CROSS JOIN resources ON resources.id = 'd' || substr(asked.id, 2)"
               "  UNION SELECT subject FROM audit WHERE action = '" ASIDE_DELETE_ACTION "'"
               "   AND subject IN (SELECT id FROM asked))"
               " SELECT json_group_object(id, 1) FROM known");
    bind_text(query, ":snapshots", snapshots);
    if (step_to_only_row(store, query, error) < 0)
        return -error->code;
    *given_up = text_new("%s", column_text(query, 0));
    return 0;
}

int store_find_receipt(Store *store, Receipt *receipt, char **answer, Error *error)
{
    AUTO_RESET sqlite3_stmt *query =
        statement_cached(store, "SELECT answer, * FROM receipts"
                                " WHERE workspace = :workspace AND key = :key AND created_at_ms > :created_at_ms");
    table_bind(&receipt_table, query, receipt);
    if (step_to_only_row(store, query, error) < 0)
        return -error->code;
    *answer = text_new("%s", column_text(query, 0));
    table_read(&receipt_table, query, receipt);
    return 0;
}

#define RECORD_PAGE(condition, time, comparison, direction) \
    "SELECT * FROM resources WHERE workspace = :workspace AND kind = :kind AND " condition " AND (" time \
    ", id) " comparison " (:after_ms, ifnull(:after_id, '')) AND (:run IS NULL OR run = :run)" \
    " AND NOT EXISTS (SELECT key, value FROM json_each(:labels)" \
    "                 EXCEPT SELECT key, value FROM json_each(resources.labels))" \
    " ORDER BY " time " " direction ", id " direction " LIMIT :limit"
#define RECORDS_BY(filter, time, condition) \
    ((filter)->newest_first ? RECORD_PAGE(condition, time, "<", "DESC") : RECORD_PAGE(condition, time, ">", "ASC"))

int store_list_leases(Store *store, const LeaseFilter *filter, Rows *rows, Error *error)
{
    AUTO_RESET sqlite3_stmt *query = statement_cached(
        store, filter->by_close ? RECORDS_BY(filter, "closed_at_ms", "status = 'closed'")
                                : RECORDS_BY(filter, "created_at_ms", "(NOT :closed_only OR status = 'closed')"));
    bind_text(query, ":workspace", filter->workspace);
    bind_text(query, ":kind", kind_names[filter->kind]);
    bind_integer(query, ":after_ms", filter->after_ms);
    bind_text(query, ":after_id", filter->after_id);
    bind_integer(query, ":closed_only", filter->closed_only);
    bind_text(query, ":run", filter->run);
    bind_text(query, ":labels", filter->labels);
    bind_integer(query, ":limit", filter->limit);
    return table_read_rows(&lease_table, store, query, rows, error);
}

#define LEDGER_PAGE \
    " AND start_ms >= max(:from_ms, :after_start_ms) AND start_ms < :to_ms" \
    " AND (start_ms, id) > (:after_start_ms, :after_id) ORDER BY start_ms, id LIMIT :limit"

int store_list_ledger(Store *store, const LedgerFilter *filter, Rows *rows, Error *error)
{
    /* The plus keeps the planner on the resource's index. */
    AUTO_RESET sqlite3_stmt *query = statement_cached(
        store, *filter->resource
                   ? "SELECT * FROM ledger WHERE resource = :resource AND +workspace = :workspace" LEDGER_PAGE
                   : "SELECT * FROM ledger WHERE workspace = :workspace" LEDGER_PAGE);
    bind_text(query, ":workspace", filter->workspace);
    bind_text(query, ":resource", filter->resource);
    bind_integer(query, ":from_ms", filter->from_ms);
    bind_integer(query, ":to_ms", filter->to_ms);
    bind_integer(query, ":after_start_ms", filter->after_start_ms);
    bind_integer(query, ":after_id", filter->after_id);
    bind_integer(query, ":limit", filter->limit);
    return table_read_rows(&ledger_table, store, query, rows, error);
}

static int list(Store *store, const Table *table, const char *sql, const PageFilter *filter, Rows *rows, Error *error)
{
    AUTO_RESET sqlite3_stmt *query = statement_cached(store, sql);
    bind_text(query, ":workspace", filter->workspace);
    bind_text(query, ":run", filter->run);
    bind_text(query, ":task", filter->task);
    bind_integer(query, ":parent", filter->parent.episode);
    bind_integer(query, ":parent_step", filter->parent.step);
    bind_text(query, ":status", filter->status);
    bind_integer(query, ":after", filter->after);
    bind_text(query, ":after_id", filter->after_id);
    bind_integer(query, ":limit", filter->limit);
    bind_integer(query, ":for_operator", filter->for_operator);
    return table_read_rows(table, store, query, rows, error);
}

/* Picks one of the two constant texts, which the statement cache knows by their addresses. */
#define BY_ID(filter, select) \
    ((filter)->newest_first ? select " id < :after ORDER BY id DESC LIMIT :limit" \
                            : select " id > :after ORDER BY id LIMIT :limit")
#define OF_WORKSPACE_OR_ALL(filter, table) \
    (*(filter)->workspace ? BY_ID(filter, "SELECT * FROM " table " WHERE workspace = :workspace AND") \
                          : BY_ID(filter, "SELECT * FROM " table " WHERE"))

/* clang-format off */
#define NAMED_AUDIT \
    "(SELECT *, " KEY_NAME("actor") " AS actor_name, " KEY_NAME("subject") " AS subject_name FROM" \
    " (SELECT audit.*, iif(console.id IS NULL, audit.key, console.parent) AS actor, console.id AS console" \
    "  FROM audit LEFT JOIN keys AS console ON console.id = audit.key AND console.is_stand_in))"
/* clang-format on */

int store_list_audit(Store *store, const PageFilter *filter, Rows *rows, Error *error)
{
    return list(store, &named_audit_table, OF_WORKSPACE_OR_ALL(filter, NAMED_AUDIT), filter, rows, error);
}

int store_list_events(Store *store, const PageFilter *filter, Rows *rows, Error *error)
{
    return list(store, &event_table, OF_WORKSPACE_OR_ALL(filter, "events"), filter, rows, error);
}

int store_last_event(Store *store, int64_t *id, Error *error)
{
    AUTO_RESET sqlite3_stmt *query =
        statement_cached(store, "SELECT max(seq) FROM sqlite_sequence WHERE name = 'events'");
    int result = statement_step(store, query, error);
    *id = sqlite3_column_int64(query, 0);
    return result;
}

#define RUN_ADJUSTMENTS \
    "SELECT sum(amount_micros) FROM ledger CROSS JOIN resources ON resources.id = resource" \
    " WHERE ledger.run = :run AND ledger.kind = 'adjustment' AND resources.kind = 'desktop'"

/* A run's own amount is committed with the rows that it sums, so what the ledger has beyond that is the rest. */
static int read_later_cost(Store *store, RunRecord *run, Error *error)
{
    AUTO_RESET sqlite3_stmt *query =
        statement_cached(store, "SELECT (" RUN_ADJUSTMENTS
                                "), (SELECT sum(amount_micros) FROM usage_days WHERE run = :run) - amount_micros"
                                " FROM runs WHERE id = :run");
    bind_text(query, ":run", run->id);
    int result = statement_step(store, query, error);
    run->adjustment_micros = sqlite3_column_int64(query, 0);
    run->states_micros = sqlite3_column_int64(query, 1) - run->adjustment_micros;
    return MIN(result, 0);
}

static int read_task_adjustments(Store *store, TaskRecord *task, Error *error)
{
    AUTO_RESET sqlite3_stmt *query = statement_cached(store, RUN_ADJUSTMENTS " AND task = :task");
    bind_text(query, ":run", task->run);
    bind_text(query, ":task", task->name);
    int result = statement_step(store, query, error);
    task->adjustment_micros = sqlite3_column_int64(query, 0);
    return MIN(result, 0);
}

int store_list_runs(Store *store, const PageFilter *filter, Rows *rows, Error *error)
{
    int result =
        list(store, &run_table,
             *filter->run ? "SELECT * FROM runs WHERE id = :run AND +workspace = :workspace"
                          : "SELECT * FROM runs WHERE workspace = :workspace AND status = ifnull(:status, status)"
                            " AND (created_at_ms, id) < (iif(:after, :after, 9e18), ifnull(:after_id, ''))"
                            " ORDER BY created_at_ms DESC, id DESC LIMIT :limit",
             filter, rows, error);
    for (size_t i = 0; i < rows->count && result >= 0; i++)
        result = read_later_cost(store, (RunRecord *)rows->records + i, error);
    return result;
}

int store_list_tasks(Store *store, const PageFilter *filter, Rows *rows, Error *error)
{
    int result =
        list(store, &task_table, "SELECT * FROM tasks WHERE run = :run ORDER BY position", filter, rows, error);
    for (size_t i = 0; i < rows->count && result >= 0; i++)
        result = read_task_adjustments(store, (TaskRecord *)rows->records + i, error);
    return result;
}

#define OF_TASK "(:task IS NULL OR task = :task) AND +workspace = :workspace"
#define AFTER_EPISODE "ifnull((SELECT position FROM episodes WHERE episode_id = :after), :after)"
#define BY_END(filter, condition) \
    ((filter)->newest_first ? "SELECT * FROM episodes WHERE " condition " AND position < " AFTER_EPISODE \
                              " ORDER BY position DESC LIMIT :limit" \
                            : "SELECT * FROM episodes WHERE " condition " AND position > " AFTER_EPISODE \
                              " ORDER BY position LIMIT :limit")

int store_list_episodes(Store *store, const PageFilter *filter, Rows *rows, Error *error)
{
    const char *sql = BY_END(filter, "workspace = :workspace");
    if (filter->parent.episode)
        sql = BY_END(filter, "parent_episode = :parent AND :parent_step IN (-1, ifnull(parent_step, 0))"
                             " AND (:run IS NULL OR run = :run) AND " OF_TASK);
    else if (*filter->run)
        sql = BY_END(filter, "run = :run AND " OF_TASK);
    return list(store, &episode_table, sql, filter, rows, error);
}

int store_find_episode(Store *store, const char *workspace, int64_t id, Rows *episodes, Rows *outputs, Error *error)
{
    /* The open ones come first, so that one which ends meanwhile is not missed. */
    static const char open[] = "SELECT id AS desktop, * FROM resources"
                               " WHERE status != 'closed' AND episode_id = :after AND +workspace = :workspace";
    static const char ended[] = "SELECT * FROM episodes WHERE episode_id = :after AND +workspace = :workspace";
    static const char printed[] = "SELECT * FROM outputs WHERE episode = :after AND +workspace = :workspace";
    PageFilter filter = {.after = id};
    TEXT_COPY(filter.workspace, workspace);
    int result = list(store, &episode_table, open, &filter, episodes, error);
    if (result >= 0 && episodes->count == 0)
        result = list(store, &episode_table, ended, &filter, episodes, error);
    return result < 0 ? result : list(store, &output_table, printed, &filter, outputs, error);
}
