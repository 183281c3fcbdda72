/* What the operator and the owners change, and what befalls the host. */
#include "simulation.h"

#include <sys/param.h>

#include <deskd/cost.h>

#include "checks.h"

static const char *const workspace_names[] = {DEFAULT_WORKSPACE, "acme", "birch", "cedar", "delta", "elm"};

Workspace *pick_workspace(void)
{
    /* The first few are the busiest. */
    int64_t index = between(0, between(1, ARRAY_LENGTH(workspace_names) - 1));
    return supervisor_find_workspace(world.supervisor, workspace_names[index]);
}

Caller pick_caller(Workspace *workspace)
{
    Caller caller = {.workspace = workspace};
    int64_t seen = 1;
    for (const KeyRecord *key = NULL; (key = supervisor_next_key(world.supervisor, key));)
        if (text_equal(key->workspace, workspace_record(workspace)->name) && between(0, seen++) == 0)
            TEXT_COPY(caller.key, key->id);
    return caller;
}

void found_workspaces(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(workspace_names); i++) {
        WorkspaceRecord record = workspace_record_new(workspace_names[i], supervisor_now_ms(world.supervisor));
        record.limits.value[LIMIT_DEFAULT_TTL] = 600;
        record.limits.value[LIMIT_MAX_TTL] = 2400;
        record.limits.value[LIMIT_PAUSE_TTL] = 300;
        send_workspace(&record, NULL);
    }
    world_pass(SECOND_MS);
}

/* Settings */

/* Mostly a little above what is used, so that it is soon reached. */
static int64_t pick_limit(const Account *account, LimitId id)
{
    if (limit_rows[id].words)
        return between(0, id == LIMIT_MAX_NETWORK ? REACH_PUBLIC : 1);
    if (id == LIMIT_DEFAULT_TTL || id == LIMIT_MAX_TTL || id == LIMIT_PAUSE_TTL)
        return id == LIMIT_MAX_TTL && chance(3) ? 0 : between(100, 2400);
    if (chance(35))
        return UNLIMITED;
    int64_t used = MAX(0, account->used[id]);
    switch (id) {
    case LIMIT_SPEND_CAP_MICROS:
        return used + between(0, 100000);
    case LIMIT_VCPU_SECONDS_PER_DAY:
    case LIMIT_VCPU_SECONDS_PER_MONTH:
    case LIMIT_STORAGE_BYTES:
    case LIMIT_EGRESS_BYTES_PER_MONTH:
        return used + between(0, 5000);
    case LIMIT_NETWORK_BYTES_PER_MONTH:
        return used + between(0, 3 << 20);
    case LIMIT_MAX_STATE_TTL:
        return between(100, 2400);
    case LIMIT_DESKTOP_DISK_BYTES:
        return used + (between(0, 300) << 20);
    case LIMIT_STARTS_PER_DAY:
        return used + between(0, 10);
    default:
        return between(0, 6);
    }
}

static bool change_limit(void)
{
    Workspace *workspace = pick_workspace();
    WorkspaceRecord record = *workspace_record(workspace);
    Account account = supervisor_admission_facts(world.supervisor, &(Caller){.workspace = workspace}).workspace;
    Limits *limits = chance(75) ? &record.limits : &record.overrides;
    for (int64_t count = between(1, 3); count > 0; count--) {
        LimitId id = (LimitId)between(0, LIMIT_COUNT - 1);
        limits->value[id] = pick_limit(&account, id);
    }
    return send_workspace(&record, NULL);
}

static bool limit_network(void)
{
    Workspace *workspace = pick_workspace();
    WorkspaceRecord record = *workspace_record(workspace);
    Account account = supervisor_admission_facts(world.supervisor, &(Caller){.workspace = workspace}).workspace;
    LimitId id = chance(30) ? LIMIT_MAX_NETWORK : LIMIT_NETWORK_BYTES_PER_MONTH;
    record.limits.value[id] = pick_limit(&account, id);
    return send_workspace(&record, NULL);
}

static bool refuse_a_runs_ttl(void)
{
    const Run *run = next_run(NULL);
    if (!run)
        return false;
    WorkspaceRecord record = *workspace_record(run->group.workspace);
    record.limits.value[LIMIT_TTL_OVER_MAX] = TTL_OVER_MAX_REFUSE;
    record.limits.value[LIMIT_MAX_TTL] = between(30, 100);
    return send_workspace(&record, NULL);
}

static bool change_own_limit(void)
{
    Workspace *workspace = pick_workspace();
    WorkspaceRecord record = *workspace_record(workspace);
    LimitId id = (LimitId)ONE_OF(LIMIT_MAX_LIVE_COMPUTERS, LIMIT_MAX_VCPUS, LIMIT_MAX_STATES, LIMIT_MAX_NETWORK);
    int64_t before = record.limits.value[id];
    record.limits.value[id] = between(1, id == LIMIT_MAX_NETWORK ? REACH_PUBLIC : 12);
    Call *call = call_new(VERB_SETTING, "");
    supervisor_change_workspace(world.supervisor, ROLE_OWNER, &record, NULL, &call->audit, call_reply(call));
    int64_t after = workspace_record(workspace)->limits.value[id];
    REQUIRE(after == before || after == limit_of(workspace, id), "an owner stays under the ceilings", "%s",
            limit_rows[id].name);
    return true;
}

static bool lift_limits(void)
{
    WorkspaceRecord record = *workspace_record(pick_workspace());
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (limit_rows[id].rule != RULE_SETTING)
            record.limits.value[id] = limit_rows[id].initial;
    record.limits.value[LIMIT_MAX_TTL] = between(600, 2400);
    record.overrides = limits_all(FROM_TIER);
    *record.suspended_reason = '\0';
    TEXT_COPY(record.tier, DEFAULT_TIER);
    return send_workspace(&record, NULL);
}

static bool change_terms(void)
{
    WorkspaceRecord record = *workspace_record(pick_workspace());
    TEXT_COPY(record.tier, world.caps.tiers.items[between(0, 3)].name);
    record.weight = between(1, 4);
    int64_t credit_micros = chance(30) ? 0 : between(1, 100000);
    return send_workspace(&record, &credit_micros);
}

static bool suspend(void)
{
    WorkspaceRecord record = *workspace_record(pick_workspace());
    TEXT_COPY(record.suspended_reason, "abuse");
    return send_workspace(&record, NULL);
}

static bool make_key(void)
{
    KeyRecord key = {.limits = limits_all(UNLIMITED)};
    TEXT_COPY(key.workspace, workspace_record(pick_workspace())->name);
    key.expires_at_ms = chance(50) ? NEVER_MS : supervisor_now_ms(world.supervisor) + between(1, HOUR_MS);
    for (LimitId id = 0; id < LIMIT_COUNT; id++)
        if (limit_rows[id].on_keys && chance(id == LIMIT_MAX_LIVE_COMPUTERS ? 70 : 15))
            key.limits.value[id] = id == LIMIT_MAX_LIVE_COMPUTERS ? between(1, 3) : pick_limit(&(Account){0}, id);
    return send_key(&key);
}

static bool revoke_key(void)
{
    Caller caller = pick_caller(pick_workspace());
    if (!*caller.key)
        return false;
    Call *call = call_new(VERB_REVOKE, "");
    supervisor_revoke_key(world.supervisor, caller.key, &call->audit, call_reply(call));
    return true;
}

static void put_switches(const Switches *switches)
{
    Call *call = call_new(VERB_SETTING, "");
    supervisor_set_switches(world.supervisor, switches, &call->audit, call_reply(call));
}

static bool flip_switches(void)
{
    Switches switches = {ADMISSION_ALL, UNLIMITED, .host_spend_period = (Period)between(0, 1)};
    if (chance(10))
        switches.admission = (Admission)between(ADMISSION_INTERNAL, ADMISSION_NONE);
    else if (chance(20))
        switches.host_spend_cap_micros = MAX(0, supervisor_host_use(world.supervisor).spend_micros) + between(0, 90000);
    put_switches(&switches);
    return true;
}

static bool change_prices(void)
{
    Prices prices = {.desktop_hour_micros = between(0, 50000)};
    prices.vcpu_second_nanos = between(0, 40000);
    prices.gib_second_nanos = between(0, 5000);
    prices.state_hour_micros = between(0, 90000);
    return send_prices(&prices);
}

static bool adjust(void)
{
    int64_t at_ms = supervisor_now_ms(world.supervisor) - (chance(50) ? between(0, 3 * DAY_MS) : 0);
    return send_adjustment(workspace_record(pick_workspace())->name, at_ms, between(-50000, 50000));
}

static bool reload_caps(void)
{
    world.caps.max_desktops = between(1, 12);
    world.caps.max_states = between(0, 6);
    world.caps.max_published = between(0, 6);
    world.caps.max_paused = between(0, 8);
    world.caps.max_fork_copies = between(2, 8);
    world.caps.max_clean_copies = between(1, 3);
    world.caps.memory_overcommit_percent = between(100, 300);
    for (Tier *tier = world.caps.tiers.items; tier < world.caps.tiers.items + world.caps.tiers.count; tier++)
        tier->ceilings.value[LIMIT_MAX_NETWORK] = chance(80) ? UNLIMITED : between(REACH_NONE, REACH_PUBLIC);
    supervisor_set_caps(world.supervisor, &world.caps);
    return true;
}

/* Faults */

static void end_faults(void *data)
{
    world.faults = (Faults){.percent = world.faults.percent};
    world.room_changed_at_ns = world.now_ns;
}

void heal(void)
{
    world.faults.percent = 0;
    end_faults(NULL);
}

static bool begin_fault(bool *fault)
{
    *fault = true;
    world_schedule(between(1, 40 * SECOND_MS), end_faults, NULL);
    return true;
}

static bool lose_libvirt(void)
{
    return begin_fault(&world.faults.libvirt_is_down);
}

static bool lose_database(void)
{
    return begin_fault(&world.faults.commits_fail);
}

static bool lose_gateways(void)
{
    return begin_fault(&world.faults.gateways_fail);
}

static bool run_short(void)
{
    return begin_fault(chance(50) ? &world.faults.memory_is_short : &world.faults.disk_is_short);
}

static bool lose_machine(void)
{
    if (machines.count == 0)
        return false;
    const Machine *machine = &machines.items[between(0, (int64_t)machines.count - 1)];
    if (world.supervisor && !machine->is_started)
        return false;
    machine_die(machine->id, chance(25));
    return true;
}

static bool write_to_disk(void)
{
    const Machine *machine = machines.count ? &machines.items[between(0, (int64_t)machines.count - 1)] : NULL;
    if (!machine || !machine->is_started || machine->is_frozen)
        return false;
    const Lease *owner = supervisor_find_lease(world.supervisor, machine->desktop);
    char id[ID_SIZE];
    TEXT_COPY(id, machine->id);
    if (chance(5))
        disk_hold_write(id);
    else if (text_equal(owner->record.desktop.machine, id) || owner->clean_copy.payer)
        disk_write(id, between(1, chance(80) ? 20 : 3000) << 20);
    return true;
}

static bool use_network(void)
{
    int64_t moved = 0;
    for (size_t i = 0; i < machines.count; i++)
        if (*machines.items[i].rules && chance(60))
            moved += network_move(machines.items[i].id, between(1, chance(80) ? 10 << 10 : 2 << 20));
    return moved > 0;
}

static bool step_clock(void)
{
    int64_t scale_ms = ONE_OF(SECOND_MS, MINUTE_MS, HOUR_MS, DAY_MS);
    int64_t step_ms = chance(40) ? -world.utc_error_ns / MILLISECOND_NS : between(-scale_ms, scale_ms);
    world.utc_error_ns += step_ms * MILLISECOND_NS;
    happened("the clock stepped %s", step_ms < 0 ? "back" : "forward");
    return true;
}

static bool come_back(bool rebooted)
{
    use_network();
    if (chance(20))
        lose_machine();
    world_pass(between(1, chance(90) ? 20 * SECOND_MS : 2 * HOUR_MS));
    if (rebooted)
        world_reboot();
    end_faults(NULL);
    world_start();
    return true;
}

static bool crash(void)
{
    world_crash();
    return come_back(false);
}

static bool restart(void)
{
    world_stop();
    return come_back(false);
}

static bool restart_near_a_cap(void)
{
    Workspace *workspace = pick_workspace();
    if (count_desktops(workspace, NULL) == 0)
        return false;
    WorkspaceRecord record = *workspace_record(workspace);
    Account account = supervisor_admission_facts(world.supervisor, &(Caller){.workspace = workspace}).workspace;
    record.limits.value[LIMIT_SPEND_CAP_MICROS] = MAX(0, account.used[LIMIT_SPEND_CAP_MICROS]) + between(500, 3000);
    send_workspace(&record, NULL);
    return restart();
}

static bool reboot(void)
{
    world_crash();
    return come_back(true);
}

static bool shut_down(void)
{
    restart();
    world_shut_down(ONE_OF(300, 240 * SECOND_MS));
    return come_back(true);
}

const Action operator_actions[] = {
    {"change a limit", 220, change_limit},
    {"refuse a run's ttl", 15, refuse_a_runs_ttl},
    {"change an own limit", 40, change_own_limit},
    {"limit the network", 60, limit_network},
    {"lift limits", 150, lift_limits},
    {"change terms", 40, change_terms},
    {"suspend", 8, suspend},
    {"make a key", 40, make_key},
    {"revoke a key", 40, revoke_key},
    {"flip switches", 50, flip_switches},
    {"change prices", 15, change_prices},
    {"adjust", 25, adjust},
    {"reload caps", 25, reload_caps},
    {"lose libvirt", 10, lose_libvirt},
    {"lose the database", 10, lose_database},
    {"lose the gateways", 5, lose_gateways},
    {"run short", 10, run_short},
    {"lose a machine", 150, lose_machine},
    {"write to the disk", 200, write_to_disk},
    {"use the network", 800, use_network},
    {"step the clock", 10, step_clock},
    {"crash", 12, crash},
    {"restart", 6, restart},
    {"restart near a spend cap", 10, restart_near_a_cap},
    {"reboot", 3, reboot},
    {"shut down", 5, shut_down},
    {0},
};
