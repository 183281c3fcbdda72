/* A clean copy is a second machine of a desktop, started from how its episode began, in which a checker runs out of the
 * policy's reach. It takes no slot, so that a full host can still score. The host has room for a few of them instead,
 * given in order of arrival. */
#include "start.h"

static bool has_room(const Supervisor *supervisor, const Workspace *workspace)
{
    int64_t room = supervisor->caps.max_clean_copies;
    bool holds_one = false;
    FOR_EACH_LIVE (resource, supervisor) {
        room -= resource->clean_copy_metered_until_ms != 0;
        holds_one |= resource->clean_copy_metered_until_ms && resource->workspace == workspace;
    }
    /* The last is kept back, or one workspace's slow checkers would hold up everyone's. */
    return room > holds_one;
}

void clean_copy_end(Operation *operation)
{
    Resource *desktop = operation->results[0];
    if (!desktop->clean_copy_metered_until_ms)
        return;
    resource_kill(operation->supervisor, desktop->other_machine);
    meter_stop_clean_copy(operation->supervisor, desktop);
    supervisor_stir(operation->supervisor, 0);
}

void clean_copy_start(Operation *operation, Step next)
{
    operation->next = next;
    operation->awaits_clean_copy = true;
    supervisor_stir(operation->supervisor, 0);
}

static void start(Operation *operation)
{
    Resource *desktop = operation->results[0];
    Source source;
    TEXT_COPY(source.image_id, desktop->record.image_id);
    TEXT_COPY(source.snapshot, episode_snapshot(&desktop->record));
    desktop->clean_copy_metered_until_ms = operation->supervisor->now_ms;
    operation->finish = clean_copy_end;
    start_other_machine(operation, &source, "start the clean copy, so the episode is still open", operation->next);
}

/* Returns whether it has left the line. */
static bool serve(Operation *operation)
{
    Supervisor *supervisor = operation->supervisor;
    bool may_start = operation_is_intact(operation) && supervisor_is_available(supervisor, &operation->refusal);
    if (may_start && !has_room(supervisor, operation->results[0]->workspace))
        return false;
    operation->awaits_clean_copy = false;
    (may_start ? start : operation_conclude)(operation);
    return true;
}

void clean_copies_serve(Supervisor *supervisor)
{
    /* Concluding one operation may end any other, so the walk begins again. */
    for (Operation *operation = TAILQ_FIRST(&supervisor->operations); operation;)
        operation = operation->awaits_clean_copy && serve(operation) ? TAILQ_FIRST(&supervisor->operations)
                                                                     : TAILQ_NEXT(operation, link);
}
