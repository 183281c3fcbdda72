#include "run.h"

#include <sys/param.h>

#include <deskd/memory.h>

#include "start.h"

#define FREE_ALL(Type, list) \
    for (Type *item = TAILQ_FIRST(list), *next; item; item = next) { /* NOLINT */ \
        next = TAILQ_NEXT(item, link); \
        free(item); \
    }

void supervisor_free(Supervisor *supervisor)
{
    if (!supervisor)
        return;
    supervisor->hypervisor->on_machine_lost = NULL;
    while (!TAILQ_EMPTY(&supervisor->operations))
        operation_free(TAILQ_FIRST(&supervisor->operations));
    while (!TAILQ_EMPTY(&supervisor->runs))
        run_free(supervisor, TAILQ_FIRST(&supervisor->runs));
    FREE_ALL(Ticket, &supervisor->queue);
    FREE_ALL(Resource, &supervisor->resources);
    FREE_ALL(Key, &supervisor->keys);
    FREE_ALL(Workspace, &supervisor->workspaces);
    journal_clear(&supervisor->journal);
    free(supervisor->orphans);
    free(supervisor->prices);
    free(supervisor);
}

void supervisor_observe(Supervisor *supervisor, Observer observer)
{
    supervisor->observer = observer;
}

void supervisor_stir(Supervisor *supervisor, int64_t at_ms)
{
    supervisor->stir_at_ms = MIN(supervisor->stir_at_ms, at_ms);
    supervisor_poke(supervisor);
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

static int64_t catch_up(Supervisor *supervisor)
{
    int64_t before_ms = supervisor->now_ms;
    supervisor_read_clock(supervisor);
    windows_advance(supervisor, supervisor->now_ms - before_ms);
    return deadlines_enforce(supervisor);
}

void supervisor_catch_up(Supervisor *supervisor)
{
    catch_up(supervisor);
}

void supervisor_wake(Supervisor *supervisor)
{
    int64_t at_ms = catch_up(supervisor);
    if (supervisor->sweep_keys_at_ms <= supervisor->now_ms)
        keys_sweep(supervisor);
    while (supervisor->stir_at_ms <= supervisor->now_ms) {
        supervisor->stir_at_ms = NEVER_MS;
        queue_serve(supervisor);
        runs_advance(supervisor);
        clean_copies_serve(supervisor);
        at_ms = deadlines_enforce(supervisor);
    }
    resources_collect(supervisor);
    runs_collect(supervisor);
    snapshots_collect(supervisor);

    int64_t retry_at_ms = journal_run(supervisor);
    at_ms = MIN(MIN(at_ms, retry_at_ms), MIN(supervisor->stir_at_ms, supervisor->sweep_keys_at_ms));
    if (!supervisor->journal.failure.code)
        at_ms = MIN(at_ms, supervisor->write_use_at_ms);
    supervisor->clock->wake_after(
        supervisor->clock,
        at_ms == NEVER_MS ? -1 : logical_clock_wait_ns(&supervisor->logical_clock, &supervisor->reading, at_ms));
}

void supervisor_stop(Supervisor *supervisor)
{
    supervisor->stopping = true;
    supervisor->write_use_at_ms = 0;
    supervisor->shell->abort(supervisor->shell);
    supervisor_stir(supervisor, 0);
    journal_mark_alive(supervisor);
}

bool supervisor_is_settled(const Supervisor *supervisor)
{
    return TAILQ_EMPTY(&supervisor->operations) && TAILQ_EMPTY(&supervisor->queue) &&
           supervisor->write_use_at_ms == NEVER_MS && supervisor->journal.committed == supervisor->journal.written;
}

void supervisor_flush(Supervisor *supervisor, Reply reply)
{
    operation_conclude_regardless(operation_new(supervisor, sizeof(Operation), NULL, reply));
}

int64_t supervisor_now_ms(const Supervisor *supervisor)
{
    return supervisor->now_ms;
}

const Error *supervisor_commit_failure(const Supervisor *supervisor)
{
    return supervisor->journal.failure.code ? &supervisor->journal.failure : NULL;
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
