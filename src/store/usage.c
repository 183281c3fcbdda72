/* The usage report. Whole days come from their stored sums where those can answer; the days at the edges, and any
 * grouping that needs to know the resource, come from ledger rows.
 *
 * They are added up in a temporary table rather than with GROUP BY, whose sorter would keep a copy of every row and
 * takes no limit. The table has one row for each item of the answer, in the answer's order. */
#include <deskd/usage.h>

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "table.h"

#define LABEL_PREFIX "label:"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct Grouping {
    const char *name;
    const char *sql;
    bool needs_rows;
    const char *name_field; /* for a group of ids that have names, with the SQL that finds the name of :id */
    const char *name_sql;
} Grouping;

static const Grouping groups[] = {
    {"day", "date(day_ms / 1000, 'unixepoch')", .needs_rows = false},
    {"run", "nullif(run, '')", false, "run_name", "SELECT (SELECT name FROM runs WHERE id = :id)"},
    {"key", "nullif(key, '')", false, "key_name", "SELECT " KEY_NAME(":id")},
    {"image", "nullif(image, '')", .needs_rows = false},
    {"workspace", "workspace", .needs_rows = false},
    {"resource", "resource", .needs_rows = true},
};

/* Followed by the number of the parameter that holds the label's name, and a closing bracket. */
static const Grouping label_group = {LABEL_PREFIX,
                                     "(SELECT label.value FROM resources, json_each(labels) AS label"
                                     " WHERE resources.id = facts.resource AND label.key = :label",
                                     .needs_rows = true};

#define IN_SCOPE " workspace IN (SELECT name FROM workspaces WHERE name = ifnull(:workspace, name))"
#define ROW_FACTS \
    "SELECT workspace, start_ms - start_ms % 86400000, image, run, key, (kind = 'desktop') * (end_ms - start_ms)," \
    " (kind = 'state') * (end_ms - start_ms), vcpus * (end_ms - start_ms), memory_mib * (end_ms - start_ms)," \
    " amount_micros, network_bytes, (kind = 'image') * (end_ms - start_ms)," \
    " (kind = 'pause') * (end_ms - start_ms), resource"

static const char facts_sql[] =
    "WITH facts AS ("
    " SELECT *, NULL AS resource FROM usage_days WHERE" IN_SCOPE " AND day_ms >= :days_from AND day_ms < :days_to"
    " UNION ALL " ROW_FACTS " FROM ledger WHERE" IN_SCOPE " AND start_ms >= :from AND start_ms < :days_from"
    " UNION ALL " ROW_FACTS " FROM ledger WHERE" IN_SCOPE " AND start_ms >= :days_to AND start_ms < :to"
    " UNION ALL " ROW_FACTS " FROM unwritten WHERE" IN_SCOPE " AND start_ms >= :from AND start_ms < :to"
    "  AND NOT EXISTS (SELECT 1 FROM ledger WHERE (resource, start_ms, kind) ="
    "                  (unwritten.resource, unwritten.start_ms, unwritten.kind)))"
    " INSERT INTO items SELECT desktop_ms, state_ms, vcpu_ms, mib_ms, amount_micros, network_bytes, image_ms, "
    "paused_ms";

static const char add_up_sql[] =
    " FROM facts WHERE true ON CONFLICT DO UPDATE SET desktop_ms = desktop_ms + excluded.desktop_ms,"
    " state_ms = state_ms + excluded.state_ms, vcpu_ms = vcpu_ms + excluded.vcpu_ms,"
    " mib_ms = mib_ms + excluded.mib_ms, amount_micros = amount_micros + excluded.amount_micros,"
    " network_bytes = network_bytes + excluded.network_bytes, image_ms = image_ms + excluded.image_ms,"
    " paused_ms = paused_ms + excluded.paused_ms";

/* A key cannot hold NULL, so 0 stands for a missing value: it too sorts before any text. */
#define GROUP_COLUMNS "g0, g1, g2, g3, g4, g5, g6, g7"
static const char tables_sql[] =
    "PRAGMA temp.page_size = 4096; PRAGMA temp.max_page_count = 131072;" /* 512 MiB */
    "CREATE TEMP TABLE IF NOT EXISTS unwritten AS SELECT * FROM ledger LIMIT 0;"
    "CREATE TEMP TABLE IF NOT EXISTS items (desktop_ms, state_ms, vcpu_ms, mib_ms, amount_micros, network_bytes,"
    " image_ms, paused_ms, " GROUP_COLUMNS ", PRIMARY KEY (" GROUP_COLUMNS ")) WITHOUT ROWID";
static const char items_sql[] = "SELECT * FROM items ORDER BY " GROUP_COLUMNS;

enum {
    SUM_COLUMNS = 8
};

static const Grouping *find_group(const char *name)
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

/* The text is made of this file's constants alone; label names are bound. */
static sqlite3_stmt *prepare_report(Store *store, const UsageQuery *query)
{
    sqlite3_str *sql = sqlite3_str_new(store->db);
    sqlite3_str_appendall(sql, facts_sql);
    for (int i = 0; i < USAGE_GROUPS_MAX; i++) {
        const Grouping *group = i < (int)query->group_count ? find_group(query->groups[i]) : NULL;
        sqlite3_str_appendf(sql, group == &label_group ? ", ifnull(%s%d), 0)" : ", ifnull(%s, 0)",
                            group ? group->sql : "0", i);
    }
    sqlite3_str_appendall(sql, add_up_sql);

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
        const Grouping *group = find_group(query->groups[i]);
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

static int add_up(Store *store, const UsageQuery *query, Error *error)
{
    for (size_t i = 0; i < query->unwritten_count; i++)
        if (table_write(store, &unwritten_table, &query->unwritten[i], NULL, error) < 0)
            return -error->code;
    AUTO_FINALIZE sqlite3_stmt *statement = prepare_report(store, query);
    bind_report(statement, query);
    int result = statement_step(store, statement, error);
    if (result == -ENOSPC)
        error_set(error, ENOSPC, "the report has run out of temporary space. Ask for less time or fewer groups.");
    return result;
}

static json_t *ratio(int64_t count, int64_t per_unit)
{
    return count % per_unit == 0 ? json_integer(count / per_unit) : json_real((double)count / (double)per_unit);
}

/* CSV also has the money in dollars. Scripts may count its columns, so a new one goes last. */
static json_t *add_sums(json_t *object, const UsageSums *sums, bool as_csv)
{
    json_object_set_new(object, "desktop_seconds", ratio(sums->desktop_ms, SECOND_MS));
    json_object_set_new(object, "state_seconds", ratio(sums->state_ms, SECOND_MS));
    json_object_set_new(object, "vcpu_seconds", ratio(sums->vcpu_ms, SECOND_MS));
    json_object_set_new(object, "gib_seconds", ratio(sums->mib_ms, 1024 * SECOND_MS));
    json_object_set_new(object, "amount_micros", json_integer(sums->amount_micros));
    if (as_csv)
        json_object_set_new(object, COST_NOTE, ratio(sums->amount_micros, 1000000));
    json_object_set_new(object, "network_bytes", json_integer(sums->network_bytes));
    json_object_set_new(object, "image_seconds", ratio(sums->image_ms, SECOND_MS));
    json_object_set_new(object, "paused_seconds", ratio(sums->paused_ms, SECOND_MS));
    return object;
}

static json_t *find_name(Store *store, const UsageQuery *query, const Grouping *group, const char *id, Error *error)
{
    AUTO_RESET sqlite3_stmt *name = statement_cached(store, group->name_sql);
    bind_text(name, ":id", id);
    bind_integer(name, ":for_operator", query->for_operator);
    bool is_found = statement_step(store, name, error) > 0 && *column_text(name, 0);
    return is_found ? json_string(column_text(name, 0)) : json_null();
}

/* Without a `row`, every group is null. */
static json_t *new_item(Store *store, const UsageQuery *query, sqlite3_stmt *row, const UsageSums *sums, Error *error)
{
    json_t *item = json_object();
    for (int i = 0; i < (int)query->group_count; i++) {
        bool is_text = row && sqlite3_column_type(row, SUM_COLUMNS + i) == SQLITE_TEXT;
        json_object_set_new(item, query->groups[i],
                            is_text ? json_string(column_text(row, SUM_COLUMNS + i)) : json_null());
    }
    add_sums(item, sums, query->as_csv);
    for (size_t i = 0; i < query->group_count; i++) {
        const Grouping *group = find_group(query->groups[i]);
        const char *id = json_string_value(json_object_get(item, group->name));
        if (group->name_field)
            json_object_set_new(item, group->name_field, id ? find_name(store, query, group, id, error) : json_null());
    }
    return item;
}

static void write_text(Spool *out, const char *text)
{
    spool_write(out, text, strlen(text));
}

/* Takes `value`. Fifteen digits print 0.1 as 0.1. */
static void write_json(Spool *out, const char *before, json_t *value)
{
    AUTO_FREE char *text = memory_checked(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    json_decref(value);
    write_text(out, before);
    write_text(out, text);
}

static void write_csv_text(Spool *out, const char *text)
{
    /* A spreadsheet would run these as formulas; the apostrophe keeps them text. */
    bool looks_like_formula = *text && strchr("=+-@\t\r", *text);
    bool needs_quotes = looks_like_formula || strpbrk(text, "\",;\t\r\n");
    write_text(out, looks_like_formula ? "\"'" : needs_quotes ? "\"" : "");
    for (; *text; text++) {
        if (!isascii(*text))
            out->position = 0; /* deliver the byte order mark */
        spool_write(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    }
    write_text(out, needs_quotes ? "\"" : "");
}

/* With the digits that JSON gives it, but never with an exponent, which not every reader of CSV takes for a number. */
static void write_csv_real(Spool *out, double value)
{
    char text[64];
    long exponent = strtol(strchr(TEXT_FORMAT(text, "%.14e", value), 'e') + 1, NULL, 10);
    size_t length = strlen(TEXT_FORMAT(text, "%.*f", (int)MAX(14 - exponent, 1), value));
    while (text[length - 1] == '0' && text[length - 2] != '.')
        length--;
    spool_write(out, text, length);
}

/* Takes `item`, and writes its names or its values. */
static void write_csv_row(Spool *out, json_t *item, bool names)
{
    const char *separator = "";
    const char *name;
    json_t *value;
    json_object_foreach (item, name, value) {
        write_text(out, separator);
        separator = ",";
        if (names || json_is_string(value))
            write_csv_text(out, names ? name : json_string_value(value));
        else if (json_is_real(value))
            write_csv_real(out, json_real_value(value));
        else if (json_is_integer(value))
            write_json(out, "", json_incref(value));
    }
    write_text(out, "\r\n");
    json_decref(item);
}

static json_t *new_time(int64_t ms)
{
    char text[TIMESTAMP_SIZE];
    return ms == 0 || ms == NEVER_MS ? json_null() : json_string(timestamp_format(ms, text));
}

static int write_items(Store *store, const UsageQuery *query, UsageReport *report, Error *error)
{
    Spool *out = &report->text;
    if (query->as_csv) {
        /* Excel needs the mark to read UTF-8, but it trips simple scripts, so plain ASCII goes without. */
        write_text(out, BYTE_ORDER_MARK);
        out->position = out->size;
        write_csv_row(out, new_item(store, query, NULL, &report->total, &out->error), true);
    } else {
        write_json(out, "{\"from\":", new_time(query->from_ms));
        write_json(out, ",\"to\":", new_time(query->to_ms));
        write_text(out, ",\"items\":[");
    }

    AUTO_RESET sqlite3_stmt *row = statement_cached(store, items_sql);
    int result;
    for (bool is_first = true; (result = statement_step(store, row, error)) > 0 && !out->error.code; is_first = false) {
        UsageSums sums = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                          sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5),
                          sqlite3_column_int64(row, 6), sqlite3_column_int64(row, 7)};
        json_t *item = new_item(store, query, row, &sums, &out->error);
        if (query->as_csv)
            write_csv_row(out, item, false);
        else
            write_json(out, is_first ? "" : ",", item);
        report->total.desktop_ms += sums.desktop_ms;
        report->total.state_ms += sums.state_ms;
        report->total.vcpu_ms += sums.vcpu_ms;
        report->total.mib_ms += sums.mib_ms;
        report->total.amount_micros += sums.amount_micros;
        report->total.network_bytes += sums.network_bytes;
        report->total.image_ms += sums.image_ms;
        report->total.paused_ms += sums.paused_ms;
    }

    if (!query->as_csv) {
        write_json(out, "],\"total\":", add_sums(json_object(), &report->total, false));
        write_json(out, ",\"note\":", json_string(COST_NOTE));
        write_text(out, "}");
    }
    if (out->error.code)
        *error = out->error;
    return out->error.code ? -error->code : result;
}

int store_report_usage(Store *store, const UsageQuery *query, UsageReport *report, Error *error)
{
    *report = (UsageReport){0};
    bool has_tables = statement_find(store, items_sql) != NULL;
    if ((!has_tables && database_run(store, tables_sql, error) < 0) || database_run(store, "BEGIN", error) < 0)
        return -error->code;
    int result = add_up(store, query, error) < 0 ? -error->code : write_items(store, query, report, error);
    /* Empties the temporary tables and gives their disk space back. A failure may have done so already. */
    Error ignored;
    database_run(store, "ROLLBACK", &ignored);
    return result;
}

void usage_report_clear(UsageReport *report)
{
    spool_clear(&report->text);
}

static int write_report(Store *reader, void *query, Spool *text, Error *error)
{
    UsageReport report;
    int result = store_report_usage(reader, query, &report, error);
    *text = report.text;
    return result;
}

static void free_query(void *query)
{
    free(((UsageQuery *)query)->unwritten);
    free(query);
}

ReportSource usage_report_source(UsageQuery *query)
{
    ReportSource source = {write_report, free_query, memory_duplicate(query, sizeof(*query))};
    query->unwritten = NULL;
    return source;
}
