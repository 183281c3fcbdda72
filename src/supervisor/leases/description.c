/* What is written beside the files of a lease, so that a database that lacks the lease can tell whose they are.
 * It is written only after the record is committed, so it never tells of something that was undone. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

static int64_t last_use_ms(const Supervisor *supervisor, const DesktopRecord *desktop)
{
    return desktop->requests > 0 || desktop->frozen_cause ? supervisor->now_ms : desktop->last_used_at_ms;
}

/* Use is told to within a tenth of the idle timeout, so that most of it costs no file. */
static int64_t use_step(const DesktopRecord *desktop, int64_t at_ms)
{
    return desktop->idle_timeout > 0 ? at_ms / (desktop->idle_timeout * SECOND_MS / 10) : 0;
}

bool description_tells_of_later_use(const DesktopRecord *told, const DesktopRecord *stored)
{
    return use_step(told, told->last_used_at_ms) > use_step(told, stored->last_used_at_ms);
}

const char *description_place(const LeaseRecord *record)
{
    if (kind_is_stored(record->kind))
        return record->snapshot;
    return record->status == STATUS_PAUSED ? record->desktop.pause.snapshot : record->desktop.machine;
}

void description_write(Supervisor *supervisor, const char *id, const LeaseRecord *record)
{
    json_auto_t *json = json_pack(
        "{ss ss ss ss ss ss sI sI sI sI sI}", "id", record->id, "workspace", record->workspace, "parent",
        record->parent, "image", record->image, "name", record->state.name, "labels", record->labels, "created_at_ms",
        (json_int_t)record->created_at_ms, "ttl", (json_int_t)record->ttl, "idle_timeout",
        (json_int_t)record->desktop.idle_timeout, "last_used_at_ms",
        (json_int_t)last_use_ms(supervisor, &record->desktop), "written_at_ms", (json_int_t)supervisor->now_ms);
    if (json && image_is_published(record->image_id, &record->image_files))
        json_object_set_new(json, "image_id", json_string(record->image_id));
    if (json && record->desktop.on_idle == ON_IDLE_PAUSE)
        json_object_set_new(json, "pauses_when_idle", json_true());
    if (json && *record->desktop.network.rules)
        json_object_set_new(json, "network", network_to_json(&record->desktop.network));
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
    if (text)
        supervisor->hypervisor->describe(supervisor->hypervisor, id, text);
}

static bool are_labels(const char *text)
{
    json_auto_t *labels = json_loads(text, 0, NULL);
    const char *name;
    json_t *value;
    json_object_foreach (labels, name, value)
        if (!json_is_string(value))
            return false;
    return json_is_object(labels) && strlen(text) < LABELS_SIZE;
}

int64_t description_read(const char *text, LeaseRecord *record)
{
    json_auto_t *json = text ? json_loads(text, 0, NULL) : NULL;
    const char *id, *workspace, *parent, *image, *name, *labels;
    json_int_t created_at_ms, ttl, idle_timeout, last_used_at_ms, written_at_ms;
    if (json_unpack(json, "{ss ss ss ss ss ss sI sI sI sI sI}", "id", &id, "workspace", &workspace, "parent", &parent,
                    "image", &image, "name", &name, "labels", &labels, "created_at_ms", &created_at_ms, "ttl", &ttl,
                    "idle_timeout", &idle_timeout, "last_used_at_ms", &last_used_at_ms, "written_at_ms",
                    &written_at_ms) < 0 ||
        !text_is_name(workspace) || !text_is_name(image) || !are_labels(labels) || ttl < 0 || ttl > LEASE_SECONDS_MAX ||
        idle_timeout < 0 || idle_timeout > LEASE_SECONDS_MAX)
        return 0;
    Network network = {0};
    Error ignored;
    if (json_object_get(json, "network") && network_from_json(json_object_get(json, "network"), &network, &ignored) < 0)
        return 0;
    record->desktop.network = network;
    TEXT_COPY(record->id, id);
    TEXT_COPY(record->workspace, workspace);
    TEXT_COPY(record->parent, parent);
    TEXT_COPY(record->image, image);
    const char *published_id = json_string_value(json_object_get(json, "image_id"));
    if (published_id && id_is(ID_IMAGE, published_id))
        TEXT_COPY(record->image_id, published_id);
    TEXT_COPY(record->state.name, name);
    TEXT_COPY(record->labels, labels);
    record->created_at_ms = created_at_ms;
    record->ttl = ttl;
    record->desktop.idle_timeout = idle_timeout;
    record->desktop.on_idle = json_is_true(json_object_get(json, "pauses_when_idle")) ? ON_IDLE_PAUSE : ON_IDLE_CLOSE;
    record->desktop.last_used_at_ms = last_used_at_ms;
    return written_at_ms;
}

/* Most writes of a desktop's record change nothing here, and cost no file. */
static void describe(Supervisor *supervisor, Lease *lease)
{
    const LeaseRecord *record = &lease->record;
    const char *id = description_place(record);
    if ((record->status != STATUS_READY && record->status != STATUS_PAUSED) || lease->purpose != FOR_CLIENT || !*id)
        return;
    const DesktopRecord *desktop = &record->desktop;
    AUTO_FREE char *changeable = text_new("%s %" PRId64 " %" PRId64 " %" PRId64 " %d %s %s %s", id, record->ttl,
                                          desktop->idle_timeout, use_step(desktop, last_use_ms(supervisor, desktop)),
                                          desktop->on_idle, record->labels, record->state.name, desktop->network.rules);
    char fingerprint[FINGERPRINT_SIZE];
    id_fingerprint(changeable, fingerprint);
    if (!text_equal(fingerprint, lease->described))
        description_write(supervisor, id, record);
    TEXT_COPY(lease->described, fingerprint);
}

void description_update_soon(Supervisor *supervisor, Lease *lease)
{
    index_add(&supervisor->leases->to_describe, "", &lease->to_describe, lease);
}

void descriptions_update(Supervisor *supervisor)
{
    /* They are in the order in which they were written. */
    Lease *lease;
    while ((lease = index_first(&supervisor->leases->to_describe, "")) &&
           journal_has_committed(supervisor, lease->written)) {
        index_remove(&lease->to_describe);
        describe(supervisor, lease);
    }
}
