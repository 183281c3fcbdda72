/* Lists of desktops and states. Live ones come from memory, so that they can be listed whatever the database does. */
#include "handlers.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

typedef enum Wanted {
    WANTED_LIVE,
    WANTED_CLOSED,
    WANTED_ALL,
} Wanted;

typedef struct Listing {
    RecordFilter filter; /* its limit is one more than the page's */
    Rows rows;
} Listing;

RecordFilter listing_read_filter(Request *request, Kind kind)
{
    RecordFilter filter = {.kind = kind};
    TEXT_COPY(filter.workspace, workspace_record(request->workspace)->name);
    TEXT_COPY(filter.run, field_text(&request->query, "run", sizeof(filter.run), ""));
    labels_read_filter(&request->query, filter.labels);
    return filter;
}

static int compare_place(const Record *record, int64_t created_at_ms, const char *id)
{
    if (record->created_at_ms != created_at_ms)
        return record->created_at_ms < created_at_ms ? -1 : 1;
    return strcmp(record->id, id);
}

static int compare_resources(const void *a, const void *b)
{
    const Record *other = resource_record(*(Resource *const *)b);
    return compare_place(resource_record(*(Resource *const *)a), other->created_at_ms, other->id);
}

static bool matches(const Record *record, const RecordFilter *filter)
{
    return record->kind == filter->kind && text_equal(record->workspace, filter->workspace) &&
           (!*filter->run || text_equal(record->run, filter->run)) &&
           compare_place(record, filter->after_created_at_ms, filter->after_id) * (filter->newest_first ? -1 : 1) > 0 &&
           labels_match(record->labels, filter->labels);
}

Resource **listing_find_live(const Supervisor *supervisor, const RecordFilter *filter, size_t *count)
{
    Resource **found = NULL;
    *count = 0;
    FOR_EACH_LIVE (resource, supervisor) {
        if (!matches(resource_record(resource), filter))
            continue;
        found = memory_grow(found, *count, sizeof(Resource *));
        found[(*count)++] = resource;
    }
    if (found)
        qsort(found, *count, sizeof(Resource *), compare_resources);
    return found;
}

static void respond_records(Request *request, const Record *records, size_t count)
{
    const Listing *listing = request->job;
    int64_t limit = listing->filter.limit - 1;
    json_t *items = json_array();
    Cursor last = {0};
    for (size_t i = 0; i < count; i++) {
        /* The database's last_used_at lags. */
        const Resource *fresher = supervisor_find_resource(request->supervisor, records[i].id);
        const Record *record = fresher ? resource_record(fresher) : &records[i];
        json_array_append_new(items, render_record(record));
        if ((int64_t)i < limit)
            last = paging_cursor(record->created_at_ms, record->id);
    }
    respond_json(request, 200, paging_render(items, limit, &last));
}

static void list_from_memory(Request *request, Listing *listing)
{
    size_t count;
    AUTO_FREE Resource **found = listing_find_live(request->supervisor, &listing->filter, &count);
    size_t kept = MIN(count, (size_t)listing->filter.limit);
    AUTO_FREE Record *records = memory_zeroed(kept, sizeof(Record));
    for (size_t i = 0; i < kept; i++)
        records[i] = *resource_record(found[listing->filter.newest_first ? count - 1 - i : i]);
    respond_records(request, records, kept);
}

static void respond_listing(Request *request)
{
    const Listing *listing = request->job;
    respond_records(request, listing->rows.records, listing->rows.count);
}

static int list_from_store(Store *reader, void *job, Error *error)
{
    Listing *listing = job;
    return store_list_records(reader, &listing->filter, &listing->rows, error);
}

static void clear_listing(void *job)
{
    rows_clear(&((Listing *)job)->rows);
}

static void list(Request *request, Kind kind)
{
    static const char *const wanted_words[] = {
        [WANTED_LIVE] = "live", [WANTED_CLOSED] = "closed", [WANTED_ALL] = "all", NULL};
    Wanted wanted = (Wanted)field_word(&request->query, "status", wanted_words, WANTED_LIVE);
    Cursor after = paging_read_cursor(&request->query);

    Listing *listing = request_new_job(request, sizeof(Listing), clear_listing);
    listing->filter = listing_read_filter(request, kind);
    listing->filter.closed_only = wanted == WANTED_CLOSED;
    listing->filter.limit = paging_read_limit(&request->query) + 1;
    listing->filter.newest_first = paging_read_newest_first(&request->query);
    listing->filter.after_created_at_ms = listing->filter.newest_first && !*after.id ? NEVER_MS : after.at_ms;
    TEXT_COPY(listing->filter.after_id, after.id);
    if (!request_is_valid(request))
        return;

    if (wanted == WANTED_LIVE)
        list_from_memory(request, listing);
    else
        request_read(request, READ_REPORT, list_from_store, respond_listing);
}

void list_desktops(Request *request)
{
    list(request, KIND_DESKTOP);
}

void list_states(Request *request)
{
    list(request, KIND_STATE);
}
