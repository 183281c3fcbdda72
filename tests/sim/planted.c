/* Shows that the simulation can fail. The linker's --wrap puts each bug between two files of the real code, and the
 * program succeeds only if the rule that stands against that bug is the one to be broken. */
#include "simulation.h"

#include <stdio.h>
#include <sys/wait.h>

#include <deskd/disk.h>

#include "calls.h"
#include "checks.h"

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
    {"quota-not-given-back", "quota use equals what the records imply"},
    {"spend-not-counted", "reported spend equals enforced spend"},
    {"reply-before-commit", "an acknowledged success survives a crash"},
    {"machine-not-killed", "each machine has an owner"},
    {"snapshot-leaked", "each snapshot has an owner"},
    {"queue-not-woken", "nobody waits while there is room for them"},
    {"storage-not-counted", "storage in use is that of the states, images, pauses and tasks' captures"},
    {"refused-setting-kept", "a setting that was refused is not stored"},
    {"timer-fires-early", "the daemon does not spin"},
    {"writer-not-frozen", "a writer is frozen before it takes the reserve or passes its limit"},
    {"cap-not-foreseen", "no desktop runs on past its charge"},
    {"parent-killed-early", "a fork's parent lives until its copies are stored"},
    {"capture-not-metered", "storage in use is that of the states, images, pauses and tasks' captures"},
    {"last-bytes-dropped", "each network byte counts once"},
    {"reset-loses-network", "a machine has its record's network, within max_network"},
    {"used-bytes-given-again", "allowances add up to what is left"},
    {"resume-takes-no-slot", "caps and quotas hold at each admission"},
    {"resume-reserves-nothing", "quota use equals what the records imply"},
    {"paused-past-the-cap", "caps and quotas hold at each admission"},
    {"pause-billed-as-running",
     "a desktop is charged at its own rate while it runs, and at a state's while it is paused"},
    {"pause-counts-toward-ttl", "no lease ends early"},
    {"pause-not-counted", "storage in use is that of the states, images, pauses and tasks' captures"},
    {"paused-machine-kept", "each machine has an owner"},
    {"runs-on-while-pausing", "a pause loses nothing"},
    {"woken-before-commit", "no request reaches a desktop that a crash would put back"},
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

WRAP(void, supervisor_close, Supervisor *supervisor, Lease *const *resources, size_t count, Reply reply)
{
    __real_supervisor_close(supervisor, resources, has("close-ignored") && chance(1) ? 0 : count, reply);
}

/* Another rule would notice first if it had a snapshot, or gave back its quota. */
static bool keeps_its_slot(const LeaseRecord *lease)
{
    return has("slot-not-released") && lease->close_cause == CLOSE_IDLE && !*lease->snapshot &&
           !id_is(ID_SNAPSHOT, lease->desktop.episode_origin);
}

WRAP(void, journal_write, Supervisor *supervisor, ChangeKind kind, const void *record, const char *text)
{
    if (kind == CHANGE_LEASE && keeps_its_slot(record))
        return;
    __real_journal_write(supervisor, kind, record, text);
    /* A second row that costs nothing, so that no sum gives it away. */
    if (has("bucket-written-twice") && kind == CHANGE_LEDGER_ROW && chance(1)) {
        LedgerRow again = *(const LedgerRow *)record;
        again.amount_micros = again.network_bytes = 0;
        __real_journal_write(supervisor, kind, &again, text);
    }
}

WRAP(int64_t, lease_deadline_ms, const LeaseRecord *record, CloseCause *cause)
{
    int64_t at_ms = __real_lease_deadline_ms(record, cause);
    if (has("pause-counts-toward-ttl") && *cause == CLOSE_TTL)
        return at_ms - record->desktop.paused_ms;
    return has("deadline-dropped") && *cause == CLOSE_IDLE ? lease_expires_at_ms(record) : at_ms;
}

WRAP(int64_t, spend_lasts_ms, int64_t micros, int64_t hour_micros)
{
    return has("budget-timer-dropped") ? DAY_MS : __real_spend_lasts_ms(micros, hour_micros);
}

WRAP(bool, admission_host_allows, const AdmissionFacts *facts, const Demand *demand, Checks checks, Refusal *refusal)
{
    AdmissionFacts skewed = *facts;
    skewed.host.desktops -= has("cap-off-by-one");
    skewed.host.paused -= has("paused-past-the-cap");
    return __real_admission_host_allows(&skewed, demand, checks, refusal);
}

WRAP(void, account_refund, Supervisor *supervisor, Workspace *workspace, LeaseRecord *desktop)
{
    if (!keeps_its_slot(desktop) && (!has("quota-not-given-back") || desktop->close_cause != CLOSE_IDLE))
        __real_account_refund(supervisor, workspace, desktop);
}

WRAP(void, spend_add, Spend *spend, int64_t at_ms, int64_t micros)
{
    __real_spend_add(spend, at_ms, has("spend-not-counted") && micros < 0 ? 0 : micros);
}

WRAP(void, journal_wait, Supervisor *supervisor, JournalDone done, const void *data, size_t size)
{
    if (has("reply-before-commit"))
        done(supervisor, (void *)data, NULL);
    else
        __real_journal_wait(supervisor, done, data, size);
}

WRAP(void, journal_make_provisional, Supervisor *supervisor, size_t count)
{
    /* Only an audit entry and its event come as a pair, and no other rule would miss them. */
    if (!has("refused-setting-kept") || count != 2)
        __real_journal_make_provisional(supervisor, count);
}

WRAP(void, lease_end_other_machine, Supervisor *supervisor, Lease *desktop)
{
    if (has("machine-not-killed"))
        *desktop->other_machine = '\0';
    __real_lease_end_other_machine(supervisor, desktop);
}

WRAP(void, stored_release, Supervisor *supervisor, Stored **stored)
{
    if (has("snapshot-leaked") && chance(10))
        *stored = NULL;
    __real_stored_release(supervisor, stored);
}

WRAP(void, lease_set_status, Supervisor *supervisor, Lease *lease, Status status, int64_t from_ms)
{
    __real_lease_set_status(supervisor, lease, status, from_ms);
    if (has("storage-not-counted") && lease->record.kind == KIND_STATE && chance(10))
        lease->snapshot->size_bytes = 0;
}

WRAP(void, timer_set, Supervisor *supervisor, Timer timer, int64_t at_ms)
{
    if (!has("queue-not-woken") || timer != TIMER_QUEUE || at_ms != 0)
        __real_timer_set(supervisor, timer, at_ms);
}

WRAP(int64_t, logical_clock_wait_ns, const LogicalClock *clock, const ClockReading *reading, int64_t at_ms)
{
    int64_t ns = __real_logical_clock_wait_ns(clock, reading, at_ms);
    return has("timer-fires-early") ? ns / MILLISECOND_NS * MILLISECOND_NS : ns;
}

WRAP(FrozenCause, disk_frozen_cause, const DiskFacts *facts, bool is_frozen)
{
    return has("writer-not-frozen") ? FROZEN_NONE : __real_disk_frozen_cause(facts, is_frozen);
}

WRAP(int64_t, spend_reaches_cap_at_ms, const Limits *limits, const Spend *spend, Outlay *outlays, size_t count,
     int64_t now_ms)
{
    bool is_blind = has("cap-not-foreseen") || has("budget-timer-dropped");
    return is_blind ? NEVER_MS : __real_spend_reaches_cap_at_ms(limits, spend, outlays, count, now_ms);
}

WRAP(void, lease_open, Supervisor *supervisor, Lease *lease)
{
    if (has("parent-killed-early") && lease->is_heir)
        supervisor->hypervisor->kill(supervisor->hypervisor,
                                     supervisor_find_lease(supervisor, lease->record.parent)->kept_machine);
    __real_lease_open(supervisor, lease);
}

WRAP(void, stored_start_meter, Supervisor *supervisor, Stored *stored, const LedgerRow *row, int64_t from_ms)
{
    if (!has("capture-not-metered"))
        __real_stored_start_meter(supervisor, stored, row, from_ms);
}

WRAP(void, meter_take_network_bytes, Supervisor *supervisor, Lease *desktop)
{
    if (!has("last-bytes-dropped") || !call_find(VERB_CLOSE, desktop->record.id, NULL))
        __real_meter_take_network_bytes(supervisor, desktop);
}

WRAP(void, network_take_machine, Supervisor *supervisor, Lease *desktop)
{
    if (!has("reset-loses-network") || !*desktop->other_machine)
        __real_network_take_machine(supervisor, desktop);
}

WRAP(Account, holdings_account, const Supervisor *supervisor, const Holdings *holdings, const char *key)
{
    Account account = __real_holdings_account(supervisor, holdings, key);
    /* The checks have the limit from elsewhere. */
    int64_t *max = &account.limits.value[LIMIT_NETWORK_BYTES_PER_MONTH];
    if (has("used-bytes-given-again") && *max != UNLIMITED)
        *max += account.used[LIMIT_NETWORK_BYTES_PER_MONTH];
    return account;
}

WRAP(Demand, demand_of_resume, const Prices *prices, const LeaseRecord *desktop)
{
    Demand demand = __real_demand_of_resume(prices, desktop);
    demand.asks[LIMIT_MAX_LIVE_COMPUTERS] -= has("resume-takes-no-slot");
    return demand;
}

WRAP(void, resume_begin, Supervisor *supervisor, Lease *desktop, const Reservation *reservation, Reply reply)
{
    __real_resume_begin(supervisor, desktop, has("resume-reserves-nothing") ? &(Reservation){0} : reservation, reply);
}

WRAP(LedgerRow, ledger_row_for, const LeaseRecord *record, Kind kind)
{
    LedgerRow row = __real_ledger_row_for(record, kind);
    /* Without a shape, so that the spend cap does not notice first. */
    row.kind = has("pause-billed-as-running") && kind == KIND_PAUSE ? KIND_DESKTOP : kind;
    return row;
}

WRAP(void, lease_hold_pause, Supervisor *supervisor, Lease *desktop)
{
    __real_lease_hold_pause(supervisor, desktop);
    desktop->pause->is_pause = !has("pause-not-counted");
}

WRAP(void, lease_end_machine, Supervisor *supervisor, Lease *desktop)
{
    if (!has("paused-machine-kept"))
        __real_lease_end_machine(supervisor, desktop);
}

WRAP(Progress, stage_capture, Operation *operation)
{
    const LeaseRecord *record = &operation->desktop->record;
    if (has("runs-on-while-pausing") && record->status == STATUS_PAUSING)
        machine_find(record->desktop.machine)->is_frozen = false;
    return __real_stage_capture(operation);
}

WRAP(bool, desktop_is_awake, const Lease *desktop)
{
    return __real_desktop_is_awake(desktop) || (has("woken-before-commit") && desktop->record.status == STATUS_READY);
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
    /* In any one world another rule may notice first, as after a restart. That ends only that world. */
    for (uint64_t seed = 1; seed <= WORLDS_MAX; seed++) {
        int status = 0;
        if (fork() == 0) {
            simulate(seed, &(Totals){0});
            _exit(EXIT_FAILURE);
        }
        if (wait(&status) > 0 && status == 0)
            return EXIT_SUCCESS;
    }
    fprintf(stderr, "%s was not caught\n", argv[1]);
    return EXIT_FAILURE;
}
