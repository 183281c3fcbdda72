#include "world.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <deskd/log.h>

#include "calls.h"
#include "checks.h"

#define STOP_GRACE_MS (20 * SECOND_MS)

typedef struct Scheduled {
    TAILQ_ENTRY(Scheduled) link;
    int64_t at_ns;
    void (*step)(void *data);
    void *data;
} Scheduled;

typedef struct Commit {
    void (*done)(void *context, const Error *error);
    void *context;
} Commit;

World world;
static TAILQ_HEAD(, Scheduled) schedule = TAILQ_HEAD_INITIALIZER(schedule);

/* Time */

void world_schedule(int64_t after_ms, void (*step)(void *data), void *data)
{
    Scheduled *scheduled = NEW(Scheduled);
    *scheduled = (Scheduled){.at_ns = world.now_ns + after_ms * MILLISECOND_NS, .step = step, .data = data};
    Scheduled *later = TAILQ_FIRST(&schedule);
    while (later && later->at_ns <= scheduled->at_ns)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, scheduled, link);
    else
        TAILQ_INSERT_TAIL(&schedule, scheduled, link);
}

static Scheduled take_first(void)
{
    AUTO_FREE Scheduled *first = TAILQ_FIRST(&schedule);
    TAILQ_REMOVE(&schedule, first, link);
    return *first;
}

static void move_to(int64_t at_ns)
{
    bool moves = at_ns > world.now_ns;
    world.now_ns = MAX(world.now_ns, at_ns);
    if (moves && world.supervisor)
        check_nothing_is_late();
}

static bool step_until(int64_t end_ns)
{
    int64_t next_ns = TAILQ_EMPTY(&schedule) ? INT64_MAX : TAILQ_FIRST(&schedule)->at_ns;
    if (MIN(next_ns, world.wake_at_ns) > end_ns)
        return false;
    bool wakes = world.wake_at_ns < next_ns || (world.wake_at_ns == next_ns && chance(50));
    move_to(MIN(next_ns, world.wake_at_ns));
    if (wakes) {
        world.wake_at_ns = INT64_MAX;
        world.wakes++;
        check_wake();
        supervisor_on_timer(world.supervisor);
    } else {
        Scheduled first = take_first();
        first.step(first.data);
        free(first.data);
    }
    check_step();
    return true;
}

void world_pass(int64_t ms)
{
    int64_t end_ns = world.now_ns + ms * MILLISECOND_NS;
    /* What is due at the very end is left for later, so that a request can come between a deadline and its timer. */
    while (step_until(end_ns - 1)) {
    }
    move_to(end_ns);
}

int64_t date_ms(const char *date)
{
    int64_t ms;
    REQUIRE(timestamp_parse(date, &ms), "a check can be run", "%s is not a date", date);
    return ms;
}

void world_pass_until(const char *date)
{
    world_pass(date_ms(date) - world.now_ns / MILLISECOND_NS);
}

static void read_clock(Clock *self, ClockReading *reading)
{
    TEXT_FORMAT(reading->boot_id, "%" PRId64, world.boot_ns);
    reading->boottime_ns = world.now_ns - world.boot_ns;
    reading->utc_ns = world.now_ns + world.utc_error_ns;
    world.read_at_ns = world.now_ns;
}

static void set_timer(Clock *self, int64_t ns)
{
    /* Like the real timer, it rounds up to a microsecond. */
    world.wake_at_ns = ns < 0 ? INT64_MAX : world.now_ns + roundup(ns, 1000);
}

/* Commits */

/* Returns why it failed, or NULL. */
static const Error *apply_batch(void)
{
    static Error error;
    int result = store_commit(world.store, world.committing, &error);
    REQUIRE(result >= 0 || world.faults.rows_are_rejected, "the database takes every batch", "%s", error.message);
    return result < 0 ? &error : NULL;
}

static void finish_commit(void *data)
{
    const Commit *commit = data;
    world.last_commit_failed = world.faults.commits_fail || (chance(world.faults.percent) && chance(3));
    const Error *error = world.last_commit_failed ? &(Error){ENOSPC, "database: the disk is full"} : apply_batch();
    if (error)
        happened("commit failed");
    world.committing = NULL;
    commit->done(commit->context, error);
}

static void commit(Committer *self, const Batch *batch, void (*done)(void *context, const Error *error), void *context)
{
    REQUIRE(!world.committing, "one commit is in flight at a time", "a second has begun");
    world.committing = batch;
    world.commits++;
    int64_t takes_ms = chance(world.faults.percent) ? between(1, 3000) : world.faults.percent ? between(1, 40) : 1;
    world_schedule(MAX(takes_ms, world.faults.commit_ms), finish_commit,
                   memory_duplicate(&(Commit){done, context}, sizeof(Commit)));
}

/* The daemon */

void world_start(void)
{
    static Clock clock = {read_clock, set_timer};
    static Committer committer = {commit};
    SupervisorParts parts = {&clock, &machines.hypervisor, &fake_shell, &committer, world.caps};
    Error error;
    json_auto_t *survivors = list_survivors();
    AUTO_FREE Machine *found = memory_duplicate(machines.items, sizeof(machines.items));
    size_t found_count = machines.count;
    REQUIRE(supervisor_new(&parts, world.store, &world.supervisor, &error) >= 0, "the daemon starts", "%s",
            error.message);
    supervisor_observe(world.supervisor, (Observer){.key_ended = calls_end_key});
    for (size_t i = 0; i < found_count; i++)
        check_it_stopped_in_time(&found[i]);
    check_recovery(survivors);
}

void world_crash(void)
{
    if (world.committing) {
        bool is_applied = !world.faults.commits_fail && chance(50);
        happened("crash with a commit %s", is_applied ? "applied" : "lost");
        if (is_applied)
            apply_batch();
    }
    const Supervisor *supervisor = world.supervisor;
    bool is_in_step = journal_has_committed(supervisor, journal_position(supervisor)) &&
                      supervisor->due_ms[TIMER_REVIEWS] > supervisor->now_ms;
    world.went_down_at_ns = is_in_step ? world.read_at_ns : 0;
    world.may_have_lost_bytes = !is_in_step || supervisor->due_ms[TIMER_USE] != NEVER_MS;
    supervisor_free(world.supervisor);
    world.supervisor = NULL;
    world.committing = NULL;
    world.last_commit_failed = false;
    world.wake_at_ns = INT64_MAX;
    while (!TAILQ_EMPTY(&schedule))
        free(take_first().data);
    machines_lose_daemon();
    shell_lose_daemon();
    calls_lose_daemon();
}

void world_stop(void)
{
    int64_t end_ns = world.now_ns + STOP_GRACE_MS * MILLISECOND_NS;
    int64_t failed_at_ns = 0;
    supervisor_stop(world.supervisor);
    while (!supervisor_is_settled(world.supervisor) && step_until(end_ns))
        if (world.last_commit_failed)
            failed_at_ns = world.now_ns;
    if (supervisor_is_settled(world.supervisor)) {
        happened("clean stop");
        REQUIRE(calls_open() == 0, "every request gets one reply", "a clean stop leaves %zu open", calls_open());
    } else {
        /* What a failed commit held up is tried again a second later, which may be past the end. */
        bool is_retrying = world.last_commit_failed || end_ns - failed_at_ns < 2 * SECOND_MS * MILLISECOND_NS;
        REQUIRE(!TAILQ_EMPTY(&schedule) || is_retrying, "a stop settles", "nothing is in progress");
    }
    world_crash();
}

void world_shut_down(int64_t within_ms)
{
    int64_t end_ns = world.now_ns + (within_ms + STOP_GRACE_MS) * MILLISECOND_NS;
    supervisor_shut_down(world.supervisor, within_ms);
    while (!supervisor_is_settled(world.supervisor) && step_until(end_ns)) {
    }
    REQUIRE(machines.count == 0, "a shutdown leaves no machine", "%s runs", machines.items[0].desktop);
    world_crash();
}

void world_reboot(void)
{
    machines_lose_power();
    world.boot_ns = world.now_ns;
}

void world_open(uint64_t seed, const char *date)
{
    world = (World){.disk_mib = 100000, .wake_at_ns = INT64_MAX, .now_ns = date_ms(date) * MILLISECOND_NS};
    world.caps = (HostCaps){10, 5, 10, 20, 8, 4, 200, 1024, 1024, tiers_initial()};
    chance_seed(seed);
    log_set_threshold(is_tracing ? LOG_INFO : LOG_CRIT);
    machines_open();
    sqlite_heap_install();
    Error error;
    REQUIRE(store_open(":memory:", &world.store, &error) >= 0, "the daemon starts", "%s", error.message);
    world_start();
}

void world_close(void)
{
    if (world.supervisor)
        world_crash();
    check_history();
    calls_check_refused_settings();
    store_close(world.store);
}
