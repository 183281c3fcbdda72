/* The host's disk, and guests that write to it. It is measured before each operation, not every second. */
#include "checks.h"

#include <inttypes.h>
#include <sys/param.h>

#define MIB (INT64_C(1) << 20)
/* What a guest can write between the two closest measurements. */
#define LEAST_STEP_BYTES (8 * MIB)

static int64_t slack_bytes;

int64_t disk_free_mib(void)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < machines.count; i++)
        bytes += machines.items[i].bytes;
    return world.faults.disk_is_short ? 10 : world.disk_mib - bytes / MIB;
}

void disk_watch(Hypervisor *self, int64_t bytes)
{
    slack_bytes = bytes;
}

static int64_t limit_left_bytes(Workspace *workspace)
{
    Account account = supervisor_admission_facts(world.supervisor, &(Caller){.workspace = workspace}).workspace;
    return limit_of(workspace, LIMIT_DESKTOP_DISK_BYTES) - account.used[LIMIT_DESKTOP_DISK_BYTES];
}

void disk_measure(void)
{
    machines.hypervisor.on_disk_measured(machines.hypervisor.listener);
    FOR_EACH_LIVE (lease, world.supervisor, NULL) {
        const Machine *machine = machine_find(lease->record.desktop.machine);
        if (!machine || !machine->is_frozen || lease->record.status == STATUS_PAUSING)
            continue;
        REQUIRE(disk_free_mib() < world.caps.min_free_disk_mib + 1024 ||
                    limit_left_bytes(lease->holdings->workspace) <= 0 || world.supervisor->now_ms < lease->thaws_at_ms,
                "a frozen desktop goes on when there is room", "%s does not", lease->record.id);
    }
}

void disk_write(const char *id, int64_t bytes)
{
    const char *rule = "a writer is frozen before it takes the reserve or passes its limit";
    disk_measure();
    Machine *machine = machine_find(id);
    for (int64_t written = 0; machine && !machine->is_frozen && written < bytes;) {
        const Lease *owner = supervisor_find_lease(world.supervisor, machine->desktop);
        if (written > 0) {
            REQUIRE(written < 32 * MIB || disk_free_mib() >= world.caps.min_free_disk_mib, rule,
                    "%s leaves %" PRId64 " MiB", machine->desktop, disk_free_mib());
            REQUIRE(limit_left_bytes(owner->holdings->workspace) > 0, rule, "%s is past it", machine->desktop);
        }
        int64_t step_bytes = MIN(bytes - written, MAX(slack_bytes, LEAST_STEP_BYTES));
        written += step_bytes;
        machine->bytes += step_bytes;
        disk_measure();
        machine = machine_find(id);
    }
}

void disk_hold_write(const char *id)
{
    machine_find(id)->is_frozen = true;
    machines.hypervisor.on_write_held(machines.hypervisor.listener, id);
}
