#include "fixture.h"

#include <ftw.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>

#include <deskd/config.h>
#include <deskd/cost.h>

static HostCaps caps;
static WorkspaceRecord terms;
static char scratch[PATH_MAX];

int64_t at(const char *timestamp)
{
    int64_t ms = 0;
    cr_assert(timestamp_parse(timestamp, &ms), "%s", timestamp);
    return ms;
}

int64_t pick(uint64_t *seed, int64_t min, int64_t max)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return min + (int64_t)((*seed >> 16) % (uint64_t)(max - min + 1));
}

Standing fresh_standing(void)
{
    caps = config_initial("").caps;
    terms = workspace_record_new("acme", 0);
    Standing standing = {
        .now_ms = at("2028-02-28T22:00:00Z"),
        .key = {"k-1", .limits = limits_all(UNLIMITED)},
        .workspace = {"acme", .limits = limits_all(UNLIMITED)},
        .terms = &terms,
        .caps = &caps,
        .host = {.memory_total_mib = 65536, .memory_available_mib = 60000, .disk_available_mib = 100000},
        .switches.host_spend_cap_micros = UNLIMITED,
        .prices = prices_initial(),
    };
    standing.workspace.limits.value[LIMIT_SPEND_PERIOD] = PERIOD_MONTH;
    return standing;
}

HostCaps *standing_caps(void)
{
    return &caps;
}

WorkspaceRecord *standing_terms(void)
{
    return &terms;
}

Demand standard_start(const Standing *standing, int64_t count, int64_t ttl)
{
    Demand demand;
    Refusal refusal;
    cr_assert(demand_of_wish(standing, &(Wish){.shape = {4, 4096, 0, 0}, count, ttl}, &demand, &refusal));
    return demand;
}

const char *scratch_file(const char *name, const char *text)
{
    static char path[PATH_MAX];
    if (!*scratch)
        cr_assert(mkdtemp(TEXT_COPY(scratch, "/tmp/deskd-test-XXXXXX")));
    FILE *file = fopen(TEXT_FORMAT(path, "%s/%s", scratch, name), "we");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

void remove_scratch(void)
{
    if (*scratch)
        nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int run_sql(const char *path, const char *sql)
{
    sqlite3 *db;
    cr_assert_eq(sqlite3_open(path, &db), SQLITE_OK);
    int result = sqlite3_exec(db, sql, NULL, NULL, NULL);
    sqlite3_close(db);
    return result;
}
