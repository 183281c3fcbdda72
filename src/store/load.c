#include "database.h"

#include <deskd/memory.h>

typedef struct Load {
    Store *store;
    const Loader *loader;
    void *context;
    Error *error;
} Load;

static int take_clock(const Load *load, sqlite3_stmt *row)
{
    LogicalClock clock;
    table_read(&clock_table, row, &clock);
    load->loader->clock(load->context, &clock);
    return 0;
}

static int take_prices(const Load *load, sqlite3_stmt *row)
{
    Prices prices;
    table_read(&prices_table, row, &prices);
    load->loader->prices(load->context, &prices);
    return 0;
}

static int64_t limit_value(LimitId id, sqlite3_stmt *row, int index)
{
    if (sqlite3_column_type(row, index) == SQLITE_NULL)
        return UNLIMITED;
    const char *const *words = limit_rows[id].words;
    return words ? text_index(words, column_text(row, index)) : sqlite3_column_int64(row, index);
}

static int take_workspace(const Load *load, sqlite3_stmt *row)
{
    WorkspaceRecord workspace;
    table_read(&workspace_table, row, &workspace);
    workspace.limits = limits_initial();

    AUTO_RESET sqlite3_stmt *limits =
        statement_cached(load->store, "SELECT name, value FROM limits WHERE workspace = :workspace");
    bind_text(limits, ":workspace", workspace.name);
    int result;
    LimitId id;
    while ((result = statement_step(load->store, limits, load->error)) > 0)
        if (limit_find(column_text(limits, 0), &id))
            workspace.limits.value[id] = limit_value(id, limits, 1);

    load->loader->workspace(load->context, &workspace);
    return result;
}

static int take_day_spend(const Load *load, sqlite3_stmt *row)
{
    load->loader->day_spend(load->context, column_text(row, 0), sqlite3_column_int64(row, 1),
                            sqlite3_column_int64(row, 2));
    return 0;
}

static int take_live(const Load *load, sqlite3_stmt *row)
{
    Record record;
    table_read(&record_table, row, &record);
    load->loader->live(load->context, &record, sqlite3_column_int64(row, 0));
    return 0;
}

static const struct {
    const char *sql;
    int (*take)(const Load *load, sqlite3_stmt *row);
} steps[] = {
    {"SELECT * FROM host", take_clock},
    {"SELECT * FROM prices ORDER BY version", take_prices},
    {"SELECT * FROM workspaces ORDER BY name", take_workspace},
    {"SELECT workspace, day_ms, sum(amount_micros) FROM usage_days"
     " WHERE workspace IN (SELECT name FROM workspaces)"
     "  AND day_ms >= (SELECT now_ns / 1000000 - 32 * 86400000 FROM host) GROUP BY 1, 2",
     take_day_spend},
    {"SELECT ifnull((SELECT end_ms FROM ledger WHERE resource = resources.id AND kind = resources.kind"
     "               ORDER BY start_ms DESC LIMIT 1), created_at_ms) AS metered_until_ms, *"
     " FROM resources WHERE status != 'closed' ORDER BY created_at_ms",
     take_live},
};

int store_load(Store *store, const Loader *loader, void *context, Error *error)
{
    Load load = {store, loader, context, error};
    int result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(steps) && result >= 0; i++) {
        AUTO_RESET sqlite3_stmt *row = statement_cached(store, steps[i].sql);
        while (result >= 0 && (result = statement_step(store, row, error)) > 0)
            result = steps[i].take(&load, row);
    }
    return result;
}
