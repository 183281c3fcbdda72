/* The database's format. `user_version` counts the migrations applied. A released migration is never edited: a change
 * of format is a new one at the end. */
#include "database.h"

#include <errno.h>

#include <deskd/memory.h>

enum {
    APPLICATION_ID = 0x6465736b
}; /* "desk" */

static const char first_format[] =
    "CREATE TABLE host ("
    "  instance TEXT NOT NULL, boot_id TEXT, boottime_ns INTEGER NOT NULL, now_ns INTEGER NOT NULL) STRICT;"
    "INSERT INTO host VALUES ('h-' || lower(hex(randomblob(6))), NULL, 0, 0);"

    "CREATE TABLE workspaces (name TEXT PRIMARY KEY, created_at_ms INTEGER NOT NULL, suspended_reason TEXT) STRICT;"
    /* One row a limit, so that a new limit needs no migration. NULL is no limit. */
    "CREATE TABLE limits ("
    "  workspace TEXT NOT NULL REFERENCES workspaces, name TEXT NOT NULL, value ANY,"
    "  PRIMARY KEY (workspace, name)) STRICT, WITHOUT ROWID;"

    "CREATE TABLE prices ("
    "  version INTEGER PRIMARY KEY, effective_at_ms INTEGER NOT NULL, desktop_hour_micros INTEGER NOT NULL,"
    "  vcpu_second_nanos INTEGER NOT NULL, gib_second_nanos INTEGER NOT NULL, state_hour_micros INTEGER NOT NULL"
    ") STRICT;"

    "CREATE TABLE resources ("
    "  id TEXT PRIMARY KEY, kind TEXT NOT NULL, status TEXT NOT NULL, workspace TEXT NOT NULL REFERENCES workspaces,"
    "  key TEXT, run TEXT, parent TEXT, name TEXT, labels TEXT NOT NULL,"
    "  image TEXT NOT NULL, image_id TEXT NOT NULL, vcpus INTEGER NOT NULL, memory_mib INTEGER NOT NULL,"
    "  screen_width INTEGER NOT NULL, screen_height INTEGER NOT NULL, snapshot TEXT, machine TEXT,"
    "  size_bytes INTEGER NOT NULL, ttl INTEGER NOT NULL, idle_timeout INTEGER NOT NULL, requests INTEGER NOT NULL,"
    "  created_at_ms INTEGER NOT NULL, last_used_at_ms INTEGER NOT NULL, closed_at_ms INTEGER NOT NULL,"
    "  close_cause TEXT, closed_reason TEXT) STRICT;"
    "CREATE INDEX resources_by_age ON resources (workspace, kind, created_at_ms, id);"
    "CREATE INDEX resources_live ON resources (created_at_ms) WHERE status != 'closed';"

    "CREATE TABLE ledger ("
    "  id INTEGER PRIMARY KEY, kind TEXT NOT NULL, workspace TEXT NOT NULL REFERENCES workspaces,"
    "  resource TEXT REFERENCES resources, image TEXT, run TEXT, key TEXT,"
    "  start_ms INTEGER NOT NULL, end_ms INTEGER NOT NULL, vcpus INTEGER NOT NULL, memory_mib INTEGER NOT NULL,"
    "  price_version INTEGER NOT NULL REFERENCES prices, amount_micros INTEGER NOT NULL) STRICT;"
    "CREATE INDEX ledger_by_resource ON ledger (resource, start_ms);"
    "CREATE INDEX ledger_by_time ON ledger (workspace, start_ms);"
    "CREATE TRIGGER ledger_is_not_changed BEFORE UPDATE ON ledger"
    "  BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;"
    "CREATE TRIGGER ledger_is_not_cut BEFORE DELETE ON ledger"
    "  BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;"

    /* Daily sums of the ledger, so that a report or a start-up does not read every row. */
    "CREATE TABLE usage_days ("
    "  workspace TEXT, day_ms INTEGER, image TEXT, run TEXT, key TEXT, desktop_ms INTEGER, state_ms INTEGER,"
    "  vcpu_ms INTEGER, mib_ms INTEGER, amount_micros INTEGER,"
    "  PRIMARY KEY (workspace, day_ms, image, run, key)) STRICT, WITHOUT ROWID;"
    "CREATE TRIGGER ledger_is_summed AFTER INSERT ON ledger BEGIN"
    "  INSERT INTO usage_days VALUES (new.workspace, new.start_ms - new.start_ms % 86400000,"
    "    ifnull(new.image, ''), ifnull(new.run, ''), ifnull(new.key, ''),"
    "    (new.kind = 'desktop') * (new.end_ms - new.start_ms), (new.kind = 'state') * (new.end_ms - new.start_ms),"
    "    new.vcpus * (new.end_ms - new.start_ms), new.memory_mib * (new.end_ms - new.start_ms), new.amount_micros)"
    "  ON CONFLICT DO UPDATE SET desktop_ms = desktop_ms + excluded.desktop_ms,"
    "    state_ms = state_ms + excluded.state_ms, vcpu_ms = vcpu_ms + excluded.vcpu_ms,"
    "    mib_ms = mib_ms + excluded.mib_ms, amount_micros = amount_micros + excluded.amount_micros; END;"

    "CREATE TABLE receipts ("
    "  workspace TEXT NOT NULL REFERENCES workspaces, key TEXT NOT NULL, fingerprint TEXT NOT NULL,"
    "  created_at_ms INTEGER NOT NULL, answer TEXT NOT NULL, PRIMARY KEY (workspace, key)) STRICT;"
    "CREATE INDEX receipts_by_age ON receipts (created_at_ms);";

static const char *const migrations[] = {first_format};

typedef struct Format {
    int version;
    bool ours;
} Format;

static int read_format(Store *store, Format *format, Error *error)
{
    AUTO_RESET sqlite3_stmt *query =
        statement_cached(store, "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)"
                                " FROM pragma_user_version, pragma_application_id");
    int result = statement_step(store, query, error);
    format->version = sqlite3_column_int(query, 0);
    format->ours = sqlite3_column_int(query, 1) == APPLICATION_ID || sqlite3_column_int(query, 2) == 0;
    return result;
}

int schema_check(Store *store, const char *path, Error *error)
{
    Format format;
    if (read_format(store, &format, error) < 0)
        return error_set(error, error->code, "cannot read %s: %s", path, error->message);
    if (!format.ours || format.version < 0)
        return error_set(error, EINVAL, "%s is not a deskd database", path);
    if (format.version > (int)ARRAY_LENGTH(migrations))
        return error_set(error, EINVAL, "%s has format %d, and this deskd knows up to %zu. Install a newer deskd.",
                         path, format.version, ARRAY_LENGTH(migrations));
    return 0;
}

int schema_migrate(Store *store, Error *error)
{
    Format format;
    int result = read_format(store, &format, error);
    for (int version = format.version; result >= 0 && version < (int)ARRAY_LENGTH(migrations); version++) {
        AUTO_FREE char *script = text_new("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                                          migrations[version], APPLICATION_ID, version + 1);
        result = database_run(store, script, error);
    }
    return result;
}
