#include "operation.h"

#include <sys/param.h>

#include <deskd/memory.h>

void supervisor_free(Supervisor *supervisor)
{
    if (!supervisor)
        return;
    supervisor->hypervisor->on_machine_lost = NULL;
    while (!TAILQ_EMPTY(&supervisor->operations))
        operation_free(TAILQ_FIRST(&supervisor->operations));
    for (Resource *resource = TAILQ_FIRST(&supervisor->resources), *next; resource; resource = next) {
        next = TAILQ_NEXT(resource, link);
        free(resource);
    }
    for (Workspace *workspace = TAILQ_FIRST(&supervisor->workspaces), *next; workspace; workspace = next) {
        next = TAILQ_NEXT(workspace, link);
        free(workspace);
    }
    journal_clear(&supervisor->journal);
    free(supervisor->prices);
    free(supervisor);
}

void supervisor_poke(Supervisor *supervisor)
{
    supervisor->clock->wake_after(supervisor->clock, 0);
}

void supervisor_read_clock(Supervisor *supervisor)
{
    supervisor->clock->read(supervisor->clock, &supervisor->reading);
    logical_clock_advance(&supervisor->logical_clock, &supervisor->reading);
    supervisor->now_ms = logical_clock_ms(&supervisor->logical_clock);
}

void supervisor_catch_up(Supervisor *supervisor)
{
    supervisor_read_clock(supervisor);
    deadlines_enforce(supervisor);
}

void supervisor_wake(Supervisor *supervisor)
{
    supervisor_catch_up(supervisor);
    resources_collect(supervisor);
    int64_t retry_at_ms = journal_run(supervisor);
    int64_t deadline_ms = deadlines_next_ms(supervisor);
    int64_t at_ms = MIN(retry_at_ms, deadline_ms);
    supervisor->clock->wake_after(
        supervisor->clock,
        at_ms == NEVER_MS ? -1 : logical_clock_wait_ns(&supervisor->logical_clock, &supervisor->reading, at_ms));
}

void supervisor_stop(Supervisor *supervisor)
{
    supervisor->stopping = true;
    supervisor->write_use_at_ms = 0;
    journal_mark_alive(supervisor);
}

bool supervisor_is_settled(const Supervisor *supervisor)
{
    return TAILQ_EMPTY(&supervisor->operations) && supervisor->write_use_at_ms == NEVER_MS &&
           supervisor->journal.committed == supervisor->journal.written;
}

void supervisor_flush(Supervisor *supervisor, Reply reply)
{
    operation_conclude_regardless(operation_new(supervisor, sizeof(Operation), NULL, reply));
}

int64_t supervisor_now_ms(const Supervisor *supervisor)
{
    return supervisor->now_ms;
}

bool supervisor_takes_changes(const Supervisor *supervisor, Refusal *refusal)
{
    if (supervisor->stopping)
        return refuse(refusal, REFUSAL_UNAVAILABLE, "deskd is stopping. Try again once it is back.");
    if (supervisor->journal.failure.code)
        return refuse(refusal, REFUSAL_UNAVAILABLE, "nothing can be recorded now (%s). Closing still works.",
                      supervisor->journal.failure.message);
    return true;
}

bool supervisor_is_available(const Supervisor *supervisor, Refusal *refusal)
{
    if (!supervisor->hypervisor->available(supervisor->hypervisor))
        return refuse(refusal, REFUSAL_UNAVAILABLE,
                      "libvirt cannot be reached. Desktops run on and still close; try again once libvirtd is back.");
    return supervisor_takes_changes(supervisor, refusal);
}

HostUse supervisor_host_use(const Supervisor *supervisor)
{
    HostRoom room;
    supervisor->hypervisor->room(supervisor->hypervisor, &room);
    HostUse use = {
        .memory_total_mib = room.memory_total_mib,
        .memory_available_mib = room.memory_available_mib,
        .disk_available_mib = room.disk_available_mib,
    };
    FOR_EACH_LIVE (resource, supervisor) {
        if (resource->record.kind == KIND_DESKTOP) {
            use.desktops++;
            use.memory_promised_mib += resource->record.shape.memory_mib;
        } else {
            use.states++;
        }
    }
    return use;
}

bool supervisor_admits(const Supervisor *supervisor, const Workspace *workspace, const Demand *demand, Refusal *refusal)
{
    Usage usage = supervisor_usage(supervisor, workspace);
    HostUse use = supervisor_host_use(supervisor);
    return admission_workspace_allows(&workspace->record, &usage, demand, refusal) &&
           admission_host_allows(&supervisor->caps, &use, demand, refusal) &&
           supervisor_is_available(supervisor, refusal);
}
