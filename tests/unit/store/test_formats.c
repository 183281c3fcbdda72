#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#include <deskd/memory.h>

#include "fixture.h"

TestSuite(formats, .fini = remove_scratch);

static char *contents_of(const char *path, size_t *size)
{
    FILE *file = fopen(path, "re");
    cr_assert(file, "%s", path);
    char *bytes = memory_zeroed(1 << 20, 1);
    *size = fread(bytes, 1, (1 << 20) - 1, file);
    cr_assert(feof(file));
    fclose(file);
    return bytes;
}

Test(formats, a_newer_or_a_foreign_database_is_refused_untouched)
{
    const char *const cases[][2] = {
        {"PRAGMA application_id = 0x6465736b; PRAGMA user_version = 999", "Install a newer deskd"},
        {"CREATE TABLE recipes (name)", "not a deskd database"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        const char *path = scratch_file("deskd.db", "");
        cr_assert_eq(run_sql(path, cases[i][0]), SQLITE_OK);
        size_t sizes[2];
        AUTO_FREE char *before = contents_of(path, &sizes[0]);
        Store *store;
        Error error;
        cr_assert_lt(store_open(path, &store, &error), 0);
        cr_assert(strstr(error.message, cases[i][1]), "%s", error.message);
        AUTO_FREE char *after = contents_of(path, &sizes[1]);
        cr_assert(sizes[0] == sizes[1] && memcmp(before, after, sizes[0]) == 0);
    }
}
