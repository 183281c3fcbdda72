/* The usage report. Whole days come from their stored sums where those can answer; the days at the edges, and any
 * grouping that needs to know the resource, come from ledger rows. */
#include <deskd/queries.h>

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "table.h"

#define LABEL_PREFIX "label:"

typedef struct Group {
    const char *name;
    const char *sql;
    bool needs_rows;
} Group;

static const Group groups[] = {
    {"day", "date(day_ms / 1000, 'unixepoch')", false},
    {"run", "nullif(run, '')", false},
    {"key", "nullif(key, '')", false},
    {"image", "nullif(image, '')", false},
    {"workspace", "workspace", false},
    {"resource", "resource", true},
};

/* Followed by the number of the parameter that holds the label's name, and a closing bracket. */
static const Group label_group = {LABEL_PREFIX,
                                  "(SELECT label.value FROM resources, json_each(labels) AS label"
                                  " WHERE resources.id = facts.resource AND label.key = :label",
                                  true};

#define IN_SCOPE " workspace IN (SELECT name FROM workspaces WHERE name = ifnull(:workspace, name))"
#define ROW_FACTS \
    "SELECT workspace, start_ms - start_ms % 86400000, image, run, key, (kind = 'desktop') * (end_ms - start_ms)," \
    " (kind = 'state') * (end_ms - start_ms), vcpus * (end_ms - start_ms), memory_mib * (end_ms - start_ms)," \
    " amount_micros, resource"

static const char facts_sql[] =
    "WITH facts AS ("
    " SELECT *, NULL AS resource FROM usage_days WHERE" IN_SCOPE " AND day_ms >= :days_from AND day_ms < :days_to"
    " UNION ALL " ROW_FACTS " FROM ledger WHERE" IN_SCOPE " AND start_ms >= :from AND start_ms < :days_from"
    " UNION ALL " ROW_FACTS " FROM ledger WHERE" IN_SCOPE " AND start_ms >= :days_to AND start_ms < :to"
    " UNION ALL " ROW_FACTS " FROM unwritten WHERE" IN_SCOPE " AND start_ms >= :from AND start_ms < :to"
    "  AND NOT EXISTS (SELECT 1 FROM ledger WHERE (resource, start_ms, kind) ="
    "                  (unwritten.resource, unwritten.start_ms, unwritten.kind)))"
    " SELECT sum(desktop_ms), sum(state_ms), sum(vcpu_ms), sum(mib_ms), sum(amount_micros)";

enum {
    SUM_COLUMNS = 5
};

static const Group *find_group(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(groups); i++)
        if (text_equal(groups[i].name, name))
            return &groups[i];
    bool is_label = strlen(name) > strlen(LABEL_PREFIX) && strncmp(name, LABEL_PREFIX, strlen(LABEL_PREFIX)) == 0;
    return is_label ? &label_group : NULL;
}

bool usage_group_exists(const char *name)
{
    return find_group(name) != NULL;
}

static int stage_unwritten(Store *store, const UsageQuery *query, Error *error)
{
    int result = database_run(
        store, "CREATE TEMP TABLE IF NOT EXISTS unwritten AS SELECT * FROM ledger LIMIT 0; DELETE FROM unwritten",
        error);
    for (size_t i = 0; i < query->unwritten_count && result >= 0; i++)
        result = table_write(store, &unwritten_table, &query->unwritten[i], NULL, error);
    return result;
}

/* The text is made of this file's constants alone; label names are bound. */
static sqlite3_stmt *prepare_report(Store *store, const UsageQuery *query)
{
    sqlite3_str *sql = sqlite3_str_new(store->db);
    sqlite3_str_appendall(sql, facts_sql);
    for (int i = 0; i < (int)query->group_count; i++) {
        const Group *group = find_group(query->groups[i]);
        sqlite3_str_appendf(sql, group == &label_group ? ", %s%d)" : ", %s", group->sql, i);
    }
    sqlite3_str_appendall(sql, " FROM facts");
    const char *const clauses[] = {" GROUP BY ", " ORDER BY "};
    for (size_t clause = 0; clause < ARRAY_LENGTH(clauses); clause++)
        for (int i = 0; i < (int)query->group_count; i++)
            sqlite3_str_appendf(sql, "%s%d", i ? ", " : clauses[clause], SUM_COLUMNS + 1 + i);

    char *text = memory_checked(sqlite3_str_finish(sql));
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(store->db, text, -1, &statement, NULL);
    sqlite3_free(text);
    return statement;
}

static void bind_report(sqlite3_stmt *statement, const UsageQuery *query)
{
    int64_t days_from_ms = MIN(roundup(query->from_ms, DAY_MS), query->to_ms);
    int64_t days_to_ms = MAX(query->to_ms - query->to_ms % DAY_MS, days_from_ms);
    for (size_t i = 0; i < query->group_count; i++) {
        const Group *group = find_group(query->groups[i]);
        char parameter[32];
        if (group->needs_rows)
            days_to_ms = days_from_ms;
        if (group == &label_group)
            bind_text(statement, TEXT_FORMAT(parameter, ":label%zu", i), query->groups[i] + strlen(LABEL_PREFIX));
    }
    bind_text(statement, ":workspace", query->workspace);
    bind_integer(statement, ":from", query->from_ms);
    bind_integer(statement, ":days_from", days_from_ms);
    bind_integer(statement, ":days_to", days_to_ms);
    bind_integer(statement, ":to", query->to_ms);
}

static void take_item(sqlite3_stmt *row, size_t group_count, UsageReport *report)
{
    UsageItem item = {.sums = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                               sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4)}};
    for (int i = 0; i < (int)group_count; i++)
        if (sqlite3_column_type(row, SUM_COLUMNS + i) != SQLITE_NULL)
            item.groups[i] = text_new("%s", column_text(row, SUM_COLUMNS + i));

    report->items = memory_grow(report->items, report->count, sizeof(UsageItem));
    report->items[report->count++] = item;
    report->total.desktop_ms += item.sums.desktop_ms;
    report->total.state_ms += item.sums.state_ms;
    report->total.vcpu_ms += item.sums.vcpu_ms;
    report->total.mib_ms += item.sums.mib_ms;
    report->total.amount_micros += item.sums.amount_micros;
}

int store_report_usage(Store *store, const UsageQuery *query, UsageReport *report, Error *error)
{
    *report = (UsageReport){0};
    if (stage_unwritten(store, query, error) < 0)
        return -error->code;

    AUTO_FINALIZE sqlite3_stmt *statement = prepare_report(store, query);
    bind_report(statement, query);
    int result;
    while ((result = statement_step(store, statement, error)) > 0)
        if (sqlite3_column_type(statement, 0) != SQLITE_NULL) /* the sum of no rows */
            take_item(statement, query->group_count, report);
    return result;
}

void usage_report_clear(UsageReport *report)
{
    for (size_t i = 0; i < report->count; i++)
        for (size_t group = 0; group < USAGE_GROUPS_MAX; group++)
            free(report->items[i].groups[group]);
    free(report->items);
    *report = (UsageReport){0};
}
