#include "working_set.h"

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "snapshots.h"
#include "vm/files/images.h"
#include "vm/qemu/memory.h"

enum {
    START_SAMPLES = 2,
    TIMED_SAMPLES = 4,
    YOUNGEST_MS = 100,
    FIRST_SAMPLE_MS = 2000, /* each further one waits twice as long */
    /* What is left out is in long runs, and so is data that one episode happened to move. Each spare has a copy of
     * the written pages. */
    READ_BYTES_MAX = 512 << 20,
    WRITTEN_BYTES_MAX = 24 << 20,
};

void working_set_add(WorkingSet *set, const WorkingSet *more)
{
    page_set_merge(&set->read, &more->read);
    page_set_merge(&set->written, &more->written);
    page_set_trim(&set->read, READ_BYTES_MAX);
    page_set_trim(&set->written, WRITTEN_BYTES_MAX);
}

void working_set_clear(WorkingSet *set)
{
    page_set_clear(&set->read);
    page_set_clear(&set->written);
}

/* A page that is missed is only faulted in later. */
void working_set_touch(const WorkingSet *set, const Ram *ram)
{
    Error ignored;
    if (set->read.count > 0 && ram_touch(ram, &set->written, true, &ignored) == 0)
        ram_touch(ram, &set->read, false, &ignored);
}

typedef struct Sampling {
    Machine *machine;
    bool at_start;
    WorkingSet found;
} Sampling;

static void sample(void *job)
{
    Sampling *sampling = job;
    const Machine *machine = sampling->machine;
    Manifest image;
    AUTO_RAM Ram ram = RAM_NONE;
    WorkingSet found = {0};
    Error ignored;
    if (images_read_build(machine->host->images_dir, machine->image_id, &image, &ignored) == 0 &&
        memory_open(&machine->qemu, &image, &ram, &ignored) == 0 &&
        ram_scan(&ram, SCAN_CHANGED, &found.written, &ignored) == 0 &&
        ram_scan(&ram, SCAN_MAPPED, &found.read, &ignored) == 0)
        working_set_add(&sampling->found, &found);
    working_set_clear(&found);
}

static void on_sampled(void *job)
{
    AUTO_FREE Sampling *sampling = job;
    Snapshot *snapshot = host_find_snapshot(sampling->machine->host, sampling->machine->origin);
    if (snapshot)
        working_set_add(&snapshot->working_set, &sampling->found);
    /* A reset may have ended the machine first. */
    if (snapshot && sampling->at_start && sampling->found.read.count == 0)
        snapshot->working_set.start_samples--;
    working_set_clear(&sampling->found);
    machine_unref(sampling->machine);
}

static void begin_sampling(Machine *machine, bool at_start)
{
    Sampling sampling = {.machine = machine_ref(machine), .at_start = at_start};
    workers_submit(machine->worker, sample, on_sampled, memory_duplicate(&sampling, sizeof(Sampling)));
}

void working_set_sample_due(Host *host)
{
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link) {
        Snapshot *record = host_find_snapshot(host, machine->origin);
        if (!record || record->working_set.timed_samples >= TIMED_SAMPLES || machine->status != MACHINE_RUNNING ||
            now_ms - machine->running_since_ms < FIRST_SAMPLE_MS << record->working_set.timed_samples)
            continue;
        record->working_set.timed_samples++;
        begin_sampling(machine, false);
    }
}

void working_set_sample(Host *host, const char *snapshot)
{
    Snapshot *record = host_find_snapshot(host, snapshot);
    if (!record || record->working_set.start_samples >= START_SAMPLES)
        return;
    Machine *oldest = NULL;
    Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link)
        if (machine->status == MACHINE_RUNNING && !machine->is_sampled && text_equal(machine->origin, snapshot) &&
            (!oldest || machine->running_since_ms < oldest->running_since_ms))
            oldest = machine;
    if (!oldest || clock_ms(CLOCK_MONOTONIC) - oldest->running_since_ms < YOUNGEST_MS)
        return;
    oldest->is_sampled = true;
    record->working_set.start_samples++;
    begin_sampling(oldest, true);
}
