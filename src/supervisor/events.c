/* An event is committed with what it tells of, and readers get it from the database. So none reports something that a
 * crash then undoes, and resuming a stream is the same as following one. */
#include "internal.h"

#include <string.h>

#include <deskd/memory.h>

json_t *event_text(const char *text)
{
    size_t length;
    AUTO_FREE char *clean = text_from_bytes(text, strlen(text), &length);
    return *text ? json_stringn_nocheck(clean, length) : json_null();
}

void event_write(Supervisor *supervisor, const char *workspace, const char *type, json_t *details)
{
    Event event = {.at_ms = supervisor->now_ms};
    TEXT_COPY(event.workspace, workspace);
    TEXT_COPY(event.type, type);
    AUTO_FREE char *text = memory_checked(json_dumps(details, JSON_COMPACT));
    json_decref(details);
    journal_write(supervisor, CHANGE_EVENT, &event, text);
}

void event_about(Supervisor *supervisor, const Record *record, const char *type, json_t *details)
{
    json_t *all = json_pack("{ss ss so so ss}", "resource", record->id, "kind", kind_names[record->kind], "key",
                            event_text(record->key), "run", event_text(record->run), "image", record->image);
    json_object_update_new(all, details);
    event_write(supervisor, record->workspace, type, all);
}

void supervisor_note_refusal(Supervisor *supervisor, Workspace *workspace, RefusalCode code, json_t *details)
{
    workspace->counts.refused[code]++;
    /* While commits fail, a client's retries would only pile up. */
    if (details && !supervisor->journal.failure.code)
        event_write(supervisor, workspace->record.name, "refused", details);
    else
        json_decref(details);
}
