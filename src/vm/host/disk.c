#include "disk.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "machine.h"
#include "vm/files/room.h"

enum {
    /* Also on an idle host, or the first admission after a lull would go by a figure of any age. */
    LONGEST_PERIOD_MS = 1000,
    SHORTEST_PERIOD_MS = 25,
    FASTEST_BYTES_PER_MS = 2 << 20, /* that guests are taken to write */
};

struct Disk {
    Host *host;
    Workers *worker;
    sd_event_source *timer;
    int64_t began_at_ms; /* the last measurement */
    int64_t due_at_ms;   /* the next */
    bool measuring;

    /* The worker's while it is measuring. */
    int64_t free_bytes;
    int64_t counted_at_ms; /* when the machines were last measured */
    FolderUse *machines;
    size_t count;
};

static void measure(void *job)
{
    Disk *disk = job;
    int64_t before = disk->free_bytes;
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    disk->free_bytes = room_free_bytes(disk->host->snapshots_dir);
    /* While nothing is written, watching closely costs one system call. */
    if (disk->free_bytes == before && now_ms - disk->counted_at_ms < LONGEST_PERIOD_MS / 2) {
        disk->count = 0;
        return;
    }
    disk->counted_at_ms = now_ms;
    folder_use_measure_all(disk->host->driver->machines_dir, disk->machines, disk->count);
}

static void schedule(Disk *disk)
{
    if (disk->measuring)
        return;
    sd_event_source_set_time(disk->timer, (uint64_t)disk->due_at_ms * 1000);
    sd_event_source_set_enabled(disk->timer, SD_EVENT_ONESHOT);
}

static void on_measured(void *job)
{
    Disk *disk = job;
    Host *host = disk->host;
    host->room.disk_available_mib = disk->free_bytes >> 20;
    for (size_t i = 0; i < disk->count; i++) {
        Machine *machine = machine_find(host, disk->machines[i].name);
        if (!machine || machine->status != MACHINE_RUNNING)
            continue;
        FolderUse *use = &machine->disk_use;
        /* What a merge writes and frees is not the guest's doing. */
        if (machine->qemu.merge_steps != machine->measured_merge_steps || machine->measured_merge_steps % 2)
            use->whole_bytes = disk->machines[i].whole_bytes;
        machine->measured_merge_steps = machine->measuring_merge_steps;
        int64_t grown_bytes = MAX(0, disk->machines[i].whole_bytes - use->whole_bytes);
        use->bytes = disk->machines[i].bytes;
        use->whole_bytes += grown_bytes;
        machine->written_bytes += grown_bytes;
    }
    free(disk->machines);
    disk->measuring = false;
    schedule(disk);
    if (host->hypervisor.on_disk_measured && !host->closing)
        host->hypervisor.on_disk_measured(host->hypervisor.listener);
}

static int begin_measuring(sd_event_source *source, uint64_t now_us, void *context)
{
    Disk *disk = context;
    disk->measuring = true;
    disk->began_at_ms = clock_ms(CLOCK_MONOTONIC);
    disk->due_at_ms = disk->began_at_ms + LONGEST_PERIOD_MS;
    disk->machines = NULL;
    disk->count = 0;
    Machine *machine;
    TAILQ_FOREACH (machine, &disk->host->machines, link) {
        if (machine->status != MACHINE_RUNNING)
            continue;
        machine->measuring_merge_steps = machine->qemu.merge_steps;
        disk->machines = memory_grow(disk->machines, disk->count, sizeof(FolderUse));
        TEXT_COPY(disk->machines[disk->count].name, machine->qemu.id);
        disk->count++;
    }
    workers_submit(disk->worker, measure, on_measured, disk);
    return 0;
}

void disk_measure_within(Disk *disk, int64_t delay_ms)
{
    int64_t at_ms = disk->began_at_ms + MAX(delay_ms, SHORTEST_PERIOD_MS);
    if (at_ms >= disk->due_at_ms)
        return;
    disk->due_at_ms = at_ms;
    schedule(disk);
}

void host_watch_disk(Hypervisor *self, int64_t slack_bytes)
{
    disk_measure_within(host_of(self)->disk, slack_bytes / FASTEST_BYTES_PER_MS);
}

int64_t host_machine_bytes(Hypervisor *self, const char *id)
{
    const Machine *machine = machine_find(host_of(self), id);
    return machine && machine->status == MACHINE_RUNNING ? machine->disk_use.bytes : 0;
}

int64_t host_written_bytes(Hypervisor *self, const char *id)
{
    const Machine *machine = machine_find(host_of(self), id);
    return machine && machine->status == MACHINE_RUNNING ? machine->written_bytes : 0;
}

int disk_new(Host *host, Disk **disk, Error *error)
{
    Disk *self = *disk = NEW(Disk);
    self->host = host;
    if (workers_new(host->event, "vm-disk", 1, &self->worker, error) < 0)
        return -error->code;
    int result = sd_event_add_time(host->event, &self->timer, CLOCK_MONOTONIC, 0, 1000, begin_measuring, self);
    if (result < 0)
        return error_set(error, -result, "cannot make a timer: %s", strerror(-result));
    begin_measuring(NULL, 0, self);
    workers_drain(self->worker);
    return 0;
}

void disk_free(Disk *disk)
{
    if (!disk)
        return;
    workers_free(disk->worker);
    sd_event_source_disable_unref(disk->timer);
    free(disk);
}
