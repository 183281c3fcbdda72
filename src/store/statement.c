#include "database.h"

#include <errno.h>
#include <string.h>

#include <deskd/log.h>
#include <deskd/memory.h>

typedef struct CachedStatement {
    const void *name;
    sqlite3_stmt *statement;
} CachedStatement;

int database_error(Store *store, Error *error)
{
    int result = sqlite3_errcode(store->db);
    bool full = result == SQLITE_FULL || (result == SQLITE_IOERR && sqlite3_system_errno(store->db) == ENOSPC);
    return error_set(error, full ? ENOSPC : EIO, "database: %s", sqlite3_errmsg(store->db));
}

int database_run(Store *store, const char *sql, Error *error)
{
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : database_error(store, error);
}

sqlite3_stmt *statement_find(Store *store, const void *name)
{
    for (size_t i = 0; i < store->cache_count; i++)
        if (store->cache[i].name == name)
            return store->cache[i].statement;
    return NULL;
}

sqlite3_stmt *statement_prepare(Store *store, const void *name, const char *sql)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) != SQLITE_OK)
        return NULL;
    store->cache = memory_resize(store->cache, store->cache_count + 1, sizeof(CachedStatement));
    store->cache[store->cache_count++] = (CachedStatement){name, statement};
    return statement;
}

sqlite3_stmt *statement_cached(Store *store, const char *sql)
{
    sqlite3_stmt *statement = statement_find(store, sql);
    return statement ? statement : statement_prepare(store, sql, sql);
}

void statement_cache_clear(Store *store)
{
    while (store->cache_count > 0)
        sqlite3_finalize(store->cache[--store->cache_count].statement);
    free(store->cache);
    store->cache = NULL;
}

void statement_reset(sqlite3_stmt **statement)
{
    sqlite3_reset(*statement);
}

void statement_finalize(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

void bind_integer(sqlite3_stmt *statement, const char *name, int64_t value)
{
    int index = sqlite3_bind_parameter_index(statement, name);
    if (index > 0)
        sqlite3_bind_int64(statement, index, value);
}

void bind_real(sqlite3_stmt *statement, const char *name, double value)
{
    int index = sqlite3_bind_parameter_index(statement, name);
    if (index > 0)
        sqlite3_bind_double(statement, index, value);
}

void bind_text(sqlite3_stmt *statement, const char *name, const char *text)
{
    int index = sqlite3_bind_parameter_index(statement, name);
    if (index > 0)
        sqlite3_bind_text(statement, index, *text ? text : NULL, -1, SQLITE_STATIC);
}

void bind_blob(sqlite3_stmt *statement, const char *name, const void *bytes, size_t size)
{
    int index = sqlite3_bind_parameter_index(statement, name);
    if (index > 0)
        sqlite3_bind_blob64(statement, index, bytes, size, SQLITE_STATIC);
}

const char *column_text(sqlite3_stmt *statement, int index)
{
    const char *text = (const char *)sqlite3_column_text(statement, index);
    return text ? text : "";
}

unsigned column_word(sqlite3_stmt *statement, int index, const char *const *words)
{
    int found = text_index(words, column_text(statement, index));
    return found < 0 ? 0 : (unsigned)found;
}

/* The log is all that will be left of it, so it has the values, but none that may be secret. */
static int reject_row(sqlite3_stmt *statement, Error *error)
{
    sqlite3_reset(statement);
    bind_text(statement, ":text", "");
    bind_text(statement, ":secret_hash", "");
    char *sql = memory_checked(sqlite3_expanded_sql(statement));
    const char *values = strstr(sql, "VALUES");
    log_message(LOG_ERR, "%s. This row is dropped: %.24s... %s", error->message, sql, values ? values : "");
    sqlite3_free(sql);
    error->code = EBADMSG;
    return -EBADMSG;
}

int statement_step(Store *store, sqlite3_stmt *statement, Error *error)
{
    int result = statement ? sqlite3_step(statement) : SQLITE_ERROR;
    if (result == SQLITE_ROW || result == SQLITE_DONE)
        return result == SQLITE_ROW;
    database_error(store, error);
    if (sqlite3_extended_errcode(store->db) == SQLITE_CONSTRAINT_TRIGGER &&
        store->trigger_failures < TRIGGER_FAILURES_MAX) {
        store->trigger_failures++;
        return -error->code;
    }
    return result == SQLITE_CONSTRAINT || result == SQLITE_MISMATCH ? reject_row(statement, error) : -error->code;
}
