/* Server-sent events. Each stream reads on from the database at its own pace, so a slow client costs no memory and
 * misses nothing that is still kept. */
#include "handlers.h"

#include <inttypes.h>
#include <string.h>

#include <deskd/memory.h>

enum {
    EVENTS_AT_ONCE = 200
};

/* Apart from its request, which may end while the database is being read. */
struct Follower {
    LIST_ENTRY(Follower) link;
    Request *request; /* NULL once that has ended */
    PageFilter filter;
    Rows rows;
    bool is_reading;
    bool is_behind;
};

static json_t *render_event(const void *record, const char *details)
{
    const Event *event = record;
    json_t *object = json_pack("{sI ss so so}", "id", (json_int_t)event->id, "type", event->type, "at",
                               render_time(event->at_ms), "workspace", render_text(event->workspace));
    json_object_update_new(object, json_loads(details, JSON_ALLOW_NUL, NULL));
    return object;
}

static void follow(Follower *follower);

static int read_events(Store *reader, void *job, Error *error)
{
    Follower *follower = job;
    return store_list_events(reader, &follower->filter, &follower->rows, error);
}

static void on_events_read(void *job, const Error *error)
{
    Follower *follower = job;
    const Event *events = follower->rows.records;
    for (size_t i = 0; follower->request && i < follower->rows.count; i++) {
        AUTO_FREE char *data = render_dump(render_event(&events[i], follower->rows.texts[i]));
        AUTO_FREE char *text = text_new("id: %" PRId64 "\nevent: %s\ndata: %s\n\n", events[i].id, events[i].type, data);
        stream_push(follower->request, text, strlen(text));
        follower->filter.after = events[i].id;
    }
    follower->is_behind |= follower->rows.count == EVENTS_AT_ONCE;
    follower->is_reading = false;
    rows_clear(&follower->rows);

    if (!follower->request)
        free(follower);
    else if (error)
        request_cut(follower->request, &(Refusal){.code = REFUSAL_UNAVAILABLE});
    else
        follow(follower);
}

static void follow(Follower *follower)
{
    if (!follower->is_behind || follower->is_reading || follower->request->stream.backlog.size > 0)
        return;
    follower->is_behind = false;
    follower->is_reading = true;
    store_read(follower->request->api->parts.store, READ_LOOKUP, read_events, on_events_read, follower);
}

void events_catch_up(void *api)
{
    Follower *follower;
    LIST_FOREACH (follower, &((Api *)api)->followers, link) {
        follower->is_behind = true;
        follow(follower);
    }
}

typedef struct Subscription {
    PageFilter filter;
    Follower *follower;
} Subscription;

static void on_drained(Request *request)
{
    follow(((Subscription *)request->job)->follower);
}

static void stop(Request *request, const Refusal *why)
{
    Follower *follower = ((Subscription *)request->job)->follower;
    LIST_REMOVE(follower, link);
    follower->request = NULL;
    if (!follower->is_reading)
        free(follower);
    stream_end(request, true);
}

static int find_start(Store *reader, void *job, Error *error)
{
    PageFilter *filter = &((Subscription *)job)->filter;
    int64_t newest;
    int result = store_last_event(reader, &newest, error);
    filter->after = filter->after < 0 || filter->after > newest ? newest : filter->after;
    return result;
}

static void open_stream(Request *request)
{
    if (!request_key_holds(request))
        return;
    if (request->is_abandoned || request->api->stopping) {
        respond_error(request, REFUSAL_UNAVAILABLE, "deskd is stopping. Try again once it is back.");
        return;
    }
    Subscription *subscription = request->job;
    Follower *follower = subscription->follower = NEW(Follower);
    *follower = (Follower){.request = request, .filter = subscription->filter, .is_behind = true};
    LIST_INSERT_HEAD(&request->api->followers, follower, link);
    request->stop = stop;
    request_send(request, 200, stream_new(request, "text/event-stream", -1, on_drained));

    /* An id alone is no event, but gives a client that has seen none a place to resume from. */
    AUTO_FREE char *opening = text_new("id: %" PRId64 "\n\n", follower->filter.after);
    stream_push(request, opening, strlen(opening));
}

void get_events(Request *request)
{
    static const History events = {store_list_events, sizeof(Event), render_event};
    PageFilter filter = {.limit = EVENTS_AT_ONCE};
    TEXT_COPY(filter.workspace, request_spans_host(request) ? "" : workspace_record(request->workspace)->name);
    if (!field_boolean(&request->query, "follow", true)) {
        history_list(request, &events, &filter);
        return;
    }

    const char *last = request_header(request, "Last-Event-ID");
    filter.after = field_integer(&request->query, "after", 0, INT64_MAX, -1);
    if (last && *last && !text_to_integer(last, 0, INT64_MAX, &filter.after))
        field_refuse(&request->query, "Last-Event-ID", "must be the id of an event");
    ((Subscription *)request_new_job(request, sizeof(Subscription), NULL))->filter = filter;
    if (request_is_valid(request))
        request_read(request, READ_LOOKUP, find_start, open_stream);
}
