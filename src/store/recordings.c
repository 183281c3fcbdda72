/* Writing the file of recordings. Its format is released as the main database's is: see schema.c. */
#include "table.h"

#include <errno.h>
#include <sodium.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/recordings.h>

/* What a step and a picture are charged beyond their contents, for their rows and indexes. */
#define ROW_BYTES "512"
/* So that freeing a large recording holds up nobody's steps, and needs little room on a full disk. */
#define FREED_AT_ONCE "16"

#define COUNT(name, event, table, change) \
    "CREATE TRIGGER " name " AFTER " event " ON " table " BEGIN INSERT INTO totals VALUES (" change ")" \
    "  ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes; END;"
#define DROP_UNSHOWN(name, event) \
    "CREATE TRIGGER " name " AFTER " event " ON places BEGIN DELETE FROM pictures WHERE id = old.picture" \
    "  AND NOT EXISTS (SELECT 1 FROM places WHERE picture = old.picture); END;"

/* clang-format off */
static const char first_format[] =
    "BEGIN;"
    /* A row outlasts its contents, to say what became of them. */
    "CREATE TABLE recordings ("
    "  episode INTEGER PRIMARY KEY, workspace TEXT NOT NULL, desktop TEXT NOT NULL, status TEXT NOT NULL DEFAULT 'kept',"
    "  reason TEXT, steps INT NOT NULL DEFAULT 0, ended_at_ms INT, is_freed INT NOT NULL DEFAULT 0) STRICT;"
    "CREATE INDEX recordings_by_end ON recordings (workspace, ended_at_ms) WHERE NOT is_freed;"
    "CREATE TABLE steps ("
    "  episode INT NOT NULL, number INT NOT NULL, workspace TEXT NOT NULL, kind TEXT NOT NULL, operation TEXT NOT NULL,"
    "  by_viewer INT NOT NULL, at_ms INT NOT NULL, ended_at_ms INT, size INT NOT NULL, request TEXT NOT NULL,"
    "  outcome TEXT, PRIMARY KEY (episode, number)) STRICT;"
    "CREATE TABLE pictures ("
    "  id INTEGER PRIMARY KEY, workspace TEXT NOT NULL, name TEXT NOT NULL, size INT NOT NULL, bytes BLOB NOT NULL,"
    "  UNIQUE (workspace, name)) STRICT;"
    "CREATE TABLE places ("
    "  episode INT, by_viewer INT, number INT, place INT, is_zoomed INT NOT NULL, picture INT NOT NULL,"
    "  PRIMARY KEY (episode, by_viewer, number, place)) STRICT, WITHOUT ROWID;"
    "CREATE INDEX places_by_picture ON places (picture);"
    DROP_UNSHOWN("place_removed", "DELETE") DROP_UNSHOWN("place_changed", "UPDATE")

    "CREATE TABLE recorder (is_on INT NOT NULL) STRICT; INSERT INTO recorder VALUES (false);"
    "CREATE TABLE totals (workspace TEXT PRIMARY KEY, bytes INT NOT NULL) STRICT, WITHOUT ROWID;"
    COUNT("step_added", "INSERT", "steps", "new.workspace, new.size")
    COUNT("step_changed", "UPDATE", "steps", "new.workspace, new.size - old.size")
    COUNT("step_removed", "DELETE", "steps", "old.workspace, -old.size")
    COUNT("picture_added", "INSERT", "pictures", "new.workspace, new.size")
    COUNT("picture_removed", "DELETE", "pictures", "old.workspace, -old.size")
    "PRAGMA user_version = 1; COMMIT";
/* clang-format on */

/* With NORMAL a power cut can cost the last steps but not the file, and no step waits for the disk. Freed pages go back
 * to the disk at once, and are not first filled with zeros. */
static int set_up(Store *store, const char *path, Error *error)
{
    AUTO_RESET sqlite3_stmt *query = statement_cached(store, "PRAGMA user_version");
    if (statement_step(store, query, error) < 0)
        return -error->code;
    int format = sqlite3_column_int(query, 0);
    sqlite3_reset(query);
    if (format > RECORDINGS_FORMAT)
        return error_set(error, EINVAL, "it has format %d, and this deskd knows up to %d", format, RECORDINGS_FORMAT);
    chmod(path, 0600);
    if (database_run(store,
                     "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                     "PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 16777216",
                     error) < 0)
        return -error->code;
    return format == 0 ? database_run(store, first_format, error) : 0;
}

int store_open_recordings(const char *path, Store **store, Error *error)
{
    if (database_connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, store, error) >= 0 &&
        set_up(*store, path, error) >= 0)
        return 0;
    store_close(*store);
    *store = NULL;
    return -error->code;
}

static sqlite3_stmt *prepare(Store *store, const char *sql, const Entry *entry)
{
    sqlite3_stmt *statement = statement_cached(store, sql);
    table_bind(&step_table, statement, &entry->step);
    table_bind(&recording_table, statement, &entry->recording);
    bind_integer(statement, ":step_ended_at_ms", entry->step.ended_at_ms);
    bind_integer(statement, ":parent", entry->parent.episode);
    bind_integer(statement, ":parent_step", entry->parent.step);
    bind_text(statement, ":text", entry->text ? entry->text : "");
    return statement;
}

/* Gives the first column of the first row, if there is one. */
static int ask(Store *store, const char *sql, const Entry *entry, int64_t *answer, Error *error)
{
    AUTO_RESET sqlite3_stmt *query = prepare(store, sql, entry);
    int result = statement_step(store, query, error);
    if (result > 0)
        *answer = sqlite3_column_int64(query, 0);
    return result;
}

/* Returns how many rows it changed. */
static int change(Store *store, const char *sql, const Entry *entry, Error *error)
{
    AUTO_RESET sqlite3_stmt *statement = prepare(store, sql, entry);
    return statement_step(store, statement, error) < 0 ? -error->code : sqlite3_changes(store->db);
}

static int add_picture(Store *store, const Entry *entry, const Picture *picture, Error *error)
{
    static const char *const steps[] = {
        "INSERT OR IGNORE INTO pictures (workspace, name, size, bytes)"
        " VALUES (:workspace, :name, length(:picture) + " ROW_BYTES ", :picture)",
        "INSERT INTO places SELECT :episode, :by_viewer, :number, :place, :is_zoomed, id FROM pictures"
        " WHERE workspace = :workspace AND name = :name ON CONFLICT DO UPDATE SET picture = excluded.picture",
        /* Later steps may have begun meanwhile, and it is newer than what their callers had. */
        "INSERT INTO places SELECT :episode, :by_viewer, steps, :after, false, id FROM pictures, recordings"
        " WHERE pictures.workspace = :workspace AND name = :name AND episode = :episode AND :place < :after"
        " AND NOT :is_zoomed ON CONFLICT DO UPDATE SET picture = excluded.picture",
    };
    unsigned char hash[16];
    char digits[2 * sizeof(hash) + 1];
    char name[PICTURE_NAME_SIZE];
    crypto_generichash(hash, sizeof(hash), picture->bytes, picture->size, NULL, 0);
    TEXT_FORMAT(name, "%s.%s", sodium_bin2hex(digits, sizeof(digits), hash, sizeof(hash)),
                picture->format == PICTURE_PNG ? "png" : "jpg");

    int result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(steps) && result >= 0; i++) {
        AUTO_RESET sqlite3_stmt *statement = prepare(store, steps[i], entry);
        bind_text(statement, ":name", name);
        bind_blob(statement, ":picture", picture->bytes, picture->size);
        bind_integer(statement, ":place", picture->place);
        bind_integer(statement, ":after", PLACE_AFTER);
        bind_integer(statement, ":is_zoomed", picture->is_zoomed);
        result = statement_step(store, statement, error);
    }
    return result;
}

#define LAST_SEEN(id, step) \
    "(SELECT picture FROM places JOIN recordings USING (episode) WHERE episode = " id " AND workspace = :workspace" \
    "  AND status IN ('kept', 'cut') AND steps >= " step " AND by_viewer = :by_viewer AND number <= " step \
    "  AND NOT is_zoomed AND place != :scored ORDER BY number DESC, place DESC LIMIT 1)"

/* A copy's first step is often chosen from the last picture of its parent. */
/* clang-format off */
static const char add_observation[] =
    "INSERT INTO places SELECT :episode, :by_viewer, :number, :before, false, seen FROM"
    " (SELECT ifnull(" LAST_SEEN(":episode", ":number") ", " LAST_SEEN(":parent", ":parent_step") ") AS seen) WHERE seen";
/* clang-format on */

static int begin_step(Store *store, const Entry *entry, Error *error)
{
    if (change(store,
               "INSERT INTO steps VALUES (:episode, :number, :workspace, :kind, :operation, :by_viewer, :at_ms, NULL,"
               " length(CAST(:text AS BLOB)) + " ROW_BYTES ", :text, NULL)",
               entry, error) < 0 ||
        change(store, "UPDATE recordings SET steps = :number WHERE episode = :episode", entry, error) < 0)
        return -error->code;
    AUTO_RESET sqlite3_stmt *statement = prepare(store, add_observation, entry);
    bind_integer(statement, ":before", PLACE_BEFORE);
    bind_integer(statement, ":scored", PLACE_SCORED);
    return statement_step(store, statement, error);
}

#define TOTAL "SELECT bytes FROM totals WHERE workspace = :workspace"
/* A restored database can give an id again, which then does not mean the recording that has it. */
#define IS_SAME "desktop = :desktop"
#define MARK(columns, values, condition) \
    "INSERT INTO recordings (episode, workspace, desktop, " columns \
    ") VALUES (:episode, :workspace, :desktop, " values ") ON CONFLICT DO UPDATE SET (" columns ") = (" values \
    ") WHERE " condition " AND " IS_SAME

static const char *const marks[] = {
    [ENTRY_CUT] = MARK("status, reason", "'cut', :reason", "status = 'kept'"),
    [ENTRY_INTERRUPT] = MARK("reason", ":reason", "status = 'kept'"),
    [ENTRY_END] = MARK("ended_at_ms", ":ended_at_ms", "ended_at_ms IS NULL"),
    [ENTRY_DELETE] = MARK("status, ended_at_ms", "'deleted', 0", "status != 'expired'"),
};

/* Fails with EDQUOT if it does not fit, and with ERANGE if it would leave a gap. */
static int add_contents(Store *store, const Entry *entry, Error *error)
{
    int64_t steps = -1;
    int64_t before = 0;
    int64_t after = 0;
    if (change(store,
               "INSERT OR IGNORE INTO recordings (episode, workspace, desktop) VALUES (:episode, :workspace, :desktop)",
               entry, error) < 0 ||
        ask(store, "SELECT steps FROM recordings WHERE episode = :episode AND status = 'kept' AND " IS_SAME, entry,
            &steps, error) < 0 ||
        ask(store, TOTAL, entry, &before, error) < 0)
        return -error->code;
    if (steps < 0)
        return 0;
    if (entry->kind == ENTRY_BEGIN ? entry->step.number != steps + 1 : entry->step.number > steps)
        return error_set(error, ERANGE, STEPS_WERE_LOST);

    int result = 0;
    if (entry->kind == ENTRY_BEGIN)
        result = begin_step(store, entry, error);
    else if (entry->kind == ENTRY_FINISH)
        result = change(store,
                        "UPDATE steps SET ended_at_ms = :step_ended_at_ms, outcome = :text,"
                        " size = size + length(CAST(:text AS BLOB)) WHERE episode = :episode AND number = :number",
                        entry, error);
    for (size_t i = 0; i < entry->picture_count && result >= 0; i++)
        result = add_picture(store, entry, &entry->pictures[i], error);
    if (result < 0 || ask(store, TOTAL, entry, &after, error) < 0)
        return -error->code;
    return after > before && after > entry->room_bytes ? error_set(error, EDQUOT, "the workspace's storage is full")
                                                       : 0;
}

static int begin(Store *store, Error *error)
{
    return database_run(store, "BEGIN IMMEDIATE", error);
}

/* Commits unless `result` is a failure. */
static int end(Store *store, int result, Error *error)
{
    if (result >= 0 && database_run(store, "COMMIT", error) >= 0)
        return result;
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    return -error->code;
}

int store_set_recording(Store *store, bool is_on, Error *error)
{
    int64_t was_on = 0;
    /* It must be on the disk before any step that a power cut could lose. */
    if (ask(store, "SELECT is_on FROM recorder", &(Entry){0}, &was_on, error) < 0 ||
        database_run(store,
                     is_on ? "UPDATE recorder SET is_on = true; PRAGMA wal_checkpoint"
                           : "UPDATE recorder SET is_on = false",
                     error) < 0)
        return -error->code;
    return (int)was_on;
}

int store_record(Store *store, Entry *entry, Error *error)
{
    if (marks[entry->kind]) {
        int changed = change(store, marks[entry->kind], entry, error);
        return changed > 0 ? entry->kind == ENTRY_CUT : changed;
    }
    if (begin(store, error) >= 0 && end(store, add_contents(store, entry, error), error) >= 0)
        return 0;
    TEXT_COPY(entry->recording.reason, error->code == ENOSPC ? "the host's disk is full" : error->message);
    return change(store, marks[ENTRY_CUT], entry, error);
}

static int free_some(Store *store, Entry *due, Error *error)
{
    static const char *const steps[] = {
        "DELETE FROM places WHERE (episode, by_viewer, number, place) IN"
        " (SELECT episode, by_viewer, number, place FROM places WHERE episode = :episode LIMIT " FREED_AT_ONCE ")",
        "DELETE FROM steps WHERE rowid IN (SELECT rowid FROM steps WHERE episode = :episode LIMIT " FREED_AT_ONCE ")",
        "UPDATE recordings SET status = iif(status = 'deleted', status, 'expired'),"
        " is_freed = NOT EXISTS (SELECT 1 FROM places WHERE episode = :episode)"
        "        AND NOT EXISTS (SELECT 1 FROM steps WHERE episode = :episode) WHERE episode = :episode",
    };
    int result = ask(store,
                     "SELECT episode FROM recordings WHERE workspace = :workspace AND NOT is_freed"
                     " AND ended_at_ms <= :ended_at_ms ORDER BY ended_at_ms LIMIT 1",
                     due, &due->recording.episode, error);
    for (size_t i = 0; i < ARRAY_LENGTH(steps) && result > 0; i++)
        result = change(store, steps[i], due, error) < 0 ? -error->code : 1;
    return result;
}

int store_free_recordings(Store *store, const char *workspace, int64_t before_ms, Error *error)
{
    Entry due = {.recording.ended_at_ms = before_ms > 0 ? before_ms : 0};
    TEXT_COPY(due.recording.workspace, workspace);
    return begin(store, error) < 0 ? -error->code : end(store, free_some(store, &due, error), error);
}

int store_list_recording_use(Store *store, const char *workspace, Rows *rows, Error *error)
{
#define USE(workspaces) \
    "SELECT workspace, (SELECT bytes FROM totals WHERE workspace = each.workspace) AS bytes," \
    " ifnull((SELECT min(ended_at_ms) FROM recordings WHERE workspace = each.workspace AND NOT is_freed), :never)" \
    "  AS oldest_end_ms FROM (" workspaces ") AS each"
    AUTO_RESET sqlite3_stmt *query =
        statement_cached(store, *workspace ? USE("SELECT :workspace AS workspace")
                                           : USE("SELECT DISTINCT workspace FROM recordings WHERE NOT is_freed"));
    bind_text(query, ":workspace", workspace);
    bind_integer(query, ":never", NEVER_MS);
    return table_read_rows(&recording_use_table, store, query, rows, error);
}

int store_list_open_recordings(Store *store, Rows *rows, int64_t *last_episode, Error *error)
{
    AUTO_RESET sqlite3_stmt *query = statement_cached(
        store, "SELECT * FROM recordings INDEXED BY recordings_by_end WHERE NOT is_freed AND ended_at_ms IS NULL");
    if (table_read_rows(&recording_table, store, query, rows, error) < 0)
        return -error->code;
    return ask(store, "SELECT max(episode) FROM recordings", &(Entry){0}, last_episode, error);
}
