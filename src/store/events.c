/* Which events are forgotten. A workspace loses only its own oldest, and the newest of those stays behind as a "gap",
 * so whoever resumes from before it is told that something is missing. */
#include "database.h"

#include <deskd/memory.h>

enum {
    FORGOTTEN_AT_ONCE = 100
};

/* The totals are temporary, so they are no part of the format. The host's own events count under "". */
#define SIZE(row) "length(CAST(" row ".details AS BLOB))"
#define ADD(sign, row) \
    " INSERT INTO event_totals VALUES (ifnull(" row ".workspace, ''), " sign "1, " sign SIZE( \
        row) ")" \
             " ON CONFLICT DO UPDATE SET count = count + excluded.count, bytes = bytes + excluded.bytes;"

/* clang-format off */
static const char count_events[] =
    "PRAGMA temp_store = MEMORY;"
    "CREATE TEMP TABLE event_totals (workspace TEXT PRIMARY KEY, count INT, bytes INT) WITHOUT ROWID;"
    "INSERT INTO event_totals SELECT ifnull(workspace, ''), count(*), sum(" SIZE("events") ") FROM events GROUP BY workspace;"
    "CREATE TEMP TRIGGER event_added AFTER INSERT ON events BEGIN" ADD("+", "new") " END;"
    "CREATE TEMP TRIGGER event_changed AFTER UPDATE ON events BEGIN" ADD("-", "old") ADD("+", "new") " END;"
    "CREATE TEMP TRIGGER event_deleted AFTER DELETE ON events BEGIN" ADD("-", "old") " END;";

/* Each gives a workspace and the newest of its events that must go, or no row. */
static const char *const surplus[] = {
    "SELECT workspace, id FROM events WHERE at_ms < :before AND type != 'gap' ORDER BY at_ms DESC LIMIT 1",

    /* When the host has too many, the workspace that is nearest to its own bound gives way. */
    "SELECT workspace, (SELECT max(id) FROM (SELECT id FROM events WHERE workspace IS nullif(fullest.workspace, '')"
    "                                        ORDER BY id LIMIT :at_once))"
    " FROM (SELECT workspace FROM event_totals WHERE count > 1 AND (count > :count OR bytes > :bytes"
    "         OR (SELECT sum(count) > :host_count OR sum(bytes) > :host_bytes FROM event_totals))"
    "       ORDER BY max(count * :bytes, bytes * :count) DESC LIMIT 1) AS fullest",
};
/* clang-format on */

int events_count(Store *store, Error *error)
{
    return database_run(store, count_events, error);
}

static int forget_through(Store *store, const char *workspace, int64_t id, Error *error)
{
    static const char *const steps[] = {
        "DELETE FROM events WHERE workspace IS :workspace AND id < :id",
        "UPDATE events SET type = 'gap', details = '{}' WHERE id = :id",
    };
    int result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(steps) && result >= 0; i++) {
        AUTO_RESET sqlite3_stmt *statement = statement_cached(store, steps[i]);
        bind_text(statement, ":workspace", workspace);
        bind_integer(statement, ":id", id);
        result = statement_step(store, statement, error);
    }
    return result;
}

/* Positive if there was something to forget. */
static int forget_some(Store *store, const char *sql, int64_t now_ms, Error *error)
{
    AUTO_RESET sqlite3_stmt *query = statement_cached(store, sql);
    bind_integer(query, ":before", now_ms - EVENT_LIFE_MS);
    bind_integer(query, ":at_once", FORGOTTEN_AT_ONCE);
    bind_integer(query, ":count", WORKSPACE_EVENTS_KEPT);
    bind_integer(query, ":bytes", WORKSPACE_EVENT_BYTES_KEPT);
    bind_integer(query, ":host_count", HOST_EVENTS_KEPT);
    bind_integer(query, ":host_bytes", HOST_EVENT_BYTES_KEPT);
    int result = statement_step(store, query, error);
    if (result <= 0)
        return result;
    char workspace[NAME_SIZE];
    TEXT_COPY(workspace, column_text(query, 0));
    int64_t id = sqlite3_column_int64(query, 1);
    sqlite3_reset(query);
    if (forget_through(store, workspace, id, error) < 0)
        return -error->code;
    /* None, if someone else has deleted events from under the totals. */
    return sqlite3_changes(store->db);
}

int events_forget(Store *store, int64_t now_ms, Error *error)
{
    int result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(surplus) && result >= 0; i++)
        while ((result = forget_some(store, surplus[i], now_ms, error)) > 0)
            continue;
    return result;
}
