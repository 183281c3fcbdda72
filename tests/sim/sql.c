#include "world.h"

#include "../../src/store/database.h"

const char *sql_text(const char *sql, const char *first, const char *second)
{
    static char text[LABELS_SIZE];
    AUTO_RESET sqlite3_stmt *statement = statement_cached(world.store, sql);
    const char *const parameters[] = {first, second};
    for (int i = 0; i < sqlite3_bind_parameter_count(statement) && i < 2; i++)
        sqlite3_bind_text(statement, i + 1, parameters[i], -1, SQLITE_STATIC);
    int result = statement ? sqlite3_step(statement) : SQLITE_ERROR;
    REQUIRE(result == SQLITE_ROW || result == SQLITE_DONE, "a check can be run", "%s in %s",
            sqlite3_errmsg(world.store->db), sql);
    return TEXT_COPY(text, result == SQLITE_ROW ? column_text(statement, 0) : "");
}

int64_t sql_number(const char *sql, const char *first, const char *second)
{
    return strtoll(sql_text(sql, first, second), NULL, 10);
}
