#include "database.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <deskd/memory.h>

enum {
    BALLAST_BYTES = 16 << 20,
    BUSY_TIMEOUT_MS = 2000,
};

void ballast_take_on(Store *store)
{
    if (!store->ballast_path || store->has_ballast)
        return;
    /* Twice the size must fit, or the ballast would take back the very room that it gave. */
    AUTO_CLOSE int fd = open(store->ballast_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    store->has_ballast = fd >= 0 && posix_fallocate(fd, 0, 2 * BALLAST_BYTES) == 0 && ftruncate(fd, BALLAST_BYTES) == 0;
    if (!store->has_ballast)
        unlink(store->ballast_path);
}

bool ballast_give_up(Store *store)
{
    bool had = store->has_ballast;
    store->has_ballast = false;
    return had && unlink(store->ballast_path) == 0;
}

int database_connect(const char *path, int flags, Store **store, Error *error)
{
    *store = NEW(Store);
    if (sqlite3_open_v2(path, &(*store)->db, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return error_set(error, EIO, "cannot open %s: %s", path, sqlite3_errmsg((*store)->db));
    sqlite3_busy_timeout((*store)->db, BUSY_TIMEOUT_MS);
    return 0;
}

static int prepare_for_writing(Store *store, const char *path, Error *error)
{
    /* SQLite gives its other files the database's mode. */
    bool is_file = *sqlite3_db_filename(store->db, "main");
    if (schema_check(store, path, error) < 0)
        return -error->code;
    if (is_file)
        chmod(path, 0600);
    if (database_run(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON", error) <
            0 ||
        schema_migrate(store, error) < 0 || events_count(store, error) < 0)
        return -error->code;

    AUTO_RESET sqlite3_stmt *query = statement_cached(store, "SELECT instance FROM host");
    if (statement_step(store, query, error) < 0)
        return -error->code;
    TEXT_COPY(store->instance, column_text(query, 0));

    if (is_file)
        store->ballast_path = text_new("%s-ballast", path);
    ballast_take_on(store);
    return 0;
}

static int close_after_failure(Store **store, const Error *error)
{
    store_close(*store);
    *store = NULL;
    return -error->code;
}

int store_open(const char *path, Store **store, Error *error)
{
    if (database_connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, store, error) < 0 ||
        prepare_for_writing(*store, path, error) < 0)
        return close_after_failure(store, error);
    return 0;
}

int store_open_reader(const char *path, Store **store, Error *error)
{
    /* A report's temporary tables can be large. */
    if (database_connect(path, SQLITE_OPEN_READONLY, store, error) < 0 ||
        database_run(*store, "PRAGMA temp_store = FILE", error) < 0)
        return close_after_failure(store, error);
    return 0;
}

bool store_is_new(const char *path)
{
    if (access(path, F_OK) < 0)
        return true;
    Store *store;
    Error ignored;
    if (store_open_reader(path, &store, &ignored) < 0)
        return false;
    bool is_new = schema_is_blank(store);
    store_close(store);
    return is_new;
}

void store_close(Store *store)
{
    if (!store)
        return;
    statement_cache_clear(store);
    sqlite3_close(store->db);
    free(store->ballast_path);
    free(store);
}

const char *store_instance(const Store *store)
{
    return store->instance;
}
