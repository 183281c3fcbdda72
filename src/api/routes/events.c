/* Events and the audit. The operator sees those of the whole host, unless a workspace is named. */
#include "events.h"

#include <inttypes.h>
#include <string.h>

#include "../auth/auth.h"
#include "../paging.h"

enum {
    HEARTBEAT_USEC = 10 * 1000 * 1000,
    HEARTBEAT_SLACK_USEC = 1000 * 1000, /* lets one wake-up serve many streams */
    /* So a stream whose client does not read holds 256 KiB at most. */
    EVENTS_AT_ONCE = 32
};

/* A record of the database, with the JSON text that travels beside it. */
typedef struct StoredRow {
    const void *record;
    const char *text;
} StoredRow;

static json_t *show_event(const void *subject)
{
    const StoredRow *row = subject;
    const Event *it = row ? row->record : NULL;
    const Member members[] = {
        {"id", AS_INTEGER(it->id), "Resume with it"},
        {"type", AS_WORD(it->type, WORDS("started", "saved", "published", "reset", "verified", "frozen", "thawed",
                                         "paused", "resumed", "pause_failed", "network_changed", "closed", "queued",
                                         "refused", "warning", "changed", "prices_changed", "admission_changed",
                                         "run_started", "run_ended", "recording_cut", "gap"))},
        {"at", AS_TIME(it->at_ms)},
        {"workspace", TEXT_OR_NULL(it->workspace)},
        /* The supervisor writes the rest, and openapi/base.json describes it. */
        {NULL, AS_JSON(json_loads(row->text, JSON_ALLOW_NUL, NULL), json_object())},
    };
    return OBJECT("Event", "A field's description names the types that have it", members);
}

/* Reads the events after `filter.after`, again and again. Each stream has one and reads at its own pace, so a slow
 * client costs no memory and misses nothing that is still kept. The Api's `event_reader` is one more, without a stream:
 * it reads each new event once, so that only the streams of that event's workspace read on. */
typedef struct Follower {
    Api *api;
    Request *request;
    IndexEntry entry;
    PageFilter filter;
    Rows rows;
    sd_event_source *heartbeat;
    bool is_reading, is_behind, has_ended; /* it outlives its end while the database is being read */
} Follower;

static int read_events(Store *reader, void *job, Error *error)
{
    Follower *follower = job;
    return store_list_events(reader, &follower->filter, &follower->rows, error);
}

static void on_events_read(void *job, const Error *error);

static void read_on(Follower *follower)
{
    if (!follower->is_behind || follower->is_reading || (follower->request && http_backlog(follower->request->http)))
        return;
    follower->is_behind = false;
    follower->is_reading = true;
    store_read(follower->api->parts.store, READ_LOOKUP, read_events, on_events_read, follower);
}

static void tell_streams(Api *api, const char *workspace)
{
    for (Follower *each = index_first(&api->followers, workspace); each; each = index_next(&each->entry)) {
        each->is_behind = true;
        read_on(each);
    }
}

static void push_event(Request *request, const Event *event, const char *details)
{
    AUTO_FREE char *data = render_dump(show_event(&(StoredRow){event, details}));
    AUTO_FREE char *text = text_new("id: %" PRId64 "\nevent: %s\ndata: %s\n\n", event->id, event->type, data);
    http_push(request->http, text, strlen(text));
    charge_set(&request->charge, &request->answer_bytes, http_backlog(request->http));
}

static void on_events_read(void *job, const Error *error)
{
    Follower *follower = job;
    const Event *events = follower->rows.records;
    for (size_t i = 0; !follower->has_ended && i < follower->rows.count; i++) {
        if (follower->request)
            push_event(follower->request, &events[i], follower->rows.texts[i]);
        else
            tell_streams(follower->api, events[i].workspace);
        follower->filter.after = events[i].id;
    }
    follower->is_behind |= follower->rows.count == EVENTS_AT_ONCE;
    follower->is_reading = false;
    rows_clear(&follower->rows);

    if (follower->has_ended)
        free(follower);
    else if (error && follower->request)
        request_cut(follower->request, &(Refusal){.code = REFUSAL_UNAVAILABLE});
    else
        read_on(follower);
}

static Follower *follower_new(Api *api, int64_t after)
{
    return memory_duplicate(&(Follower){api, .filter = {.after = after, .limit = EVENTS_AT_ONCE}}, sizeof(Follower));
}

static void follower_end(Follower *follower)
{
    index_remove(&follower->entry);
    sd_event_source_disable_unref(follower->heartbeat);
    follower->has_ended = true;
    if (!follower->is_reading)
        free(follower);
}

void events_on_stored(void *context)
{
    Api *api = context;
    if (!api->event_reader)
        return;
    tell_streams(api, "");
    api->event_reader->is_behind = true;
    read_on(api->event_reader);
}

static void on_drained(void *owner)
{
    Request *request = owner;
    charge_set(&request->charge, &request->answer_bytes, 0);
    read_on(request->job);
}

static void stop_following(Request *request, const Refusal *why)
{
    Api *api = request->api;
    follower_end(request->job);
    if (!api->followers.root) {
        follower_end(api->event_reader);
        api->event_reader = NULL;
    }
    respond_end(request, true);
}

/* A comment, by which a client can tell a quiet stream from a dead one. */
static int send_heartbeat(sd_event_source *source, uint64_t usec, void *userdata)
{
    static const char comment[] = ": heartbeat\n\n";
    const Request *request = userdata;
    if (http_backlog(request->http) == 0)
        http_push(request->http, comment, strlen(comment));
    sd_event_source_set_time_relative(source, HEARTBEAT_USEC);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

/* `newest` is the id of the newest event that the database had a moment ago. */
static void follow(Request *request, const char *workspace, int64_t after, int64_t newest)
{
    Api *api = request->api;
    if (!api->event_reader)
        api->event_reader = follower_new(api, newest);
    Follower *follower = request->job = follower_new(api, after);
    follower->request = request;
    follower->is_behind = true;
    TEXT_COPY(follower->filter.workspace, workspace);
    index_add(&api->followers, workspace, &follower->entry, follower);
    request->cancel = stop_following;
    http_stream(request->http, "text/event-stream", -1, on_drained);
    sd_event_add_time_relative(api->parts.event, &follower->heartbeat, CLOCK_MONOTONIC, HEARTBEAT_USEC,
                               HEARTBEAT_SLACK_USEC, send_heartbeat, request);

    /* An id alone is no event, but gives a client that has seen none a place to resume from. */
    AUTO_FREE char *opening = text_new("id: %" PRId64 "\n\n", after);
    http_push(request->http, opening, strlen(opening));
}

/* The routes */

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
    if (history->follows && last && *last && !text_to_integer(last, 0, INT64_MAX, &history->paging.filter.after))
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
    int64_t after = history->paging.filter.after;
    if (auth_key_holds(request) && request_may_begin(request))
        follow(request, scope_of(request), after < 0 || after > history->newest ? history->newest : after,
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
    const NamedAuditEntry *it = row ? row->record : NULL;
    const Member members[] = {
        {"id", AS_INTEGER(it->entry.id)},
        {"at", AS_TIME(it->entry.at_ms)},
        {"workspace", TEXT_OR_NULL(it->entry.workspace)},
        {"actor", AS_TEXT(*it->actor ? it->actor : "operator"),
         "A key's id, or `operator`. In a console, whoever signed in"},
        {"actor_name", TEXT_OR_NULL(it->actor_name), "That key's. To a tenant, each of the operator's is `operator`"},
        {"console", TEXT_OR_NULL(it->console), "The key of the console that it was done in"},
        {"action", AS_TEXT(it->entry.action), "Such as `limits.set`"},
        {"subject", TEXT_OR_NULL(it->entry.subject)},
        {"subject_name", TEXT_OR_NULL(it->subject_name), "Of a key"},
        {"changes", AS_JSON(json_loads(row->text, 0, NULL), schema_map(schema_ref("Change"))),
         "By the name of each field that changed"},
        {"reason", TEXT_OR_NULL(it->entry.reason)},
    };
    return OBJECT("AuditEntry", NULL, members);
}

static void add_entry(Request *request, const Rows *rows, size_t index)
{
    const NamedAuditEntry *named = (NamedAuditEntry *)rows->records + index;
    page_add(request, &(StoredRow){named, rows->texts[index]}, "%" PRId64, named->entry.id);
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
