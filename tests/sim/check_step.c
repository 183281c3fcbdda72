#include "checks.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/supervisor_aside.h>

#include "calls.h"

#define ADMITTED "caps and quotas hold at each admission"
#define NEEDED "no snapshot that is needed is discarded"

/* What was live after the step before. */
static struct {
    char ids[SNAPSHOTS_MAX][ID_SIZE];
    Status statuses[SNAPSHOTS_MAX];
    size_t count;
    int64_t desktops;
    int64_t clean_copies;
} before;

Run *next_run(const Run *previous)
{
    Run *run = previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(world.supervisor->runs);
    while (run && run->record.status != RUN_RUNNING)
        run = TAILQ_NEXT(run, link);
    return run;
}

bool keeps_slot(const Lease *lease)
{
    if (lease->record.status == STATUS_RESERVED && lease->is_heir)
        return !lease_is_live(&supervisor_find_lease(world.supervisor, lease->record.parent)->record);
    return lease->record.kind == KIND_DESKTOP && lease_is_live(&lease->record) && lease->record.status != STATUS_PAUSED;
}

int64_t count_desktops(const Workspace *workspace, const char *key)
{
    int64_t count = 0;
    const Lease *lease;
    TAILQ_FOREACH (lease, &world.supervisor->leases->all, link)
        count += keeps_slot(lease) && (!workspace || lease->holdings->workspace == workspace) &&
                 (!key || text_equal(lease->record.key, key));
    return count;
}

int64_t limit_of(const Workspace *workspace, LimitId id)
{
    const WorkspaceRecord *record = workspace_record(workspace);
    int64_t ceiling = record->overrides.value[id];
    for (size_t i = 0; ceiling == FROM_TIER; i++)
        if (text_equal(world.caps.tiers.items[i].name, record->tier))
            ceiling = world.caps.tiers.items[i].ceilings.value[id];
    return MIN(record->limits.value[id], ceiling);
}

static void require_within(const LeaseRecord *record, const char *what, int64_t used, int64_t max)
{
    REQUIRE(used <= max, ADMITTED, "%s takes %s to %" PRId64 " of %" PRId64, record->id, what, used, max);
}

static bool has_just_used_credit(const Workspace *workspace)
{
    const Lease *lease;
    TAILQ_FOREACH (lease, &world.supervisor->leases->all, link) {
        const LeaseRecord *record = &lease->record;
        bool is_recent = record->status == STATUS_RESERVED || record->created_at_ms == world.supervisor->now_ms;
        const Reservation *held = &record->desktop.reservation;
        if (lease->holdings->workspace == workspace &&
            ((is_recent && lease->promised.credit_vcpu_seconds > 0) ||
             (held->at_ms == world.supervisor->now_ms && held->credit_vcpu_seconds > 0)))
            return workspace_credit_micros(workspace) >= 0;
    }
    return false;
}

/* What has been used in a window is taken from the supervisor here; check_books holds it to the records. */
static void check_quotas(const Lease *desktop)
{
    const LeaseRecord *record = &desktop->record;
    Caller caller = {.workspace = desktop->holdings->workspace};
    TEXT_COPY(caller.key, record->key);
    AdmissionFacts facts = supervisor_admission_facts(world.supervisor, &caller);
    LimitId last = record->status == STATUS_RESUMING ? LIMIT_VCPU_SECONDS_PER_MONTH : LIMIT_STARTS_PER_DAY;
    for (LimitId id = LIMIT_VCPU_SECONDS_PER_DAY; id <= last; id++) {
        if (id == LIMIT_STARTS_PER_DAY || !has_just_used_credit(caller.workspace))
            require_within(record, limit_rows[id].name, facts.workspace.used[id], limit_of(caller.workspace, id));
        if (facts.key.name)
            require_within(record, "its key's quota", facts.key.used[id], facts.key.limits.value[id]);
    }
    if (has_just_used_credit(caller.workspace))
        happened("paid by credit");
    if (facts.key.name)
        require_within(record, "its key's desktops", count_desktops(caller.workspace, record->key),
                       facts.key.limits.value[LIMIT_MAX_LIVE_COMPUTERS]);

    bool is_internal = text_equal(workspace_record(caller.workspace)->tier, INTERNAL_TIER);
    Admission admission = facts.switches.admission;
    REQUIRE(admission == ADMISSION_ALL || (admission == ADMISSION_INTERNAL && is_internal), ADMITTED,
            "%s passed the switch", record->id);
    /* One of the exempt tier may have followed it in this step. Each running minute and each lease is rounded. */
    if (!is_internal && !TAILQ_NEXT(desktop, link))
        require_within(record, "the host's spend", facts.host.spend_micros - 2 * facts.host.desktops,
                       facts.switches.host_spend_cap_micros);
}

/* The live builds of the image's name in its workspace: with `only_ready` those that it means, or else all before it.
 */
static int64_t count_namesakes(const Lease *image, bool only_ready)
{
    int64_t count = 0;
    FOR_EACH_LIVE (other, world.supervisor, image->holdings->workspace) {
        if (other == image && !only_ready)
            break;
        count += other->record.kind == KIND_IMAGE && text_equal(other->record.image, image->record.image) &&
                 (!only_ready || other->record.status == STATUS_READY);
    }
    return count;
}

static void check_publishing(const Lease *image)
{
    int64_t names = 0;
    FOR_EACH_LIVE (other, world.supervisor, NULL)
        names += other->record.kind == KIND_IMAGE && count_namesakes(other, false) == 0 &&
                 !*workspace_record(other->holdings->workspace)->suspended_reason;
    if (count_namesakes(image, false) == 0)
        require_within(&image->record, "the host's published images", names, world.caps.max_published);
    else
        happened("a name was published again");
}

static void check_pausing(const Lease *desktop)
{
    const Workspace *workspace = desktop->holdings->workspace;
    int64_t paused = 0;
    int64_t own = 0;
    FOR_EACH_LIVE (other, world.supervisor, NULL) {
        paused += lease_has_pause(&other->record) && !*workspace_record(other->holdings->workspace)->suspended_reason;
        own += lease_has_pause(&other->record) && other->holdings->workspace == workspace;
    }
    require_within(&desktop->record, "the host's paused desktops", paused, world.caps.max_paused);
    require_within(&desktop->record, "max_paused", own, limit_of(workspace, LIMIT_MAX_PAUSED));
}

static void check_admission(const Lease *lease)
{
    const LeaseRecord *record = &lease->record;
    const Workspace *workspace = lease->holdings->workspace;
    REQUIRE(!world.last_commit_failed, "nothing starts while commits fail", "%s did", record->id);
    /* The copy that takes its parent's slot was admitted earlier, with its siblings. */
    const Lease *parent = supervisor_find_lease(world.supervisor, record->parent);
    if (record->status == STATUS_PENDING && text_equal(record->labels, HEIR_LABELS) &&
        (!parent || !lease_is_live(&parent->record)))
        return;
    REQUIRE(!*workspace_record(workspace)->suspended_reason, ADMITTED, "%s is suspended", record->workspace);

    int64_t states = 0;
    int64_t own_states = 0;
    int64_t own_bytes = 0;
    int64_t memory_mib = 0;
    FOR_EACH_LIVE (other, world.supervisor, NULL) {
        states += other->record.kind == KIND_STATE && !*workspace_record(other->holdings->workspace)->suspended_reason;
        own_states += other->record.kind == KIND_STATE && other->holdings->workspace == workspace;
        own_bytes += other->holdings->workspace == workspace ? other->record.state.size_bytes : 0;
        own_bytes += other->holdings->workspace == workspace && other->record.status == STATUS_PAUSED
                         ? other->record.desktop.disk_bytes
                         : 0;
        memory_mib += keeps_slot(other) ? other->record.shape.memory_mib : 0;
    }
    if (record->kind == KIND_STATE) {
        require_within(record, "the host's states", states, world.caps.max_states);
        require_within(record, "max_states", own_states, limit_of(workspace, LIMIT_MAX_STATES));
    }
    if (record->kind == KIND_IMAGE)
        check_publishing(lease);
    if (record->status == STATUS_PAUSING)
        check_pausing(lease);
    if (record->kind != KIND_DESKTOP || record->status == STATUS_PAUSING) {
        /* Its own size is not known yet, so it needs only one byte to be left. */
        require_within(record, "storage_bytes", own_bytes + 1, limit_of(workspace, LIMIT_STORAGE_BYTES));
        return;
    }
    require_within(record, "the host's desktops", count_desktops(NULL, NULL), world.caps.max_desktops);
    require_within(record, "the host's memory", memory_mib, 32768 * world.caps.memory_overcommit_percent / 100);
    require_within(record, "max_live_computers", count_desktops(workspace, NULL),
                   limit_of(workspace, LIMIT_MAX_LIVE_COMPUTERS));
    require_within(record, "max_vcpus", record->shape.vcpus, limit_of(workspace, LIMIT_MAX_VCPUS));
    if (record->status == STATUS_PENDING)
        require_within(record, "max_ttl", record->ttl, limit_of(workspace, LIMIT_MAX_TTL));
    check_quotas(lease);
}

static Status status_before(const LeaseRecord *record)
{
    for (size_t i = 0; i < before.count; i++)
        if (text_equal(before.ids[i], record->id))
            return before.statuses[i];
    return STATUS_RESERVED;
}

static void check_change(const Lease *lease)
{
    const LeaseRecord *record = &lease->record;
    Status status = record->status;
    if ((status == STATUS_PENDING || status == STATUS_PAUSING || status == STATUS_RESUMING) &&
        status != status_before(record))
        check_admission(lease);
    if (status == STATUS_READY && *record->desktop.pause.snapshot && status_before(record) == STATUS_RESUMING)
        REQUIRE(!desktop_is_awake(lease) || is_stored_awake(record->id),
                "no request reaches a desktop that a crash would put back", "%s", record->id);
}

static void remember_the_live(void)
{
    before.count = 0;
    FOR_EACH_LIVE (lease, world.supervisor, NULL) {
        before.statuses[before.count] = lease->record.status;
        memcpy(before.ids[before.count++], lease->record.id, ID_SIZE);
    }
    before.desktops = count_desktops(NULL, NULL);
}

static void check_record(const Lease *lease)
{
    const LeaseRecord *record = &lease->record;
    if (record->kind == KIND_DESKTOP) {
        const Run *run = run_find(world.supervisor, record->run);
        REQUIRE(!*record->run || (run && run->record.status == RUN_RUNNING), "no desktop outlives its run", "%s of %s",
                record->id, record->run);
        REQUIRE(record->status == STATUS_PAUSED || !*workspace_record(lease->holdings->workspace)->suspended_reason,
                "suspension closes desktops", "%s lives", record->id);
    }
    if (record->status == STATUS_PENDING)
        return;
    const Machine *machine = machine_find(record->desktop.machine);
    const Snapshot *snapshot = *record->snapshot ? snapshot_find(record->snapshot) : NULL;
    bool needs_pause = record->status == STATUS_PAUSED || record->status == STATUS_RESUMING;
    REQUIRE(!needs_pause || snapshot_find(record->desktop.pause.snapshot), NEEDED, "%s lacks its pause", record->id);
    REQUIRE(record->kind != KIND_IMAGE || count_namesakes(lease, true) == 1, "a name means one published image", "%s",
            record->id);
    REQUIRE(record->kind != KIND_DESKTOP || needs_pause || (machine && machine->is_started),
            "a running desktop has a machine", "%s", record->id);
    REQUIRE(!machine || lease_has_pause(record) || machine->is_frozen == (record->desktop.frozen_cause != FROZEN_NONE),
            "the record says whether a desktop is frozen", "%s", record->id);
    REQUIRE(record->kind != KIND_DESKTOP ? snapshot && snapshot->is_durable : snapshot || !*record->snapshot, NEEDED,
            "%s lacks %s", record->id, record->snapshot);
    REQUIRE(!*episode_snapshot(record) || snapshot_find(episode_snapshot(record)), NEEDED, "the episode of %s lacks %s",
            record->id, record->desktop.episode_origin);
}

static void check_machine(Machine *machine)
{
    machine->work += !machine->is_frozen;
    const Lease *owner = supervisor_find_lease(world.supervisor, machine->desktop);
    if (world.is_restored && !(owner && lease_is_live(&owner->record)))
        return; /* it waits to be saved and set aside */
    if (owner && text_equal(owner->kept_machine, machine->id))
        return;
    REQUIRE(owner && owner->record.status != STATUS_CLOSED && owner->record.status != STATUS_PAUSED &&
                (text_equal(owner->record.desktop.machine, machine->id) ||
                 call_find(VERB_RESET, machine->desktop, NULL) ||
                 (owner->clean_copy.payer && text_equal(owner->other_machine, machine->id))),
            "each machine has an owner", "%s of %s", machine->id, machine->desktop);
}

/* The sizes are the hypervisor's own, and the states the database's. */
static void check_storage(Workspace *workspace)
{
    int64_t bytes = 0;
    for (const Snapshot *snapshot = machines.snapshots; snapshot < machines.snapshots + machines.snapshot_count;
         snapshot++)
        if (snapshot->is_durable &&
            sql_number("SELECT 1 FROM resources WHERE status != 'closed' AND +workspace = ?2"
                       " AND (kind = 'state' AND snapshot = ?1 OR image_snapshot = ?1"
                       " OR status = 'paused' AND pause_snapshot = ?1)"
                       " UNION ALL SELECT 1 FROM runs CROSS JOIN tasks ON run = id WHERE status = 'running'"
                       " AND snapshot IS NOT NULL AND ?1 IN (snapshot, image_snapshot) AND +workspace = ?2",
                       snapshot->id, workspace_record(workspace)->name))
            bytes += snapshot->size_bytes - snapshot->shared_bytes;
    Account account = supervisor_admission_facts(world.supervisor, &(Caller){.workspace = workspace}).workspace;
    REQUIRE(account.used[LIMIT_STORAGE_BYTES] == bytes,
            "storage in use is that of the states, images, pauses and tasks' captures",
            "%s is charged %" PRId64 " bytes for %" PRId64, account.name, account.used[LIMIT_STORAGE_BYTES], bytes);
}

/* With nothing in progress, the database alone must account for everything. */
static void check_at_rest(void)
{
    int64_t stored = sql_number(
        "SELECT count(*) FROM resources WHERE status != 'closed' AND (kind = 'desktop' AND status != 'paused' OR"
        " workspace IN (SELECT name FROM workspaces WHERE suspended_reason IS NULL))",
        NULL, NULL);
    HostUse use = supervisor_host_use(world.supervisor);
    REQUIRE(stored == use.desktops + use.states + use.published + use.paused, "slots equal live records",
            "%" PRId64 " are stored", stored);
    int64_t named = sql_number("SELECT count(snapshot) FROM (SELECT snapshot FROM resources WHERE status != 'closed'"
                               " UNION SELECT pause_snapshot FROM resources WHERE status = 'paused'"
                               " UNION SELECT episode_origin FROM resources"
                               " WHERE status != 'closed' AND episode_origin LIKE 'c-%'"
                               " UNION SELECT image_snapshot FROM resources WHERE status != 'closed'"
                               " UNION SELECT image_snapshot FROM runs CROSS JOIN tasks ON run = id"
                               " WHERE status = 'running' AND snapshot IS NOT NULL"
                               " UNION SELECT snapshot FROM runs CROSS JOIN tasks ON run = id"
                               " WHERE status = 'running')",
                               NULL, NULL);
    for (const Aside *it = NULL; world.is_restored && (it = supervisor_next_aside(world.supervisor, it));)
        named += !it->damage.code;
    REQUIRE((int64_t)machines.snapshot_count == named, "each snapshot has an owner", "%zu exist, %" PRId64 " are named",
            machines.snapshot_count, named);
    for (Workspace *workspace = NULL; (workspace = supervisor_next_workspace(world.supervisor, workspace));)
        check_storage(workspace);
    REQUIRE(!TAILQ_EMPTY(world.supervisor->runs) || calls_open() == 0, "every request gets one reply", "%zu are open",
            calls_open());
}

void check_step(void)
{
    world.steps++;
    FOR_EACH_LIVE (lease, world.supervisor, NULL) {
        check_change(lease);
        check_record(lease);
    }
    int64_t desktops = count_desktops(NULL, NULL);
    REQUIRE(desktops <= MAX(before.desktops, world.caps.max_desktops), ADMITTED, "%" PRId64 " are live", desktops);
    int64_t clean_copies = 0;
    FOR_EACH_LIVE (lease, world.supervisor, NULL)
        clean_copies += lease->clean_copy.payer != NULL;
    REQUIRE(clean_copies <= MAX(before.clean_copies, world.caps.max_clean_copies), ADMITTED,
            "%" PRId64 " clean copies run", clean_copies);
    before.clean_copies = clean_copies;
    remember_the_live();
    for (size_t i = 0; i < machines.count; i++)
        check_machine(&machines.items[i]);
    check_networks();

    static int64_t rests;
    bool holds_the_closed = false;
    const Lease *lease;
    TAILQ_FOREACH (lease, &world.supervisor->leases->all, link)
        holds_the_closed |= lease->record.status == STATUS_CLOSED && lease->users > 0;
    rests = world.steps == 1 ? 0 : rests;
    if (world.wake_at_ns > world.now_ns && supervisor_is_settled(world.supervisor) && !holds_the_closed &&
        rests++ % 8 == 0)
        check_at_rest();
}

json_t *list_survivors(void)
{
    /* A desktop that deskd drives for a run is started afresh. */
    json_t *stored = json_loads(
        sql_text("SELECT json_group_object(id, iif(status = 'resuming', '', ifnull(machine, ''))) FROM (SELECT * FROM"
                 " resources WHERE status != 'closed' AND status != 'pending' AND"
                 " (NOT job OR episode AND (SELECT is_claimed FROM tasks"
                 "  WHERE tasks.run = resources.run AND tasks.name = task)))",
                 NULL, NULL),
        0, NULL);
    REQUIRE(stored, "a check can be run", "the list of survivors is cut short");
    json_t *survivors = json_array();
    const char *id;
    json_t *machine;
    json_object_foreach (stored, id, machine)
        if (json_string_length(machine) == 0 || machine_find(json_string_value(machine)))
            json_array_append_new(survivors, json_string(id));
    json_decref(stored);
    return survivors;
}

void check_recovery(json_t *survivors)
{
    size_t index;
    json_t *id;
    json_array_foreach (survivors, index, id) {
        const Lease *lease = supervisor_find_lease(world.supervisor, json_string_value(id));
        if (world.is_restored && lease && (lease->pause || lease->record.kind != KIND_DESKTOP) &&
            !snapshot_find(lease->pause ? lease->pause->id : lease->record.snapshot))
            continue;
        REQUIRE(lease && lease->record.close_cause != CLOSE_FAILURE, "an acknowledged success survives a crash",
                "%s is lost", json_string_value(id));
        happened("survived a restart");
    }
    check_step();
    check_books();
}
