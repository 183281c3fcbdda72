#include "feed.h"

#include <inttypes.h>
#include <string.h>

#include "respond.h"

enum {
    EVENTS_AT_ONCE = 200
};

/* Reads the events after `filter.after`, again and again. It outlives its stream while the database is being read. */
typedef struct Follower {
    struct Feed *feed;
    StoreThreads *store;
    Request *request; /* NULL for the feed's scout */
    IndexEntry entry;
    PageFilter filter;
    Rows rows;
    bool is_reading, is_behind, has_ended;
} Follower;

/* The scout reads each new event once, so that only the streams of its workspace need to be woken. */
typedef struct Feed {
    Follower *scout;
    Index followers; /* by workspace */
} Feed;

json_t *show_event(const void *subject)
{
    const StoredRow *row = subject;
    const Event *it = row ? row->record : NULL;
    const Member members[] = {
        {"id", AS_INTEGER(it->id), "Resume with it"},
        {"type", AS_WORD(it->type, WORDS("started", "saved", "reset", "verified", "closed", "queued", "refused",
                                         "warning", "changed", "run_started", "run_ended"))},
        {"at", AS_TIME(it->at_ms)},
        {"workspace", TEXT_OR_NULL(it->workspace)},
        /* The supervisor writes the rest, and openapi/base.json describes it. */
        {NULL, AS_JSON(json_loads(row->text, JSON_ALLOW_NUL, NULL), json_object())},
    };
    return OBJECT("Event", "A field's description names the types that have it", members);
}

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
    store_read(follower->store, READ_LOOKUP, read_events, on_events_read, follower);
}

static void wake(Feed *feed, const char *workspace)
{
    for (Follower *each = index_first(&feed->followers, workspace); each; each = index_next(&each->entry)) {
        each->is_behind = true;
        read_on(each);
    }
}

static void push_event(Request *request, const Event *event, const char *details)
{
    AUTO_FREE char *data = render_dump(show_event(&(StoredRow){event, details}));
    AUTO_FREE char *text = text_new("id: %" PRId64 "\nevent: %s\ndata: %s\n\n", event->id, event->type, data);
    http_push(request->http, text, strlen(text));
}

static void on_events_read(void *job, const Error *error)
{
    Follower *follower = job;
    const Event *events = follower->rows.records;
    for (size_t i = 0; !follower->has_ended && i < follower->rows.count; i++) {
        if (follower->request)
            push_event(follower->request, &events[i], follower->rows.texts[i]);
        else
            wake(follower->feed, events[i].workspace);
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

static Follower *follower_new(Feed *feed, StoreThreads *store)
{
    return memory_duplicate(&(Follower){.feed = feed, .store = store, .filter.limit = EVENTS_AT_ONCE},
                            sizeof(Follower));
}

static void follower_end(Follower *follower)
{
    index_remove(&follower->entry);
    follower->has_ended = true;
    if (!follower->is_reading)
        free(follower);
}

Feed *feed_new(StoreThreads *store)
{
    Feed *feed = NEW(Feed);
    feed->scout = follower_new(feed, store);
    return feed;
}

void feed_free(Feed *feed)
{
    follower_end(feed->scout);
    free(feed);
}

void feed_on_events_stored(void *api)
{
    Feed *feed = ((Api *)api)->feed;
    wake(feed, "");
    feed->scout->is_behind = feed->followers.root != NULL;
    read_on(feed->scout);
}

static void on_drained(void *owner)
{
    read_on(((Request *)owner)->job);
}

static void stop_following(Request *request, const Refusal *why)
{
    follower_end(request->job);
    respond_end(request, true);
}

void feed_follow(Request *request, const char *workspace, int64_t after, int64_t newest)
{
    Feed *feed = request->api->feed;
    if (!feed->followers.root)
        feed->scout->filter.after = newest;
    Follower *follower = request->job = follower_new(feed, feed->scout->store);
    follower->request = request;
    follower->is_behind = true;
    follower->filter.after = after;
    TEXT_COPY(follower->filter.workspace, workspace);
    index_add(&feed->followers, workspace, &follower->entry, follower);
    request->cancel = stop_following;
    http_stream(request->http, "text/event-stream", -1, on_drained);

    /* An id alone is no event, but gives a client that has seen none a place to resume from. */
    AUTO_FREE char *opening = text_new("id: %" PRId64 "\n\n", after);
    http_push(request->http, opening, strlen(opening));
}
