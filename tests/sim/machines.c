/* The hypervisor. It also holds the supervisor to its side of hypervisor.h. */
#include "checks.h"

#include <errno.h>

#include "calls.h"

typedef struct Work {
    char machine[ID_SIZE];
    Snapshot snapshot;
    HypervisorDone started;
    CaptureDone captured;
    void *context;
} Work;

Machines machines;

static const Image images[] = {
    {"default", "i-000000000004", "desk", .shape = {4, 4096, 1280, 800}, .has_network = true},
    {"large", "i-000000000008", "desk", .shape = {8, 16384, 1280, 800}, .has_network = true},
    {"large", "i-000000000006", "desk", .shape = {6, 8192, 1280, 800}, .has_network = true, .workspace = "b"},
    {"private", "i-000000000001", "desk", .shape = {1, 1024, 1280, 800}, .has_network = true, .workspace = "b"},
    {"small", "i-000000000002", "desk", .shape = {2, 1536, 1280, 800}},
};

Machine *machine_find(const char *id)
{
    for (size_t i = 0; i < machines.count; i++)
        if (text_equal(machines.items[i].id, id))
            return &machines.items[i];
    return NULL;
}

Snapshot *snapshot_find(const char *id)
{
    for (size_t i = 0; i < machines.snapshot_count; i++)
        if (text_equal(machines.snapshots[i].id, id))
            return &machines.snapshots[i];
    return NULL;
}

static bool available(Hypervisor *self)
{
    return !world.faults.libvirt_is_down;
}

static void room(Hypervisor *self, HostRoom *room)
{
    world.room_reads++;
    *room = (HostRoom){32768, world.faults.memory_is_short ? 1300 : 30000, disk_free_mib()};
}

static int find_image(Hypervisor *self, const char *name, Image *image, Error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(images); i++) {
        *image = images[i];
        if (text_equal(image_key(image->name, image->workspace).text, name)) {
            image->created_at_ms = text_equal(image->name, "private") ? date_ms(PRIVATE_BUILT_AT) : 0;
            return 0;
        }
    }
    return error_set(error, ENOENT, "no such image");
}

static int list_images(Hypervisor *self, Image **list, size_t *count, Error *error)
{
    *list = memory_duplicate(images, sizeof(images));
    *count = ARRAY_LENGTH(images);
    return 0;
}

/* It answers at once, since the supervisor does not wait for a removal when it stops. */
static void remove_image(Hypervisor *self, const char *name, HypervisorDone done, void *context)
{
    const char *user = sql_text("SELECT id FROM resources WHERE status = 'ready' AND"
                                " built_name || ifnull('@' || built_for, '') = ?1",
                                name, NULL);
    const Lease *lease = supervisor_find_lease(world.supervisor, user);
    REQUIRE(!lease || !lease_is_live(&lease->record), "no image that is in use is deleted", "%s needs %s", user, name);
    TEXT_COPY(machines.last_removal.text, name);
    done(context, &(Error){EBUSY, "another daemon uses it"});
}

static void remove_machine(const char *id)
{
    Machine *machine = machine_find(id);
    shell_interrupt(id);
    if (machine && machine->bytes > 0)
        world.room_changed_at_ns = world.now_ns;
    if (!machine)
        return;
    network_end_machine(machine);
    *machine = machines.items[--machines.count];
}

static void kill_machine(Hypervisor *self, const char *id)
{
    Machine *machine = machine_find(id);
    const Lease *owner = machine && world.supervisor ? supervisor_find_lease(world.supervisor, machine->desktop) : NULL;
    if (owner && lease_record(owner)->close_cause == CLOSE_CLIENT && !call_find(VERB_CLOSE, machine->desktop, NULL))
        REQUIRE(sql_number("SELECT status = 'closed' AND EXISTS (SELECT 1 FROM resources WHERE parent = ?1 AND episode"
                           " AND labels = ?2) FROM resources WHERE id = ?1",
                           machine->desktop, HEIR_LABELS),
                "a fork's parent lives until its copies are stored", "%s does not", machine->desktop);
    if (owner && owner->record.status == STATUS_PAUSING) {
        const Snapshot *pause = snapshot_find(owner->record.desktop.pause.snapshot);
        REQUIRE(pause && pause->is_durable && pause->work == machine->work, "a pause loses nothing", "%s does",
                machine->desktop);
    }
    remove_machine(id);
}

static void set_frozen(Hypervisor *self, const char *id, bool frozen)
{
    Machine *machine = machine_find(id);
    if (machine && machine->is_started)
        machine->is_frozen = frozen;
}

static int64_t machine_bytes(Hypervisor *self, const char *id)
{
    const Machine *machine = machine_find(id);
    return machine ? machine->bytes + machine->passed_bytes : 0;
}

static int64_t written_bytes(Hypervisor *self, const char *id)
{
    const Machine *machine = machine_find(id);
    return machine ? machine->bytes : 0;
}

static int64_t snapshot_bytes(Hypervisor *self, const char *id, const char *other)
{
    const Snapshot *snapshot = snapshot_find(id);
    if (!snapshot)
        return 0;
    return snapshot->size_bytes -
           (snapshot_find(other) && text_equal(snapshot->image, other) ? snapshot->shared_bytes : 0);
}

void machine_die(const char *id, bool powers_off)
{
    Machine dead = *machine_find(id);
    remove_machine(dead.id);
    if (world.supervisor)
        machines.hypervisor.on_machine_ended(machines.hypervisor.listener, dead.id,
                                             &(Error){powers_off ? ESHUTDOWN : EIO, "QEMU ended"});
}

/* 0, or why work on a machine has failed. */
static int fate_of(const Machine *machine)
{
    return !machine                       ? ECANCELED
           : world.faults.libvirt_is_down ? ENOTCONN
           : chance(world.faults.percent) ? (int)ONE_OF(EIO, EIO, EIO, EIO, ENOSPC, ENOEXEC)
                                          : 0;
}

static void begin_work(void (*finish)(void *data), const Work *work)
{
    int64_t takes_ms = chance(world.faults.percent) ? between(1, 30000) : world.faults.percent ? between(1, 900) : 100;
    world_schedule(takes_ms, finish, memory_duplicate(work, sizeof(*work)));
}

static void finish_start(void *data)
{
    const Work *work = data;
    Machine *machine = machine_find(work->machine);
    Error error = {world.faults.failing_starts > 0 ? EIO : fate_of(machine), "QEMU did not start"};
    world.faults.failing_starts -= world.faults.failing_starts > 0;
    if (error.code) {
        remove_machine(work->machine);
    } else {
        machine->is_started = true;
        *machine->reading = '\0';
    }
    work->started(work->context, error.code ? &error : NULL);
}

static void start(Hypervisor *self, const char *id, const Source *source, const char *hostname, int64_t in_ms,
                  HypervisorDone done, void *context)
{
    const Lease *owner = supervisor_find_lease(world.supervisor, hostname);
    REQUIRE(owner->is_heir || sql_number("SELECT status != 'closed' FROM resources WHERE id = ?1", hostname, NULL),
            "a start commits, then acts", "%s is not stored", hostname);
    REQUIRE(!*source->snapshot || snapshot_find(source->snapshot), "no snapshot that is needed is discarded",
            "%s starts from %s", hostname, source->snapshot);
    REQUIRE(machines.count < MACHINES_MAX, "each machine has an owner", "there are %zu", machines.count);
    Machine *machine = &machines.items[machines.count++];
    *machine = (Machine){.stops_at_ns = world.now_ns + in_ms * MILLISECOND_NS};
    TEXT_COPY(machine->id, id);
    TEXT_COPY(machine->desktop, hostname);
    TEXT_COPY(machine->reading, source->snapshot);
    TEXT_COPY(machine->image, *source->snapshot ? snapshot_find(source->snapshot)->image : "");
    const Image *build = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(images); i++)
        build = text_equal(images[i].id, source->image_id) ? &images[i] : build;
    REQUIRE(build, "a machine is launched on a built image", "%s is on %s", hostname, source->image_id);
    machine->has_network_device = build->has_network;
    const char *publisher = sql_text("SELECT workspace FROM resources WHERE id = ?1", owner->record.image_id, NULL);
    REQUIRE(image_is_visible(build, owner->record.workspace) &&
                (!*publisher || text_equal(publisher, owner->record.workspace)),
            "no workspace starts another's image", "%s runs %s", hostname, owner->record.image_id);

    Work work = {.started = done, .context = context};
    TEXT_COPY(work.machine, id);
    begin_work(finish_start, &work);
}

static void finish_capture(void *data)
{
    const Work *work = data;
    Machine *machine = machine_find(work->machine);
    Error error = {fate_of(machine), "the capture failed"};
    if (machine)
        machine->is_capturing = false;
    REQUIRE(machines.snapshot_count < SNAPSHOTS_MAX, "each snapshot has an owner", "there are %d", SNAPSHOTS_MAX);
    if (!error.code)
        machines.snapshots[machines.snapshot_count++] = work->snapshot;
    work->captured(work->context, error.code ? 0 : work->snapshot.size_bytes, error.code ? &error : NULL);
}

static void capture(Hypervisor *self, const char *id, const char *snapshot, CaptureKind kind, CaptureDone done,
                    void *context)
{
    Machine *machine = machine_find(id);
    REQUIRE(machine && machine->is_started && !machine->is_capturing, "a capture has its machine to itself", "%s", id);
    machine->is_capturing = true;
    Work work = {
        .snapshot = {.is_durable = kind != CAPTURE_TRANSIENT, .work = machine->work, .size_bytes = between(1, 3000)},
        .captured = done,
        .context = context};
    TEXT_COPY(work.machine, id);
    TEXT_COPY(work.snapshot.id, snapshot);
    TEXT_COPY(work.snapshot.image, kind == CAPTURE_IMAGE ? snapshot : machine->image);
    work.snapshot.shared_bytes = kind != CAPTURE_IMAGE && *machine->image ? between(1, 1000) : 0;
    work.snapshot.size_bytes += work.snapshot.shared_bytes;
    begin_work(finish_capture, &work);
}

static void finish_flush(void *data)
{
    const Work *work = data;
    bool fails = chance(world.faults.percent);
    /* At a shutdown the pause goes on regardless, and the host writes its files out as it stops. */
    snapshot_find(work->snapshot.id)->is_flushed |= !fails || world.supervisor->stopping;
    work->started(work->context, fails ? &(Error){EIO, "the disk failed"} : NULL);
}

static void flush(Hypervisor *self, const char *id, HypervisorDone done, void *context)
{
    Work work = {.snapshot = *snapshot_find(id), .started = done, .context = context};
    begin_work(finish_flush, &work);
}

static void keep_ready(Hypervisor *self, const ReadyCopies *wanted, size_t count)
{
    for (machines.ready_count = 0; machines.ready_count < count; machines.ready_count++)
        machines.ready[machines.ready_count] = wanted[machines.ready_count];
}

static void discard(Hypervisor *self, const char *id)
{
    Snapshot *snapshot = snapshot_find(id);
    if (!snapshot)
        return;
    const char *rule = "no snapshot that is needed is discarded";
    for (size_t i = 0; i < machines.count; i++)
        REQUIRE(!text_equal(machines.items[i].reading, id), rule, "%s is being read", id);
    const char *owner =
        sql_text("SELECT id FROM resources WHERE status != 'closed' AND ?1 IN (snapshot, episode_origin, "
                 "image_snapshot, iif(status IN ('paused', 'resuming'), pause_snapshot, '')) UNION ALL"
                 " SELECT id FROM runs CROSS JOIN tasks ON run = id"
                 " WHERE status = 'running' AND snapshot IS NOT NULL AND ?1 IN (snapshot, image_snapshot)",
                 id, NULL);
    REQUIRE(!*owner, rule, "after a crash %s would need %s", owner, id);
    TEXT_COPY(machines.last_discarded, id);
    *snapshot = machines.snapshots[--machines.snapshot_count];
}

static void set_deadline(Hypervisor *self, const char *id, int64_t in_ms)
{
    Machine *machine = machine_find(id);
    if (machine && machine->is_started)
        machine->stops_at_ns = world.now_ns + in_ms * MILLISECOND_NS;
}

static void describe(Hypervisor *self, const char *id, const char *text)
{
    Machine *machine = machine_find(id);
    Snapshot *snapshot = snapshot_find(id);
    if (machine || snapshot)
        text_format(machine ? machine->description : snapshot->description, DESCRIPTION_SIZE, "%s", text);
}

static Found found_as(const char *id, const char *description, int64_t size_bytes)
{
    Found found = {
        .description = *description ? text_new("%s", description) : NULL, images[0], .size_bytes = size_bytes};
    TEXT_COPY(found.id, id);
    return found;
}

static Found *survey(Hypervisor *self, size_t *count)
{
    Found *found = memory_zeroed(machines.count + machines.snapshot_count + 1, sizeof(Found));
    *count = 0;
    for (const Snapshot *it = machines.snapshots; it < machines.snapshots + machines.snapshot_count; it++)
        if (it->is_durable || *it->description)
            found[(*count)++] = found_as(it->id, it->description, it->size_bytes);
    for (const Machine *it = machines.items; it < machines.items + machines.count; it++)
        found[(*count)++] = found_as(it->id, it->description, 0);
    return found;
}

static bool was_discarded(Hypervisor *self, const char *id)
{
    return !snapshot_find(id) && text_equal(machines.last_discarded, id);
}

static bool adopt(Hypervisor *self, const char *id, bool resume)
{
    Machine *machine = machine_find(id);
    if (machine) {
        machine->is_started = true;
        machine->is_frozen = !resume;
    }
    return machine;
}

static bool is_disowned(Hypervisor *self, const char *id)
{
    return false;
}

static void sweep(Hypervisor *self, const char *const *kept, size_t count)
{
    for (size_t i = machines.count; i-- > 0;)
        if (!machines.items[i].is_started)
            machines.items[i] = machines.items[--machines.count];
    for (size_t i = machines.snapshot_count; i-- > 0;) {
        size_t at = 0;
        while (at < count && !text_equal(kept[at], machines.snapshots[i].id))
            at++;
        if (at == count)
            discard(self, machines.snapshots[i].id);
    }
}

void machines_lose_daemon(void)
{
    machines.ready_count = 0;
    for (size_t i = 0; i < machines.count; i++)
        machines.items[i].is_started = machines.items[i].is_capturing = false;
}

void machines_lose_power(void)
{
    machines.count = 0;
    for (size_t i = machines.snapshot_count; i-- > 0;)
        if (!machines.snapshots[i].is_durable && !machines.snapshots[i].is_flushed)
            machines.snapshots[i] = machines.snapshots[--machines.snapshot_count];
}

void machines_open(void)
{
    machines.count = machines.snapshot_count = 0;
    machines.hypervisor = (Hypervisor){
        .accel = "tcg",
        .available = available,
        .room = room,
        .find_image = find_image,
        .list_images = list_images,
        .remove_image = remove_image,
        .start = start,
        .capture = capture,
        .flush = flush,
        .keep_ready = keep_ready,
        .kill = kill_machine,
        .watch_disk = disk_watch,
        .machine_bytes = machine_bytes,
        .written_bytes = written_bytes,
        .snapshot_bytes = snapshot_bytes,
        .set_frozen = set_frozen,
        .discard = discard,
        .set_deadline = set_deadline,
        .describe = describe,
        .survey = survey,
        .was_discarded = was_discarded,
        .adopt = adopt,
        .is_disowned = is_disowned,
        .sweep = sweep,
    };
    networks_open(&machines.hypervisor);
}
