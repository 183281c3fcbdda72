/* Lists of what the database numbers in order, and among them the audit. */
#include "handlers.h"

#include <inttypes.h>

typedef struct HistoryPage {
    const History *history;
    PageFilter filter; /* its limit is one more than the page's */
    Rows rows;
} HistoryPage;

static void clear_page(void *job)
{
    rows_clear(&((HistoryPage *)job)->rows);
}

static int read_page(Store *reader, void *job, Error *error)
{
    HistoryPage *page = job;
    return page->history->query(reader, &page->filter, &page->rows, error);
}

static void respond_page(Request *request)
{
    const HistoryPage *page = request->job;
    json_t *items = json_array();
    for (size_t i = 0; i < page->rows.count; i++)
        json_array_append_new(items, page->history->render((char *)page->rows.records + i * page->history->record_size,
                                                           page->rows.texts[i]));
    size_t limit = (size_t)page->filter.limit - 1;
    bool more = json_array_remove(items, limit) == 0;
    char next[NAME_SIZE];
    TEXT_FORMAT(next, "%" PRId64, (int64_t)json_integer_value(json_object_get(json_array_get(items, limit - 1), "id")));
    respond_json(request, 200, render_page(items, more ? next : NULL));
}

void history_list(Request *request, const History *history, const PageFilter *filter)
{
    HistoryPage *page = request_new_job(request, sizeof(HistoryPage), clear_page);
    *page = (HistoryPage){.history = history, .filter = *filter};
    page->filter.newest_first = paging_read_newest_first(&request->query);
    page->filter.after =
        field_integer(&request->query, "after", 0, INT64_MAX, page->filter.newest_first ? INT64_MAX : 0);
    page->filter.limit = paging_read_limit(&request->query) + 1;
    if (request_is_valid(request))
        request_read(request, READ_REPORT, read_page, respond_page);
}

static json_t *render_entry(const void *record, const char *changes)
{
    const AuditEntry *entry = record;
    const Member members[] = {
        {"id", json_integer(entry->id)},
        {"at", render_time(entry->at_ms)},
        {"workspace", render_text(entry->workspace)},
        {"actor", render_text(*entry->key ? entry->key : "operator")},
        {"action", render_text(entry->action)},
        {"subject", render_text(entry->subject)},
        {"changes", json_loads(changes, 0, NULL)},
        {"reason", render_text(entry->reason)},
    };
    return RENDER_OBJECT(members);
}

void list_audit(Request *request)
{
    static const History audit = {store_list_audit, sizeof(AuditEntry), render_entry};
    PageFilter filter = {0};
    TEXT_COPY(filter.workspace, request_spans_host(request) ? "" : workspace_record(request->workspace)->name);
    history_list(request, &audit, &filter);
}
