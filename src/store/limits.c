/* One row a limit, so that a new limit needs no migration. NULL is no limit, and a ceiling left to the tier has no row.
 */
#include "table.h"

int limits_write(Store *store, const char *kind, const char *holder, const Limits *limits, Error *error)
{
    int result = 0;
    for (LimitId id = 0; id < LIMIT_COUNT && result >= 0; id++) {
        const LimitRow *row = &limit_rows[id];
        int64_t value = limits->value[id];
        AUTO_RESET sqlite3_stmt *statement = statement_cached(
            store, value == FROM_TIER ? "DELETE FROM limits WHERE (kind, holder, name) = (:kind, :holder, :name)"
                                      : "INSERT OR REPLACE INTO limits VALUES (:kind, :holder, :name, :value)");
        bind_text(statement, ":kind", kind);
        bind_text(statement, ":holder", holder);
        bind_text(statement, ":name", row->name);
        if (value == UNLIMITED || value == FROM_TIER)
            bind_text(statement, ":value", "");
        else if (row->words)
            bind_text(statement, ":value", row->words[value]);
        else
            bind_integer(statement, ":value", value);
        result = statement_step(store, statement, error);
    }
    return result;
}

int limits_read(Store *store, const char *kind, const char *holder, Limits *limits, Error *error)
{
    AUTO_RESET sqlite3_stmt *row =
        statement_cached(store, "SELECT name, value FROM limits WHERE kind = :kind AND holder = :holder");
    bind_text(row, ":kind", kind);
    bind_text(row, ":holder", holder);
    int result;
    LimitId id;
    while ((result = statement_step(store, row, error)) > 0) {
        if (!limit_find(column_text(row, 0), &id))
            continue;
        const char *const *words = limit_rows[id].words;
        limits->value[id] = sqlite3_column_type(row, 1) == SQLITE_NULL ? UNLIMITED
                            : words                                    ? column_word(row, 1, words)
                                                                       : sqlite3_column_int64(row, 1);
    }
    return result;
}
