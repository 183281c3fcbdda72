#include "handlers.h"

#include <inttypes.h>

typedef struct LedgerPage {
    LedgerFilter filter; /* its limit is one more than the page's */
    Rows rows;
} LedgerPage;

static int read_page(Store *reader, void *job, Error *error)
{
    LedgerPage *page = job;
    return store_list_ledger(reader, &page->filter, &page->rows, error);
}

static void respond_page(Request *request)
{
    const LedgerPage *page = request->job;
    const LedgerRow *rows = page->rows.records;
    int64_t limit = page->filter.limit - 1;
    json_t *items = json_array();
    Cursor last = {0};
    for (size_t i = 0; i < page->rows.count; i++) {
        char id[ID_SIZE];
        json_array_append_new(items, render_ledger_row(&rows[i]));
        if ((int64_t)i < limit)
            last = paging_cursor(rows[i].start_ms, TEXT_FORMAT(id, "%" PRId64, rows[i].id));
    }
    json_t *body = paging_render(items, limit, &last);
    json_object_set_new(body, "note", json_string(COST_NOTE));
    respond_json(request, 200, body);
}

static void clear_page(void *job)
{
    rows_clear(&((LedgerPage *)job)->rows);
}

void list_ledger(Request *request)
{
    Fields *query = &request->query;
    LedgerPage *page = request_new_job(request, sizeof(LedgerPage), clear_page);
    LedgerFilter *filter = &page->filter;
    TEXT_COPY(filter->workspace, workspace_record(request->workspace)->name);
    TEXT_COPY(filter->resource, field_text(query, "resource", sizeof(filter->resource), ""));
    filter->from_ms = field_time_ms(query, "from", 0);
    filter->to_ms = field_time_ms(query, "to", NEVER_MS);
    if (filter->to_ms < filter->from_ms)
        field_refuse(query, "to", "must not be before \"from\"");
    filter->limit = paging_read_limit(query) + 1;

    Cursor after = paging_read_cursor(query);
    filter->after_start_ms = after.at_ms;
    text_to_integer(after.id, 0, INT64_MAX, &filter->after_id);
    if (request_is_valid(request))
        request_read(request, READ_REPORT, read_page, respond_page);
}
