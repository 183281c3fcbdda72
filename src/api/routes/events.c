/* Events and the audit. The operator sees those of the whole host, unless a workspace is named. */
#include <inttypes.h>

#include "../auth/auth.h"
#include "../feed.h"
#include "../paging.h"
#include "tables.h"

typedef struct History {
    Paging paging;
    bool follows;
    const char *last_event_id;
    int64_t newest;
} History;

static const char *scope_of(const Request *request)
{
    return request_spans_host(request) ? "" : request_workspace(request);
}

static void read_resumption(Request *request, Fields *header, void *values)
{
    History *history = values;
    const char *last = history->last_event_id;
    if (history->follows && last && *last && !text_to_integer(last, 0, INT64_MAX, &history->paging.after))
        field_refuse(header, "Last-Event-ID", "must be the id of an event");
}

static void refuse_paging(Request *request, Fields *query, void *values)
{
    for (const char *const *name = WORDS("order", "limit"); ((History *)values)->follows && *name; name++)
        if (field_is_given(query, *name))
            field_refuse(query, *name, "is not a parameter of this request");
}

static const Field event_parameters[] = {
    {"follow", "False gives a page of the list. A stream takes no `order` or `limit`, and without `after` starts now",
     BOOLEAN, AT(History, follows), DEFAULT(true), .then = refuse_paging},
    {INCLUDE(page_by_number)},
    {"Last-Event-ID", "An event's id, after which a stream resumes", TEXT(0), AT(History, last_event_id),
     .place = IN_HEADER, .then = read_resumption},
    {END},
};

static int read_newest(Store *reader, void *job, Error *error)
{
    return store_last_event(reader, &((History *)job)->newest, error);
}

static void add_event(Request *request, const Rows *rows, size_t index)
{
    const Event *event = (Event *)rows->records + index;
    page_add(request, &(StoredRow){event, rows->texts[index]}, "%" PRId64, event->id);
}

static void open_stream(Request *request)
{
    const History *history = request->job;
    int64_t after = history->paging.after;
    if (!auth_key_holds(request))
        return;
    if (request->is_abandoned || request->api->is_stopping)
        respond_error(request, REFUSAL_UNAVAILABLE, "deskd is stopping. Try again once it is back.");
    else
        feed_follow(request, scope_of(request), after < 0 || after > history->newest ? history->newest : after,
                    history->newest);
}

static void get_events(Request *request)
{
    if (((History *)request->job)->follows)
        request_read(request, READ_LOOKUP, read_newest, open_stream);
    else
        page_query(request, scope_of(request), store_list_events, add_event);
}

static json_t *show_entry(const void *subject)
{
    const StoredRow *row = subject;
    const AuditEntry *it = row ? row->record : NULL;
    const Member members[] = {
        {"id", AS_INTEGER(it->id)},
        {"at", AS_TIME(it->at_ms)},
        {"workspace", TEXT_OR_NULL(it->workspace)},
        {"actor", AS_TEXT(*it->key ? it->key : "operator"), "A key's id, or `operator`"},
        {"action", AS_TEXT(it->action), "Such as `limits.set`"},
        {"subject", TEXT_OR_NULL(it->subject)},
        {"changes", AS_JSON(json_loads(row->text, 0, NULL), schema_map(schema_ref("Change"))),
         "By the name of each field that changed"},
        {"reason", TEXT_OR_NULL(it->reason)},
    };
    return OBJECT("AuditEntry", NULL, members);
}

static void add_entry(Request *request, const Rows *rows, size_t index)
{
    const AuditEntry *entry = (AuditEntry *)rows->records + index;
    page_add(request, &(StoredRow){entry, rows->texts[index]}, "%" PRId64, entry->id);
}

static void list_audit(Request *request)
{
    page_query(request, scope_of(request), store_list_audit, add_entry);
}

const Route event_routes[] = {
    {"GET", "/v1/events", "getEvents", "Follow server-sent events, each `data` an Event, or list past ones", get_events,
     MEMBER, JOB(History), event_parameters, .item = show_event, .media = "text/event-stream"},
    {"GET", "/v1/audit", "listAudit", "Who changed what, and why", list_audit, OWNER, JOB(History), page_by_number,
     .item = show_entry},
    {0},
};
