/* A snapshot lasts while a resource in memory or a task names it. Its files go only after the commit that took its last
 * name: a crash must not bring back a state or a task without its contents. */
#include "run.h"

#include <deskd/memory.h>

static void add_name(const char ***names, size_t *count, const char *snapshot)
{
    if (!*snapshot)
        return;
    *names = memory_grow(*names, *count, sizeof(char *));
    (*names)[(*count)++] = snapshot;
}

static const char **all_names(const Supervisor *supervisor, size_t *count)
{
    const char **names = NULL;
    *count = 0;
    const Resource *resource;
    TAILQ_FOREACH (resource, &supervisor->resources, link) {
        add_name(&names, count, resource->record.snapshot);
        add_name(&names, count, episode_snapshot(&resource->record));
    }
    FOR_EACH_RUNNING (run, supervisor)
        for (int64_t i = 0; i < run->record.task_count; i++)
            add_name(&names, count, run->tasks[i].record.snapshot);
    for (size_t i = 0; i < supervisor->orphan_count; i++)
        add_name(&names, count, supervisor->orphans[i].snapshot);
    return names;
}

void snapshot_let_go(Supervisor *supervisor, const char *snapshot)
{
    if (!*snapshot)
        return;
    supervisor->orphans = memory_resize(supervisor->orphans, supervisor->orphan_count + 1, sizeof(Orphan));
    Orphan *orphan = &supervisor->orphans[supervisor->orphan_count++];
    TEXT_COPY(orphan->snapshot, snapshot);
    orphan->position = supervisor->journal.written;
    supervisor_poke(supervisor);
}

static bool is_named(const Supervisor *supervisor, const char *snapshot)
{
    size_t count;
    AUTO_FREE const char **names = all_names(supervisor, &count);
    for (size_t i = 0; i < count; i++)
        if (text_equal(names[i], snapshot))
            return true;
    return false;
}

void snapshots_collect(Supervisor *supervisor)
{
    for (size_t i = supervisor->orphan_count; i-- > 0;) {
        Orphan orphan = supervisor->orphans[i];
        if (orphan.position > supervisor->journal.committed)
            continue;
        supervisor->orphans[i] = supervisor->orphans[--supervisor->orphan_count];
        if (!is_named(supervisor, orphan.snapshot))
            supervisor->hypervisor->discard(supervisor->hypervisor, orphan.snapshot);
    }
}

void snapshots_sweep(Supervisor *supervisor)
{
    size_t count;
    AUTO_FREE const char **names = all_names(supervisor, &count);
    supervisor->hypervisor->sweep(supervisor->hypervisor, names, count);
}
