/* Shows that the simulation can fail. The linker's --wrap puts each bug between two files of the real code, and the
 * program succeeds only if the rule that stands against that bug is the one to be broken. */
#include "simulation.h"

#include <stdio.h>

#include <deskd/lease.h>

#include "../../src/supervisor/internal.h"

enum {
    WORLDS_MAX = 10
};

static const struct {
    const char *name;
    const char *rule;
} bugs[] = {
    {"slot-not-released", "slots equal live records"},
    {"close-ignored", "a close frees its slot"},
    {"bucket-written-twice", "ledger rows tile each life"},
    {"deadline-dropped", "no lease is over 1 s late"},
    {"budget-timer-dropped", "no spend cap is over 1 s late"},
    {"cap-off-by-one", "caps and quotas hold at each admission"},
    {"quota-not-given-back", "tallies equal what the records imply"},
    {"spend-not-counted", "reported spend equals enforced spend"},
    {"reply-before-commit", "an acknowledged success survives a crash"},
    {"machine-not-killed", "each machine has an owner"},
    {"snapshot-leaked", "each snapshot has an owner"},
    {"queue-not-woken", "nobody waits while there is room for them"},
    {"timer-fires-early", "the daemon does not spin"},
};

static size_t planted;

static bool has(const char *bug)
{
    return text_equal(bugs[planted].name, bug);
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define WRAP(Result, name, ...) \
    __typeof__(name) __real_##name, __wrap_##name; \
    Result __wrap_##name(__VA_ARGS__)

WRAP(void, supervisor_close, Supervisor *supervisor, Resource *const *resources, size_t count, Reply reply)
{
    __real_supervisor_close(supervisor, resources, has("close-ignored") && chance(1) ? 0 : count, reply);
}

WRAP(void, journal_write, Supervisor *supervisor, ChangeKind kind, const void *record, const char *text)
{
    /* Not one with a snapshot, whose loss another rule would notice first. */
    const Record *resource = kind == CHANGE_RECORD ? record : NULL;
    if (has("slot-not-released") && resource && resource->close_cause == CLOSE_IDLE && !*resource->snapshot &&
        !id_is(ID_SNAPSHOT, resource->episode_origin))
        return;
    __real_journal_write(supervisor, kind, record, text);
    /* A second row that costs nothing, so that no sum gives it away. */
    if (has("bucket-written-twice") && kind == CHANGE_LEDGER_ROW && chance(1)) {
        LedgerRow again = *(const LedgerRow *)record;
        again.amount_micros = 0;
        __real_journal_write(supervisor, kind, &again, text);
    }
}

WRAP(int64_t, lease_deadline_ms, const Record *record, CloseCause *cause)
{
    int64_t at_ms = __real_lease_deadline_ms(record, cause);
    return has("deadline-dropped") && *cause == CLOSE_IDLE ? lease_expires_at_ms(record) : at_ms;
}

WRAP(int64_t, budgets_enforce, Supervisor *supervisor)
{
    int64_t at_ms = __real_budgets_enforce(supervisor);
    return has("budget-timer-dropped") ? NEVER_MS : at_ms;
}

WRAP(bool, admission_host_allows, const Standing *standing, const Demand *demand, Checks checks, Refusal *refusal)
{
    Standing skewed = *standing;
    skewed.host.desktops -= has("cap-off-by-one");
    return __real_admission_host_allows(&skewed, demand, checks, refusal);
}

WRAP(void, quota_settle, Supervisor *supervisor, Resource *desktop)
{
    if (!has("quota-not-given-back") || desktop->record.close_cause != CLOSE_IDLE)
        __real_quota_settle(supervisor, desktop);
}

WRAP(void, spend_add, Spend *spend, int64_t at_ms, int64_t micros)
{
    __real_spend_add(spend, at_ms, has("spend-not-counted") && micros < 0 ? 0 : micros);
}

WRAP(void, journal_wait, Supervisor *supervisor, JournalDone done, void *context)
{
    if (has("reply-before-commit"))
        done(context, NULL);
    else
        __real_journal_wait(supervisor, done, context);
}

WRAP(void, resource_kill, Supervisor *supervisor, char machine[ID_SIZE])
{
    if (has("machine-not-killed"))
        *machine = '\0';
    __real_resource_kill(supervisor, machine);
}

WRAP(void, snapshot_let_go, Supervisor *supervisor, const char *snapshot)
{
    if (!has("snapshot-leaked") || chance(90))
        __real_snapshot_let_go(supervisor, snapshot);
}

WRAP(void, supervisor_set_caps, Supervisor *supervisor, const HostCaps *caps)
{
    if (has("queue-not-woken"))
        supervisor->caps = *caps;
    else
        __real_supervisor_set_caps(supervisor, caps);
}

WRAP(int64_t, logical_clock_wait_ns, const LogicalClock *clock, const ClockReading *reading, int64_t at_ms)
{
    int64_t ns = __real_logical_clock_wait_ns(clock, reading, at_ms);
    return has("timer-fires-early") ? ns / MILLISECOND_NS * MILLISECOND_NS : ns;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void judge(const char *rule)
{
    _exit(text_equal(rule, bugs[planted].rule) ? EXIT_SUCCESS : EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    while (argc == 2 && planted < ARRAY_LENGTH(bugs) && !has(argv[1]))
        planted++;
    if (argc != 2 || planted == ARRAY_LENGTH(bugs)) {
        fputs("Usage: simulate-planted BUG\n", stderr);
        return 2;
    }
    on_violation = judge;
    for (uint64_t seed = 1; seed <= WORLDS_MAX; seed++)
        simulate(seed, &(Totals){0});
    fprintf(stderr, "%s was not caught\n", argv[1]);
    return EXIT_FAILURE;
}
