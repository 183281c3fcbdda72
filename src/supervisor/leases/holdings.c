/* What each workspace holds beside its leases: groups, and stored things. */
#include "internal.h"

#include <sys/param.h>

Holdings *holdings_add(Supervisor *supervisor, Workspace *workspace)
{
    Holdings *holdings = NEW(Holdings);
    holdings->workspace = workspace;
    TAILQ_INIT(&holdings->leases);
    TAILQ_INIT(&holdings->meters);
    TAILQ_INIT(&holdings->stored);
    TAILQ_INSERT_TAIL(&supervisor->leases->holdings, holdings, link);
    index_add(&supervisor->leases->holdings_names, workspace_record(workspace)->name, &holdings->by_name, holdings);
    return holdings;
}

Holdings *holdings_find(const Supervisor *supervisor, const char *workspace)
{
    return index_first(&supervisor->leases->holdings_names, workspace);
}

Holdings *holdings_of(const Supervisor *supervisor, const Workspace *workspace)
{
    return holdings_find(supervisor, workspace_record(workspace)->name);
}

void holdings_review_by(Supervisor *supervisor, Holdings *holdings, int64_t at_ms)
{
    holdings->review_at_ms = MIN(holdings->review_at_ms, at_ms);
    timer_set(supervisor, TIMER_REVIEWS, holdings->review_at_ms);
}

/* Groups */

void group_add(Supervisor *supervisor, const char *id, Group *group)
{
    Leases *leases = supervisor->leases;
    index_add(&leases->group_ids, id, &group->by_id, group);
    index_add(&leases->group_workspaces, workspace_record(group->workspace)->name, &group->by_workspace, group);
}

void group_remove(Group *group)
{
    index_remove(&group->by_id);
    index_remove(&group->by_workspace);
}

Group *group_find(const Supervisor *supervisor, const char *id)
{
    return index_first(&supervisor->leases->group_ids, id);
}

Group *group_next_open(const Supervisor *supervisor, const Workspace *workspace, const Group *previous)
{
    Group *group = previous ? index_next(&previous->by_workspace)
                            : index_first(&supervisor->leases->group_workspaces, workspace_record(workspace)->name);
    while (group && !group->is_open)
        group = index_next(&group->by_workspace);
    return group;
}

/* Stored things */

static Stored *hold(Supervisor *supervisor, const Workspace *owner, const char *id)
{
    Stored *stored = index_first(&supervisor->leases->stored_ids, id);
    if (!stored) {
        stored = NEW(Stored);
        TEXT_COPY(stored->id, id);
        stored->owner = holdings_of(supervisor, owner);
        TAILQ_INSERT_TAIL(&stored->owner->stored, stored, link);
        index_add(&supervisor->leases->stored_ids, id, &stored->by_id, stored);
    } else if (stored->holds == 0) {
        TAILQ_REMOVE(&supervisor->leases->released, stored, released_link);
    }
    stored->holds++;
    return stored;
}

Stored *stored_hold(Supervisor *supervisor, const Workspace *owner, const char *id, const ImageFiles *files)
{
    if (!*id)
        return NULL;
    Stored *stored = hold(supervisor, owner, id);
    if (text_equal(id, files->snapshot)) {
        stored->is_image = true;
    } else if (*files->snapshot && !stored->image) {
        stored->image = hold(supervisor, owner, files->snapshot);
        stored->image->is_image = true;
    }
    return stored;
}

void stored_release(Supervisor *supervisor, Stored **stored)
{
    if (*stored && --(*stored)->holds == 0) {
        (*stored)->released_at = 0;
        TAILQ_INSERT_TAIL(&supervisor->leases->released, *stored, released_link);
        timer_set(supervisor, TIMER_COLLECT, 0);
    }
    *stored = NULL;
}

void stored_release_committed(Supervisor *supervisor, Stored **stored)
{
    Stored *released = *stored;
    stored_release(supervisor, stored);
    released->released_at = 1; /* the journal's first position */
}

const char *stored_id(const Stored *stored)
{
    return stored->id;
}

void stored_measure(const Supervisor *supervisor, Stored *stored)
{
    Hypervisor *hypervisor = supervisor->hypervisor;
    stored->size_bytes = hypervisor->snapshot_bytes(hypervisor, stored->id, stored->image ? stored->image->id : "");
}

void stored_free(Stored *stored)
{
    TAILQ_REMOVE(&stored->owner->stored, stored, link);
    index_remove(&stored->by_id);
    free(stored);
}

void stored_collect(Supervisor *supervisor)
{
    FOR_EACH_SAFELY (Stored, stored, &supervisor->leases->released, released_link) {
        /* Taken here, so that it covers all that the releasing callback went on to write. */
        if (!stored->released_at)
            stored->released_at = journal_position(supervisor);
        if (!journal_has_committed(supervisor, stored->released_at))
            continue;
        TAILQ_REMOVE(&supervisor->leases->released, stored, released_link);
        supervisor->hypervisor->discard(supervisor->hypervisor, stored->id);
        stored_release(supervisor, &stored->image);
        stored_free(stored);
    }
}
