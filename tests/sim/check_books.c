#include "checks.h"

#include <inttypes.h>

/* A rule, and a query that names something that breaks it. */
typedef struct Audited {
    const char *rule;
    const char *sql;
} Audited;

#define TILED "ledger rows tile each life"
#define SCORED "each episode is scored once"

/* Of one that is paused or closed. */
#define RAN_MS "(max(closed_at_ms, paused_at_ms) - created_at_ms - paused_ms)"

/* What a desktop holds of a window that began at `from`: its lease while it runs, and then what it used. One
 * from an earlier window holds only its extension. */
#define HELD(from, column) \
    "(SELECT ifnull(sum(CASE WHEN created_at_ms < " from " THEN iif(reserved_at_ms >= " from ", r." column ", 0)" \
    "  WHEN status NOT IN ('closed', 'paused') THEN vcpus * reserved_ttl" \
    "  ELSE (vcpus * " RAN_MS " + 999) / 1000 END), 0)" OF_HOLDER ")"
#define OF_HOLDER \
    " FROM resources r WHERE r.workspace = t.workspace AND kind = 'desktop' AND (t.key IS NULL OR r.key = t.key)"

static const Audited quota_use = {
    "quota use equals what the records imply",
    "SELECT workspace || ' ' || ifnull(key, '') FROM tallies t WHERE day_from_ms AND (key IS NULL OR key IN"
    " (SELECT id FROM keys, host WHERE NOT revoked_at_ms AND expires_at_ms > now_ns / 1000000))"
    " AND (day_vcpu_seconds != " HELD("t.day_from_ms", "day_vcpu_seconds") " OR month_vcpu_seconds != " HELD(
        "t.month_from_ms", "month_vcpu_seconds") " OR day_starts != (SELECT count(*)" OF_HOLDER
                                                 " AND created_at_ms >= t.day_from_ms))",
};

static const Audited history[] = {
    {TILED, "SELECT resource FROM (SELECT *, lag(end_ms) OVER (PARTITION BY resource"
            " ORDER BY id) AS previous FROM ledger WHERE kind IN ('desktop', 'pause', 'state', 'image'))"
            " WHERE start_ms != previous OR end_ms < start_ms OR end_ms > start_ms - start_ms % 60000 + 60000"
            " OR (start_ms = end_ms AND previous IS NOT NULL AND NOT network_bytes)"},
    /* A live one has rows in the running minute if it was paused or resumed in that, or its deletion was undone. */
    {TILED,
     "SELECT id FROM (SELECT r.*, min(start_ms) AS first_ms, ifnull(max(end_ms), created_at_ms) AS last_ms"
     "  FROM resources r LEFT JOIN ledger ON resource = r.id AND ledger.kind IN (r.kind, 'pause') GROUP BY r.id),"
     " host WHERE ifnull(first_ms, iif(status = 'closed', 0, created_at_ms)) != created_at_ms"
     " OR iif(status = 'closed', last_ms != closed_at_ms,"
     "        last_ms NOT BETWEEN max(paused_at_ms, now_ns / 60000000000 * 60000) AND now_ns / 1000000)"},
    {"a clean copy is metered once, within its desktop's life",
     "SELECT resource FROM (SELECT *, lag(end_ms) OVER (PARTITION BY resource ORDER BY id) AS previous FROM ledger"
     " WHERE kind = 'clean_copy') JOIN resources r ON r.id = resource WHERE start_ms < previous OR end_ms <= start_ms"
     " OR end_ms > start_ms - start_ms % 60000 + 60000 OR start_ms < created_at_ms"
     " OR (status = 'closed' AND end_ms > closed_at_ms)"},
    {"a capture is metered once, from when its task was prepared",
     "SELECT resource FROM (SELECT *, lag(end_ms) OVER (PARTITION BY resource ORDER BY id) AS previous FROM ledger"
     " WHERE kind = 'capture') JOIN resources r ON r.id = resource WHERE start_ms != ifnull(previous, closed_at_ms)"
     " OR end_ms <= start_ms OR end_ms > start_ms - start_ms % 60000 + 60000"},
    {"a desktop is charged at its own rate while it runs, and at a state's while it is paused",
     "SELECT id FROM resources r WHERE kind = 'desktop' AND status = 'closed' AND (" RAN_MS ", paused_ms) !="
     " (SELECT total((kind = 'desktop') * (end_ms - start_ms)), total((kind = 'pause') * (end_ms - start_ms))"
     "  FROM ledger WHERE resource = r.id)"},
    {"no desktop is charged past its lifetime",
     "SELECT id FROM resources WHERE status = 'closed' AND " RAN_MS " > 1000 * reserved_ttl AND kind = 'desktop'"},
    {"each row recomputes from the prices in force at its start",
     "SELECT resource FROM ledger JOIN prices ON version = price_version WHERE kind != 'adjustment' AND ("
     " effective_at_ms > start_ms OR start_ms > (SELECT effective_at_ms FROM prices WHERE version = price_version + 1)"
     " OR amount_micros != ((end_ms - start_ms) * iif(kind IN ('state', 'image', 'capture', 'pause'), 10240 * "
     "state_hour_micros,"
     "  10240 * desktop_hour_micros + 36 * (1024 * vcpus * vcpu_second_nanos + memory_mib * gib_second_nanos))"
     "  + 18432000000) / 36864000000)"},
    {"each network byte counts once",
     "SELECT id FROM resources r WHERE status = 'closed'"
     " AND network_bytes != (SELECT total(network_bytes) FROM ledger WHERE resource = r.id)"},
    {"the last event tells a desktop's network",
     "SELECT r.id FROM (SELECT details, max(id) FROM events WHERE type = 'network_changed'"
     " GROUP BY details ->> 'resource') JOIN resources r ON r.id = details ->> 'resource'"
     " WHERE (details ->> 'network' = 'none', details ->> 'network' = 'public') != (network IS NULL, network IS '*')"},
    {"an image ends only when it is deleted, or published again with success",
     "SELECT id FROM resources old WHERE kind = 'image' AND (close_cause NOT IN ('client', 'failure') OR"
     " closed_reason LIKE 'published again%' AND NOT EXISTS (SELECT 1 FROM resources WHERE"
     "  id = substr(old.closed_reason, -14) AND status != 'pending' AND close_cause IS NOT 'failure'))"},
    {"no lease ends early",
     "SELECT id FROM resources WHERE (close_cause = 'ttl' AND " RAN_MS " < 1000 * ttl)"
     " OR (close_cause = 'idle' AND (on_idle = 'pause' OR closed_at_ms < last_used_at_ms + 1000 * idle_timeout))"},
    {"what was undone has no receipt",
     "SELECT id FROM receipts JOIN resources ON id = answer WHERE closed_reason LIKE '%could not be recorded%'"},
    {SCORED, "SELECT id FROM resources WHERE episode - (episode > 0 AND NOT episode_ended_at_ms) !="
             " (SELECT count(*) FROM episodes WHERE desktop = resources.id)"
             " OR (status = 'closed' AND episode > 0 AND NOT episode_ended_at_ms)"},
    {SCORED, "SELECT id FROM runs WHERE (episodes, valid_episodes, verified_rewards) != (SELECT count(*),"
             " total(invalid_reason IS NULL), total(has_reward) FROM episodes WHERE run = runs.id AND NOT is_retried"
             " AND NOT is_extra) OR extra_episodes != (SELECT count(*) FROM episodes WHERE run = runs.id AND is_extra)"
             " OR (task_count AND episodes > task_count * copies)"},
    {"an invalid episode has a cause",
     "SELECT desktop FROM episodes WHERE (invalid_cause IS NULL) != (invalid_reason IS NULL)"},
    {"a run costs what its desktops and captures cost",
     "SELECT id FROM runs LEFT JOIN (SELECT run, sum(amount_micros) AS cost FROM "
     "ledger WHERE kind IN ('desktop', 'clean_copy', 'capture', 'pause')"
     " GROUP BY run) ON run = id WHERE amount_micros != ifnull(cost, 0)"},
    {"a finished run has one episode for each copy",
     "SELECT id FROM runs LEFT JOIN (SELECT r.run, count(*) AS scored FROM resources r JOIN episodes e"
     "  ON desktop = r.id WHERE job AND e.episode = 1 AND NOT e.is_retried GROUP BY r.run) ON run = id"
     " WHERE status = 'finished' AND"
     " ifnull(scored, 0) != copies * (SELECT count(*) FROM tasks WHERE tasks.run = id AND failure IS NULL)"},
    {"a job is retried at most three times",
     "SELECT run FROM resources WHERE job AND closed_reason NOT LIKE '%prepared again'"
     " GROUP BY run, job HAVING count(*) > 4"},
    {"a warning is given once in its period",
     "SELECT details FROM events WHERE type = 'warning' GROUP BY workspace, details ->> 'limit',"
     " details ->> 'period', details ->> 'percent', details ->> 'resets_at' HAVING count(*) > 1"},
};

static void audit(const Audited *audited)
{
    const char *culprit = sql_text(audited->sql, NULL, NULL);
    REQUIRE(!*culprit, audited->rule, "%s", culprit);
}

static int64_t period_from_ms(const Account *account)
{
    char now[TIMESTAMP_SIZE];
    return sql_number("SELECT 1000 * unixepoch(?1, 'start of ' || ?2)",
                      timestamp_format(supervisor_now_ms(world.supervisor), now),
                      period_names[account->limits.value[LIMIT_SPEND_PERIOD]]);
}

UsageSums report_usage(UsageQuery *query)
{
    AUTO_FREE LedgerRow *unwritten = supervisor_unwritten_rows(world.supervisor, &query->unwritten_count);
    query->unwritten = unwritten;
    UsageReport report;
    Error error;
    REQUIRE(store_report_usage(world.store, query, &report, &error) >= 0, "a check can be run", "%s", error.message);
    usage_report_clear(&report);
    return report.total;
}

static void check_spend(Workspace *workspace)
{
    Account account = supervisor_admission_facts(world.supervisor, &(Caller){.workspace = workspace}).workspace;
    UsageQuery query = {.from_ms = period_from_ms(&account), .to_ms = account.resets_at_ms[LIMIT_SPEND_CAP_MICROS]};
    TEXT_COPY(query.workspace, account.name);
    int64_t reported_micros = report_usage(&query).amount_micros;
    REQUIRE(reported_micros == account.used[LIMIT_SPEND_CAP_MICROS], "reported spend equals enforced spend",
            "%s: %" PRId64 " and %" PRId64, account.name, reported_micros, account.used[LIMIT_SPEND_CAP_MICROS]);
}

void check_books(void)
{
    audit(&quota_use);
    happened("spend was compared");
    for (Workspace *workspace = NULL; (workspace = supervisor_next_workspace(world.supervisor, workspace));)
        check_spend(workspace);
    check_network_bytes();
}

void check_history(void)
{
    audit(&quota_use);
    for (size_t i = 0; i < ARRAY_LENGTH(history); i++)
        audit(&history[i]);
}
