/* The life of a desktop or a state: reserved, opened, used, closed, and freed once the database has it. */
#include "run.h"

#include <deskd/log.h>
#include <deskd/memory.h>

Resource *resource_add(Supervisor *supervisor, const Record *record)
{
    Resource *resource = NEW(Resource);
    resource->record = *record;
    resource->workspace = supervisor_find_workspace(supervisor, record->workspace);
    TAILQ_INIT(&resource->turns);
    TAILQ_INSERT_TAIL(&supervisor->resources, resource, link);
    return resource;
}

Record resource_offspring(const Resource *parent)
{
    const Record *record = &parent->record;
    Record model = {.shape = record->shape, .captured_at = record->captured_at};
    TEXT_COPY(model.workspace, record->workspace);
    TEXT_COPY(model.parent, record->id);
    TEXT_COPY(model.run, record->run);
    TEXT_COPY(model.task, record->task);
    TEXT_COPY(model.labels, record->labels);
    TEXT_COPY(model.image, record->image);
    TEXT_COPY(model.image_id, record->image_id);
    if (record->kind == KIND_STATE)
        TEXT_COPY(model.snapshot, record->snapshot);
    else
        id_new(ID_SNAPSHOT, model.snapshot);
    return model;
}

Resource *resource_reserve(Supervisor *supervisor, const Record *model)
{
    Resource *resource = resource_add(supervisor, model);
    id_new(model->kind == KIND_DESKTOP ? ID_DESKTOP : ID_STATE, resource->record.id);
    resource->record.status = STATUS_RESERVED;
    return resource;
}

void resource_open(Supervisor *supervisor, Resource *resource)
{
    Record *record = &resource->record;
    record->status = STATUS_PENDING;
    record->created_at_ms = record->last_used_at_ms = resource->metered_until_ms = supervisor->now_ms;
    if (record->kind == KIND_DESKTOP) {
        quota_reserve(supervisor, resource, &resource->promised);
        run_note_open(supervisor, resource);
    }
    resource_write(supervisor, resource);
    log_resource(LOG_INFO, record->workspace, record->id, "%s %s of %s is %s from %s", kind_names[record->kind],
                 record->id, record->workspace, record_status_name(record),
                 *record->parent ? record->parent : record->image);
}

void resource_write(Supervisor *supervisor, Resource *resource)
{
    journal_write(supervisor, CHANGE_RECORD, &resource->record, NULL);
    resource->written = supervisor->journal.written;
    resource->use_unwritten = false;
}

void resource_kill(Supervisor *supervisor, char machine[ID_SIZE])
{
    if (*machine)
        supervisor->hypervisor->kill(supervisor->hypervisor, machine);
    *machine = '\0';
}

void resource_close(Supervisor *supervisor, Resource *resource, CloseCause cause, const char *format, ...)
{
    Record *record = &resource->record;
    bool had_slot = record_is_live(record);
    if (record->status == STATUS_CLOSED)
        return;
    /* Even one that is only reserved counts against its key, so someone may be waiting for it to go. */
    record->status = STATUS_CLOSED;
    supervisor_stir(supervisor, 0);
    if (!had_slot)
        return;

    record->closed_at_ms = supervisor->now_ms;
    record->close_cause = cause;
    va_list list;
    va_start(list, format);
    text_vformat(record->closed_reason, sizeof(record->closed_reason), format, list);
    va_end(list);

    resource_kill(supervisor, record->machine);
    resource_kill(supervisor, resource->other_machine);
    meter_stop(supervisor, resource);
    if (record->kind == KIND_DESKTOP) {
        resource->workspace->counts.closed[cause]++;
        quota_settle(supervisor, resource);
        run_note_close(supervisor, resource);
        episode_end_with_desktop(supervisor, resource);
    }
    resource_write(supervisor, resource);
    event_about(supervisor, record, "closed",
                json_pack("{ss so}", "close_cause", close_cause_names[cause], "closed_reason",
                          event_text(record->closed_reason)));
    log_resource(cause == CLOSE_FAILURE ? LOG_WARNING : LOG_INFO, record->workspace, record->id,
                 "%s %s of %s closed (%s)", kind_names[record->kind], record->id, record->workspace,
                 record->closed_reason);
}

void resources_collect(Supervisor *supervisor)
{
    for (Resource *resource = TAILQ_FIRST(&supervisor->resources), *next; resource; resource = next) {
        next = TAILQ_NEXT(resource, link);
        const Record *record = &resource->record;
        if (record->status != STATUS_CLOSED || record->requests > 0 ||
            resource->written > supervisor->journal.committed)
            continue;
        TAILQ_REMOVE(&supervisor->resources, resource, link);
        snapshot_let_go(supervisor, record->snapshot);
        snapshot_let_go(supervisor, episode_snapshot(record));
        free(resource);
    }
}

static void note_use(Supervisor *supervisor, Resource *resource, int change)
{
    resource->record.requests += change;
    if (record_is_live(&resource->record) && resource->record.kind == KIND_DESKTOP) {
        resource->record.last_used_at_ms = supervisor->now_ms;
        resource->use_unwritten = true;
        deadlines_write_use_soon(supervisor);
    }
    supervisor_poke(supervisor);
}

void supervisor_begin_use(Supervisor *supervisor, Resource *resource)
{
    note_use(supervisor, resource, +1);
}

void supervisor_end_use(Supervisor *supervisor, Resource *resource)
{
    note_use(supervisor, resource, -1);
}

Source resource_source(const Resource *resource)
{
    Source source;
    TEXT_COPY(source.image_id, resource->record.image_id);
    TEXT_COPY(source.snapshot, resource->record.snapshot);
    return source;
}

const Record *resource_record(const Resource *resource)
{
    return &resource->record;
}

Resource *supervisor_find_resource(const Supervisor *supervisor, const char *id)
{
    Resource *resource;
    TAILQ_FOREACH (resource, &supervisor->resources, link)
        if (text_equal(resource->record.id, id))
            break;
    return resource;
}

Resource *supervisor_next_live(const Supervisor *supervisor, const Resource *previous)
{
    Resource *resource = previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&supervisor->resources);
    while (resource && !record_is_live(&resource->record))
        resource = TAILQ_NEXT(resource, link);
    return resource;
}
