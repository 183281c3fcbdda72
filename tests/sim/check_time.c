#include "checks.h"

#include <inttypes.h>
#include <sys/param.h>

#define GRACE_MS SECOND_MS

enum {
    HAS_ROOM = -1,
    WAKES_A_SECOND_MAX = 300,
};

static void check_lease(const Lease *lease, int64_t overdue_ms)
{
    const char *rule = "no lease is over 1 s late";
    const LeaseRecord *record = &lease->record;
    const DesktopRecord *desktop = &record->desktop;
    if (record->status == STATUS_PAUSED) {
        REQUIRE(world.supervisor->stopping || (overdue_ms - desktop->pause.ttl_from_ms) / SECOND_MS <
                                                  limit_of(lease->holdings->workspace, LIMIT_PAUSE_TTL),
                rule, "the pause of %s", record->id);
        return;
    }
    REQUIRE(!record->ttl || overdue_ms <= record->created_at_ms + desktop->paused_ms + record->ttl * SECOND_MS, rule,
            "the ttl of %s", record->id);
    bool waits_to_pause =
        desktop->on_idle == ON_IDLE_PAUSE && (world.supervisor->stopping || overdue_ms <= lease->tries_pause_at_ms);
    REQUIRE(record->kind != KIND_DESKTOP || desktop->requests > 0 || desktop->frozen_cause || waits_to_pause ||
                overdue_ms <= desktop->last_used_at_ms + desktop->idle_timeout * SECOND_MS,
            rule, "the idle timeout of %s", record->id);
}

void check_it_stopped_in_time(const Machine *machine)
{
    const Lease *lease = supervisor_find_lease(world.supervisor, machine->desktop);
    CloseCause cause = lease ? lease->record.close_cause : CLOSE_NONE;
    if (!world.went_down_at_ns || (cause != CLOSE_TTL && cause != CLOSE_BUDGET))
        return;
    /* One that was still starting has only its first deadline. Nobody could reach it. */
    if (!sql_number("SELECT machine = ?2 FROM resources WHERE id = ?1", machine->desktop, machine->id))
        return;
    /* The logical clock may have run 1% fast where 1% slow was expected. */
    int64_t slew_ms = (world.now_ns - world.went_down_at_ns) / MILLISECOND_NS / 50;
    int64_t ran_until_ms = world.supervisor->now_ms - MAX(0, world.now_ns - machine->stops_at_ns) / MILLISECOND_NS;
    REQUIRE(ran_until_ms - lease->record.closed_at_ms < 3 * SECOND_MS + slew_ms, "no desktop runs on past its charge",
            "%s ran %" PRId64 " ms more", machine->desktop, ran_until_ms - lease->record.closed_at_ms);
    happened("ended while the daemon was down: %s", close_cause_names[cause]);
}

static double micros_a_second(Lease *lease)
{
    size_t count;
    const Prices *prices = supervisor_prices(world.supervisor, &count);
    prices += count - 1;
    while (prices->version > 1 && prices->effective_at_ms > lease_meter(lease)->row.start_ms)
        prices--;
    const Shape *shape = &lease->record.shape;
    if (!keeps_slot(lease))
        return (double)prices->state_hour_micros / 3600;
    return (double)prices->desktop_hour_micros / 3600 + (double)(shape->vcpus * prices->vcpu_second_nanos) / 1000 +
           (double)(shape->memory_mib * prices->gib_second_nanos) / 1024 / 1000;
}

static void check_spend_cap(Workspace *workspace, int64_t overdue_ms)
{
    if (limit_of(workspace, LIMIT_SPEND_CAP_MICROS) == UNLIMITED || count_desktops(workspace, NULL) == 0)
        return;
    Account account = supervisor_admission_facts(world.supervisor, &(Caller){.workspace = workspace}).workspace;
    double spent = (double)account.used[LIMIT_SPEND_CAP_MICROS];
    double seconds = (double)(overdue_ms - world.supervisor->now_ms) / 1000;
    /* Each running minute may have been rounded up. */
    FOR_EACH_LIVE (lease, world.supervisor, NULL)
        spent += lease->holdings->workspace == workspace ? MAX(0, micros_a_second(lease) * seconds - 1) : 0;
    REQUIRE(spent < (double)account.limits.value[LIMIT_SPEND_CAP_MICROS], "no spend cap is over 1 s late",
            "%s has spent %.0f", workspace_record(workspace)->name, spent);
}

/* The level at which a waiting start lacks room, or HAS_ROOM. */
static int shortage_of(const Waiting *waiting)
{
    const StartRequest *request = &waiting->request;
    const Workspace *workspace = request->caller.workspace;
    Account key = account_of(world.supervisor, workspace, request->caller.key, 0);
    int64_t slots = request->count - request->close_parent;
    bool takes_over = request->close_parent && !text_equal(request->parent->record.key, request->caller.key);
    int64_t key_slots = slots + takes_over;
    int64_t memory_mib = slots * waiting->demand.memory_mib;
    const Lease *lease;
    TAILQ_FOREACH (lease, &world.supervisor->leases->all, link) {
        const LeaseRecord *record = &lease->record;
        if (record->status == STATUS_RESERVED && text_equal(record->key, request->caller.key))
            key_slots += !keeps_slot(lease) &&
                         !text_equal(supervisor_find_lease(world.supervisor, record->parent)->record.key, record->key);
        memory_mib += keeps_slot(lease) ? record->shape.memory_mib : 0;
    }

    if (key.name && count_desktops(workspace, key.name) + key_slots > key.limits.value[LIMIT_MAX_LIVE_COMPUTERS])
        return LEVEL_KEY;
    if (count_desktops(workspace, NULL) + slots > limit_of(workspace, LIMIT_MAX_LIVE_COMPUTERS))
        return LEVEL_WORKSPACE;
    bool is_full = count_desktops(NULL, NULL) + slots > world.caps.max_desktops ||
                   memory_mib > 32768 * world.caps.memory_overcommit_percent / 100;
    return slots > 0 && is_full ? LEVEL_HOST : HAS_ROOM;
}

static bool is_held_for_an_older(const Waiting *waiting)
{
    const Caller *caller = &waiting->request.caller;
    for (const Waiting *older = TAILQ_FIRST(&world.supervisor->queue->waiting); older != waiting;
         older = TAILQ_NEXT(older, link)) {
        int level = older->rank.passes >= PASSES_MAX ? shortage_of(older) : HAS_ROOM;
        if (level == LEVEL_HOST || (level == LEVEL_WORKSPACE && older->request.caller.workspace == caller->workspace) ||
            (level == LEVEL_KEY && text_equal(older->request.caller.key, caller->key)))
            return true;
    }
    return false;
}

static void check_queue(int64_t overdue_ms)
{
    /* Free memory and disk are looked at once a second. */
    bool room_is_known = !world.faults.memory_is_short && disk_free_mib() >= world.caps.min_free_disk_mib &&
                         world.now_ns - world.room_changed_at_ns > 2 * SECOND_MS * MILLISECOND_NS;
    const Waiting *waiting;
    TAILQ_FOREACH (waiting, &world.supervisor->queue->waiting, link) {
        REQUIRE(overdue_ms <= waiting->deadline_ms, "no wait is over 1 s late", "%s", waiting->refusal.message);
        REQUIRE(!room_is_known || shortage_of(waiting) != HAS_ROOM || is_held_for_an_older(waiting),
                "nobody waits while there is room for them", "%s", waiting->refusal.message);
    }
}

static bool is_at_work(const Run *run)
{
    FOR_EACH_LIVE (lease, world.supervisor, NULL)
        if (lease->record.kind == KIND_DESKTOP && text_equal(lease->record.run, run->record.id))
            return true;
    const Waiting *waiting;
    TAILQ_FOREACH (waiting, &world.supervisor->queue->waiting, link)
        if (text_equal(waiting->request.run, run->record.id))
            return true;
    return false;
}

static void check_run(const Run *run, int64_t overdue_ms)
{
    int64_t idle_at_ms = run->record.last_used_at_ms + run->record.idle_timeout * SECOND_MS;
    for (int64_t i = 0; overdue_ms > idle_at_ms && i < run->record.task_count * (run->record.copies + 1); i++)
        idle_at_ms = MAX(idle_at_ms, run->jobs[i].not_before_ms);
    REQUIRE(overdue_ms <= idle_at_ms || world.supervisor->stopping || is_at_work(run), "every run ends",
            "%s is past its idle timeout", run->record.id);
}

void check_nothing_is_late(void)
{
    /* Whatever was due by this time is late, even if the logical clock has run 1% slow since it was read. */
    int64_t unseen_ms = (world.now_ns - world.read_at_ns) / MILLISECOND_NS * 99 / 100;
    int64_t overdue_ms = world.supervisor->now_ms + unseen_ms - GRACE_MS;
    FOR_EACH_LIVE (lease, world.supervisor, NULL)
        check_lease(lease, overdue_ms);
    FOR_EACH_RUNNING (run)
        check_run(run, overdue_ms);
    check_queue(overdue_ms);
    for (Workspace *workspace = NULL; (workspace = supervisor_next_workspace(world.supervisor, workspace));)
        if (unseen_ms > GRACE_MS)
            check_spend_cap(workspace, overdue_ms);
    FOR_EACH_LIVE (lease, world.supervisor, NULL) {
        const Machine *machine = machine_find(lease->record.desktop.machine);
        REQUIRE(!machine || world.now_ns < machine->stops_at_ns, "no machine stops by itself while the daemon runs",
                "%s does", lease->record.id);
    }
}

void check_wake(void)
{
    static int64_t second;
    static int wakes;
    int64_t this_second = world.now_ns / MILLISECOND_NS / SECOND_MS;
    wakes = this_second == second && world.wakes > 1 ? wakes + 1 : 0;
    second = this_second;
    REQUIRE(wakes < WAKES_A_SECOND_MAX, "the daemon does not spin", "%d wakes in one second", wakes);
}
