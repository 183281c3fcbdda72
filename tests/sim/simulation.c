#include "simulation.h"

#include <inttypes.h>
#include <stdio.h>

#include "checks.h"

enum {
    OPERATIONS_BETWEEN_AUDITS = 250
};

static const Action *const action_lists[] = {client_actions, operator_actions};

/* Each is some hours before the end of a month. */
static const char *const first_days[] = {"2027-01-31T12:00:00Z", "2027-02-28T20:00:00Z", "2028-02-28T18:00:00Z",
                                         "2028-02-29T22:30:00Z", "2027-12-31T23:00:00Z"};

static const Action *pick_action(void)
{
    for (;;) {
        int64_t lot = between(0, 10999);
        for (size_t i = 0; i < ARRAY_LENGTH(action_lists); i++)
            for (const Action *action = action_lists[i]; action->name; action++)
                if ((lot -= action->weight) < 0)
                    return action;
    }
}

/* Bursts, steady traffic, and now and then a quiet night. */
static int64_t pick_pause_ms(void)
{
    int64_t lot = between(0, 1999);
    return lot < 400 ? 0
                     : between(1, lot < 1000   ? 100
                                  : lot < 1960 ? 5 * SECOND_MS
                                  : lot < 1999 ? MINUTE_MS
                                               : 16 * HOUR_MS);
}

static bool operate(void)
{
    const Action *action = pick_action();
    disk_measure();
    if (is_tracing)
        fprintf(stderr, "trying to %s\n", action->name);
    bool acted = action->act();
    if (acted)
        happened("%s", action->name);
    check_step();
    world_pass(pick_pause_ms());
    calls_forget();
    return acted;
}

/* Left alone, everything but a state comes to its end, and then the daemon sleeps. */
static void drain(void)
{
    heal();
    int64_t end_ns = world.now_ns + 3 * DAY_MS * MILLISECOND_NS;
    do {
        world_pass(5 * MINUTE_MS);
        REQUIRE(world.now_ns < end_ns, "every run ends", "days have passed");
    } while (sql_number("SELECT count(*) FROM runs WHERE status = 'running'", NULL, NULL) > 0 ||
             count_desktops(NULL, NULL) > 0);
    FOR_EACH_LIVE (state, world.supervisor, NULL)
        send_close(state);
    world_pass(2 * HOUR_MS);
    REQUIRE(calls_open() == 0, "every request gets one reply", "%zu are open", calls_open());
    REQUIRE(machines.snapshot_count == 0, "each snapshot has an owner", "%zu are left", machines.snapshot_count);

    int64_t wakes = world.wakes;
    world_pass(HOUR_MS);
    REQUIRE(world.wakes - wakes < 3, "the daemon does not spin", "%" PRId64 " idle wakes", world.wakes - wakes);
    check_books();
}

static void count_endings(void)
{
    json_auto_t *endings = json_loads(
        sql_text(
            "SELECT json_group_array(ending) FROM (SELECT kind || ' closed: ' || close_cause AS ending"
            " FROM resources UNION SELECT 'run ' || status FROM runs"
            " UNION SELECT 'job tried ' || attempts || ' times' FROM jobs"
            " UNION SELECT 'episode ' || iif(is_retried, 'retried', iif(invalid_reason IS NULL, 'valid',"
            "  'invalid: ' || invalid_cause)) FROM episodes"
            " UNION SELECT 'episode extra' FROM episodes WHERE is_extra"
            " UNION SELECT 'a clean copy' FROM ledger WHERE kind = 'clean_copy'"
            " UNION SELECT 'a capture' FROM ledger WHERE kind = 'capture'"
            " UNION SELECT 'a task prepared again' FROM resources WHERE closed_reason LIKE '%prepared again'"
            " UNION SELECT type || ' ' || ifnull(details ->> 'frozen_cause', 'again') FROM events"
            "  WHERE type IN ('frozen', 'thawed')"
            " UNION SELECT 'network changed by ' || (details ->> 'cause') FROM events WHERE type = 'network_changed'"
            " UNION SELECT 'paused by ' || (details ->> 'pause_cause') FROM events WHERE type = 'paused'"
            " UNION SELECT 'an idle desktop that ran on' FROM events WHERE type = 'pause_failed'"
            " UNION SELECT 'too slow a shutdown' FROM resources WHERE closed_reason LIKE '%time to stop ran out'"
            " UNION SELECT 'warning at ' || percent FROM warnings"
            " UNION SELECT 'a month ended' FROM resources"
            "  WHERE strftime('%m', created_at_ms / 1000, 'unixepoch') !="
            "        strftime('%m', closed_at_ms / 1000, 'unixepoch'))",
            NULL, NULL),
        0, NULL);
    size_t index;
    json_t *ending;
    json_array_foreach (endings, index, ending)
        happened("world with: %s", json_string_value(ending));
}

void simulate(uint64_t seed, Totals *totals)
{
    world_open(seed, first_days[seed % ARRAY_LENGTH(first_days)]);
    int64_t began_ns = world.now_ns;
    world.disk_mib = ONE_OF(1500, 3000, 100000);
    found_workspaces();
    world.faults.percent = (int)ONE_OF(1, 3, 8, 25);
    for (int done = 0; done < OPERATIONS_A_WORLD;) {
        if (operate() && ++done % OPERATIONS_BETWEEN_AUDITS == 0) {
            world_pass(SECOND_MS);
            check_books();
        }
    }
    drain();
    count_endings();
    totals->operations += OPERATIONS_A_WORLD;
    totals->steps += world.steps;
    totals->simulated_ms += (world.now_ns - began_ns) / MILLISECOND_NS;
    totals->ledger_rows += sql_number("SELECT max(id) FROM ledger", NULL, NULL);
    world_close();
}
