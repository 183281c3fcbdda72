/* The database's format. `user_version` counts the migrations applied. A released migration is never edited: a change
 * of format is a new one at the end. */
#include "database.h"

#include <errno.h>

#include <deskd/memory.h>

enum {
    APPLICATION_ID = 0x6465736b
}; /* "desk" */

#define APPEND_ONLY(table, key) \
    "CREATE TRIGGER " table "_is_not_changed BEFORE UPDATE ON " table "  BEGIN SELECT RAISE(ABORT, '" table \
    " is append-only'); END;" \
    "CREATE TRIGGER " table "_is_not_cut BEFORE DELETE ON " table "  BEGIN SELECT RAISE(ABORT, '" table \
    " is append-only'); END;" \
    "CREATE TRIGGER " table "_is_not_replaced BEFORE INSERT ON " table " WHEN new." key " IN (SELECT " key \
    " FROM " table ")" \
    "  BEGIN SELECT RAISE(ABORT, '" table " is append-only'); END;"

#define SHAPE_COLUMNS \
    " vcpus INT NOT NULL, memory_mib INT NOT NULL, screen_width INT NOT NULL, screen_height INT NOT NULL"
#define EPISODE_COLUMNS \
    " episode INT, episode_started_at_ms INT, episode_ended_at_ms INT, has_reward INT, reward REAL," \
    " invalid_reason TEXT, is_retried INT"
#define SCORE_COLUMNS " episodes INT, valid_episodes INT, verified_rewards INT, reward_sum REAL"

/* clang-format off */
static const char first_format[] =
    "CREATE TABLE host ("
    "  instance TEXT NOT NULL, boot_id TEXT, boottime_ns INT NOT NULL, now_ns INT NOT NULL,"
    "  admission TEXT NOT NULL, host_spend_cap_micros INT NOT NULL, host_spend_period TEXT NOT NULL) STRICT;"
    "INSERT INTO host VALUES ('h-' || lower(hex(randomblob(6))), NULL, 0, 0, 'all', 9223372036854775807, 'month');"

    "CREATE TABLE workspaces ("
    "  name TEXT PRIMARY KEY, created_at_ms INT NOT NULL, tier TEXT NOT NULL, weight INT NOT NULL,"
    "  suspended_reason TEXT) STRICT;"
    "CREATE TABLE keys ("
    "  id TEXT PRIMARY KEY, workspace TEXT NOT NULL REFERENCES workspaces, role TEXT NOT NULL, name TEXT,"
    "  secret_hash TEXT NOT NULL, is_stand_in INT NOT NULL, parent TEXT, created_at_ms INT NOT NULL,"
    "  expires_at_ms INT NOT NULL, revoked_at_ms INT NOT NULL) STRICT;"
    "CREATE TABLE limits ("
    "  kind TEXT, holder TEXT, name TEXT, value ANY, PRIMARY KEY (kind, holder, name)) STRICT, WITHOUT ROWID;"
    "CREATE TABLE tallies ("
    "  workspace TEXT NOT NULL REFERENCES workspaces, key TEXT, day_from_ms INT, day_vcpu_seconds INT, day_starts INT,"
    "  month_from_ms INT, month_vcpu_seconds INT, month_egress_bytes INT, credit_micros INT) STRICT;"
    "CREATE UNIQUE INDEX tallies_by_holder ON tallies (workspace, ifnull(key, ''));"
    "CREATE TABLE warnings (workspace TEXT, name TEXT NOT NULL, percent INT NOT NULL, until_ms INT NOT NULL) STRICT;"
    "CREATE UNIQUE INDEX warnings_by_limit ON warnings (ifnull(workspace, ''), name, percent);"

    "CREATE TABLE prices ("
    "  version INTEGER PRIMARY KEY, effective_at_ms INT NOT NULL, desktop_hour_micros INT NOT NULL,"
    "  vcpu_second_nanos INT NOT NULL, gib_second_nanos INT NOT NULL, state_hour_micros INT NOT NULL) STRICT;"
    APPEND_ONLY("prices", "version")

    "CREATE TABLE resources ("
    "  id TEXT PRIMARY KEY, kind TEXT NOT NULL, status TEXT NOT NULL, workspace TEXT NOT NULL REFERENCES workspaces,"
    "  key TEXT, run TEXT, task TEXT, job INT, parent TEXT, name TEXT, labels TEXT NOT NULL,"
    "  image TEXT NOT NULL, image_id TEXT NOT NULL," SHAPE_COLUMNS ", snapshot TEXT, machine TEXT,"
    "  size_bytes INT NOT NULL, ttl INT NOT NULL, idle_timeout INT NOT NULL, requests INT NOT NULL,"
    "  created_at_ms INT NOT NULL, last_used_at_ms INT NOT NULL, closed_at_ms INT NOT NULL,"
    "  close_cause TEXT, closed_reason TEXT, reserved_at_ms INT, reserved_ttl INT, day_vcpu_seconds INT,"
    "  month_vcpu_seconds INT, credit_vcpu_seconds INT, credit_micros INT," EPISODE_COLUMNS ") STRICT;"
    "CREATE INDEX resources_by_age ON resources (workspace, kind, created_at_ms, id);"
    "CREATE INDEX resources_live ON resources (created_at_ms) WHERE status != 'closed';"

    "CREATE TABLE ledger ("
    "  id INTEGER PRIMARY KEY, kind TEXT NOT NULL, workspace TEXT NOT NULL REFERENCES workspaces,"
    "  resource TEXT REFERENCES resources, image TEXT, run TEXT, key TEXT,"
    "  start_ms INT NOT NULL, end_ms INT NOT NULL, vcpus INT NOT NULL, memory_mib INT NOT NULL,"
    "  price_version INT NOT NULL REFERENCES prices, amount_micros INT NOT NULL, reason TEXT) STRICT;"
    "CREATE INDEX ledger_by_resource ON ledger (resource, start_ms);"
    "CREATE INDEX ledger_by_time ON ledger (workspace, start_ms);"
    APPEND_ONLY("ledger", "id")

    /* Daily sums of the ledger, so that a report or a start-up does not read every row. */
    "CREATE TABLE usage_days ("
    "  workspace TEXT, day_ms INT, image TEXT, run TEXT, key TEXT, desktop_ms INT, state_ms INT,"
    "  vcpu_ms INT, mib_ms INT, amount_micros INT,"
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
    "  created_at_ms INT NOT NULL, answer TEXT NOT NULL, PRIMARY KEY (workspace, key)) STRICT;"
    "CREATE INDEX receipts_by_age ON receipts (created_at_ms);"

    "CREATE TABLE audit ("
    "  id INTEGER PRIMARY KEY, at_ms INT NOT NULL, workspace TEXT, key TEXT, action TEXT NOT NULL, subject TEXT,"
    "  reason TEXT, changes TEXT NOT NULL) STRICT;"
    "CREATE INDEX audit_by_workspace ON audit (workspace, id);"
    APPEND_ONLY("audit", "id")

    /* An id is never given twice, even after every event has been forgotten: clients resume from them. */
    "CREATE TABLE events ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, at_ms INT NOT NULL, workspace TEXT, type TEXT NOT NULL,"
    "  details TEXT NOT NULL) STRICT;"
    "CREATE INDEX events_by_workspace ON events (workspace, id);"
    "CREATE INDEX events_by_age ON events (at_ms);"

    "CREATE TABLE runs ("
    "  id TEXT PRIMARY KEY, workspace TEXT NOT NULL REFERENCES workspaces, key TEXT, name TEXT, status TEXT NOT NULL,"
    "  task_count INT, copies INT, idle_timeout INT, retry_long INT, created_at_ms INT, last_used_at_ms INT,"
    "  ended_at_ms INT, ended_reason TEXT," SCORE_COLUMNS ", estimate_micros INT, amount_micros INT, vcpu_ms INT,"
    "  mib_ms INT, attempts INT) STRICT;"
    "CREATE INDEX runs_by_age ON runs (workspace, created_at_ms, id);"
    "CREATE INDEX runs_running ON runs (created_at_ms) WHERE status = 'running';"
    "CREATE TABLE tasks ("
    "  run TEXT REFERENCES runs, position INT, name TEXT, image TEXT, state TEXT, ttl INT, is_claimed INT,"
    "  snapshot TEXT, image_id TEXT," SHAPE_COLUMNS ", failure TEXT," SCORE_COLUMNS ", amount_micros INT,"
    "  scripts TEXT,"
    "  PRIMARY KEY (run, position)) STRICT;"
    /* A job that has never started has no row. */
    "CREATE TABLE jobs ("
    "  run TEXT REFERENCES runs, position INT, status TEXT NOT NULL, attempts INT, not_before_ms INT,"
    "  PRIMARY KEY (run, position)) STRICT, WITHOUT ROWID;"
    "CREATE TABLE episodes ("
    "  id INTEGER PRIMARY KEY, desktop TEXT NOT NULL REFERENCES resources, workspace TEXT NOT NULL, run TEXT,"
    "  task TEXT," EPISODE_COLUMNS ", UNIQUE (desktop, episode)) STRICT;"
    "CREATE INDEX episodes_by_workspace ON episodes (workspace);"
    "CREATE INDEX episodes_by_run ON episodes (run);";

#define ADD(table, column) "ALTER TABLE " table " ADD COLUMN " column ";"
#define ADD_EPISODE_DETAILS(table) \
    ADD(table, "episode_id INT") ADD(table, "parent_episode INT") ADD(table, "parent_step INT") \
    ADD(table, "steps INT") ADD(table, "is_extra INT") ADD(table, "invalid_cause TEXT") \
    ADD(table, "command_has_run INT") ADD(table, "command_timed_out INT") ADD(table, "command_exit_code INT") \
    ADD(table, "checker_has_run INT") ADD(table, "checker_timed_out INT") ADD(table, "checker_exit_code INT") \
    "UPDATE " table " SET invalid_cause = CASE WHEN invalid_reason LIKE 'the checker%' THEN 'checker'" \
    "  WHEN invalid_reason LIKE 'the desktop broke%' OR invalid_reason LIKE '%the guest powered off' THEN 'guest'" \
    "  ELSE 'host' END WHERE invalid_reason IS NOT NULL;"
#define ADD_EXTRA_SCORE(table) \
    ADD(table, "extra_episodes INT") ADD(table, "extra_valid_episodes INT") ADD(table, "extra_verified_rewards INT") \
    ADD(table, "extra_reward_sum REAL")

/* An episode has its id from its start, and keeps how its scripts ended. */
static const char second_format[] =
    "ALTER TABLE episodes RENAME COLUMN id TO position;"
    ADD_EPISODE_DETAILS("episodes")
    "UPDATE episodes SET episode_id = position;"
    "CREATE UNIQUE INDEX episodes_by_id ON episodes (episode_id);"

    ADD_EPISODE_DETAILS("resources")
    ADD("resources", "episode_origin TEXT") ADD("resources", "episode_scoring TEXT")
    ADD("resources", "captured_in_episode INT") ADD("resources", "captured_at_step INT")
    "UPDATE resources SET episode_origin = iif(episode = 1, ifnull(snapshot, image_id), NULL),"
    "  episode_id = ifnull((SELECT position FROM episodes e WHERE desktop = id AND e.episode = resources.episode),"
    "                      (SELECT ifnull(max(position), 0) FROM episodes) + rowid),"
    "  is_extra = NOT episode_ended_at_ms AND (NOT job OR episode > 1) AND run IN (SELECT run FROM tasks)"
    "  WHERE episode > 0;"
    ADD_EXTRA_SCORE("runs") ADD_EXTRA_SCORE("tasks")
    "UPDATE tasks SET scripts = json_set(scripts, '$.verify', json_object('command', scripts ->> 'verify'))"
    "  WHERE scripts ->> 'verify' IS NOT NULL;"

    "CREATE TABLE outputs ("
    "  workspace TEXT NOT NULL REFERENCES workspaces, episode INT NOT NULL, script TEXT NOT NULL,"
    "  total_bytes INT NOT NULL, output TEXT NOT NULL, PRIMARY KEY (episode, script)) STRICT;"
    "CREATE INDEX outputs_by_age ON outputs (workspace, total_bytes);";

/* A desktop can be frozen, and a task's capture is metered: one that exists already, from now on. */
static const char third_format[] =
    ADD("resources", "disk_bytes INT") ADD("resources", "frozen_cause TEXT") ADD("resources", "frozen_at_ms INT")
    ADD("tasks", "prepared_by TEXT") ADD("tasks", "metered_until_ms INT")
    "UPDATE tasks SET metered_until_ms = (SELECT now_ns / 1000000 FROM host),"
    "  prepared_by = (SELECT r.id FROM runs JOIN resources r ON r.workspace = runs.workspace AND r.run = runs.id"
    "    WHERE runs.id = tasks.run AND r.job = tasks.position * (runs.copies + 1) + 1 ORDER BY r.created_at_ms DESC)"
    "  WHERE snapshot IS NOT NULL AND run IN (SELECT id FROM runs WHERE status = 'running');";

/* Desktops have a network, and the ledger counts its bytes. No tenant gets one before the operator says so. */
static const char fourth_format[] =
    ADD("resources", "has_network_device INT") ADD("resources", "network TEXT") ADD("resources", "network_bytes INT")
    ADD("tasks", "has_network_device INT") ADD("tasks", "network TEXT")
    ADD("ledger", "network_bytes INT NOT NULL DEFAULT 0") ADD("usage_days", "network_bytes INT NOT NULL DEFAULT 0")
    "DROP TRIGGER ledger_is_summed;"
    "CREATE TRIGGER ledger_is_summed AFTER INSERT ON ledger BEGIN"
    "  INSERT INTO usage_days VALUES (new.workspace, new.start_ms - new.start_ms % 86400000,"
    "    ifnull(new.image, ''), ifnull(new.run, ''), ifnull(new.key, ''),"
    "    (new.kind = 'desktop') * (new.end_ms - new.start_ms), (new.kind = 'state') * (new.end_ms - new.start_ms),"
    "    new.vcpus * (new.end_ms - new.start_ms), new.memory_mib * (new.end_ms - new.start_ms), new.amount_micros,"
    "    new.network_bytes)"
    "  ON CONFLICT DO UPDATE SET desktop_ms = desktop_ms + excluded.desktop_ms,"
    "    state_ms = state_ms + excluded.state_ms, vcpu_ms = vcpu_ms + excluded.vcpu_ms,"
    "    mib_ms = mib_ms + excluded.mib_ms, amount_micros = amount_micros + excluded.amount_micros,"
    "    network_bytes = network_bytes + excluded.network_bytes; END;"
    "INSERT INTO limits SELECT 'ceiling', name, 'max_network', 'none' FROM workspaces WHERE name != 'default';";

#define ADD_IMAGE_FILES(table, condition) \
    ADD(table, "built_name TEXT") ADD(table, "built_for TEXT") ADD(table, "build_id TEXT") \
    ADD(table, "image_snapshot TEXT") \
    "UPDATE " table " SET built_name = image, build_id = image_id WHERE " condition ";"

/* An image can be published, so what a lease or a task came from is no longer always the build that it runs on. */
static const char fifth_format[] =
    ADD_IMAGE_FILES("resources", "status != 'closed'")
    ADD_IMAGE_FILES("tasks", "run IN (SELECT id FROM runs WHERE status = 'running')")
    ADD("usage_days", "image_ms INT NOT NULL DEFAULT 0")
    "DROP TRIGGER ledger_is_summed;"
    "CREATE TRIGGER ledger_is_summed AFTER INSERT ON ledger BEGIN"
    "  INSERT INTO usage_days VALUES (new.workspace, new.start_ms - new.start_ms % 86400000,"
    "    ifnull(new.image, ''), ifnull(new.run, ''), ifnull(new.key, ''),"
    "    (new.kind = 'desktop') * (new.end_ms - new.start_ms), (new.kind = 'state') * (new.end_ms - new.start_ms),"
    "    new.vcpus * (new.end_ms - new.start_ms), new.memory_mib * (new.end_ms - new.start_ms), new.amount_micros,"
    "    new.network_bytes, (new.kind = 'image') * (new.end_ms - new.start_ms))"
    "  ON CONFLICT DO UPDATE SET desktop_ms = desktop_ms + excluded.desktop_ms,"
    "    state_ms = state_ms + excluded.state_ms, vcpu_ms = vcpu_ms + excluded.vcpu_ms,"
    "    mib_ms = mib_ms + excluded.mib_ms, amount_micros = amount_micros + excluded.amount_micros,"
    "    network_bytes = network_bytes + excluded.network_bytes, image_ms = image_ms + excluded.image_ms; END;";

/* A desktop can be paused, and states and images can have copies ready. */
static const char sixth_format[] =
    ADD("resources", "on_idle TEXT NOT NULL DEFAULT 'close'") ADD("resources", "pause_cause TEXT")
    ADD("resources", "pause_snapshot TEXT") ADD("resources", "paused_at_ms INT NOT NULL DEFAULT 0")
    ADD("resources", "pause_ttl_from_ms INT NOT NULL DEFAULT 0")
    ADD("resources", "paused_ms INT NOT NULL DEFAULT 0") ADD("resources", "ready INT NOT NULL DEFAULT 0")
    "CREATE TABLE ready_images ("
    "  workspace TEXT REFERENCES workspaces, image TEXT, ready INT NOT NULL,"
    "  PRIMARY KEY (workspace, image)) STRICT, WITHOUT ROWID;"
    ADD("usage_days", "paused_ms INT NOT NULL DEFAULT 0")
    "DROP TRIGGER ledger_is_summed;"
    "CREATE TRIGGER ledger_is_summed AFTER INSERT ON ledger BEGIN"
    "  INSERT INTO usage_days VALUES (new.workspace, new.start_ms - new.start_ms % 86400000,"
    "    ifnull(new.image, ''), ifnull(new.run, ''), ifnull(new.key, ''),"
    "    (new.kind = 'desktop') * (new.end_ms - new.start_ms), (new.kind = 'state') * (new.end_ms - new.start_ms),"
    "    new.vcpus * (new.end_ms - new.start_ms), new.memory_mib * (new.end_ms - new.start_ms), new.amount_micros,"
    "    new.network_bytes, (new.kind = 'image') * (new.end_ms - new.start_ms),"
    "    (new.kind = 'pause') * (new.end_ms - new.start_ms))"
    "  ON CONFLICT DO UPDATE SET desktop_ms = desktop_ms + excluded.desktop_ms,"
    "    state_ms = state_ms + excluded.state_ms, vcpu_ms = vcpu_ms + excluded.vcpu_ms,"
    "    mib_ms = mib_ms + excluded.mib_ms, amount_micros = amount_micros + excluded.amount_micros,"
    "    network_bytes = network_bytes + excluded.network_bytes, image_ms = image_ms + excluded.image_ms,"
    "    paused_ms = paused_ms + excluded.paused_ms; END;";

/* Episodes can be recorded, and found by their parent; closed leases, by when they closed.
 * The recordings themselves are in a file of their own: see recordings.c. */
static const char seventh_format[] =
    ADD("resources", "records INT") ADD("resources", "is_recorded INT") ADD("episodes", "is_recorded INT")
    ADD("runs", "records INT") ADD("resources", "late_steps INT")
    /* Workspaces are told why admission is stopped, and a run's cost is read with the rows that came after it. */
    ADD("host", "admission_reason TEXT")
    "CREATE INDEX ledger_adjustments ON ledger (run) WHERE kind = 'adjustment';"
    "CREATE INDEX usage_days_by_run ON usage_days (run);"
    "CREATE INDEX resources_by_close ON resources (workspace, kind, closed_at_ms, id) WHERE status = 'closed';"
    "CREATE INDEX episodes_by_parent ON episodes (parent_episode);";
/* clang-format on */

static const char *const migrations[] = {first_format, second_format, third_format,  fourth_format,
                                         fifth_format, sixth_format,  seventh_format};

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

bool schema_is_blank(Store *store)
{
    Format format;
    Error ignored;
    return read_format(store, &format, &ignored) >= 0 && format.ours && format.version == 0;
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
