#include "paging.h"

#include <inttypes.h>
#include <string.h>

static void start_page(Request *request, Fields *query, void *values)
{
    ((Paging *)values)->page.items = request_own_json(request, json_array());
}

static void split_cursor(Request *request, Fields *query, void *values)
{
    Paging *paging = values;
    char *id = TEXT_COPY(paging->last, paging->after_name ? paging->after_name : "0.");
    const char *time = strsep(&id, ".");
    if (id && text_to_integer(time, 0, INT64_MAX, &paging->filter.after))
        TEXT_COPY(paging->filter.after_id, id);
    else
        field_refuse(query, "after", "must be the \"next\" of an earlier page");
}

#define AFTER "after", "The `next` of the page before"

const Field page_limit[] = {{"limit", INTEGER(1, 1000), AT(Paging, limit), DEFAULT(100), .then = start_page}, {END}};
const Field page_order[] = {{"order", WORD(WORDS("oldest", "newest")), AT(Paging, filter.newest_first), DEFAULT(0)},
                            {END}};
const Field page_by_name[] = {{INCLUDE(page_limit)}, {AFTER, NAME, AT(Paging, after_name), .text = ""}, {END}};
const Field page_by_time[] = {
    {AFTER, TEXT(48), AT(Paging, after_name), .then = split_cursor},
    {INCLUDE(page_limit)},
    {END},
};
const Field page_by_number[] = {
    {INCLUDE(page_order)},
    {AFTER, INTEGER(0, INT64_MAX), AT(Paging, filter.after), IF_ABSENT(-1)},
    {INCLUDE(page_limit)},
    {END},
};

bool page_add(Request *request, const void *subject, const char *format, ...)
{
    Paging *paging = request->job;
    if ((int64_t)json_array_size(paging->page.items) == paging->limit) {
        paging->page.next = paging->last;
        return false;
    }
    json_array_append_new(paging->page.items, request->route->item(subject));
    va_list list;
    va_start(list, format);
    text_vformat(paging->last, sizeof(paging->last), format, list);
    va_end(list);
    return true;
}

bool page_add_at(Request *request, const void *subject, int64_t at_ms, const char *id)
{
    return page_add(request, subject, "%" PRId64 ".%s", at_ms, id);
}

bool page_add_named(Request *request, const void *subject, const char *name)
{
    return strcmp(name, ((Paging *)request->job)->after_name) <= 0 || page_add(request, subject, "%s", name);
}

void respond_page(Request *request)
{
    Paging *paging = request->job;
    respond(request, &paging->page);
    /* The request lasts until its client has read the answer, and is charged for that alone. */
    json_array_clear(paging->page.items);
    rows_clear(&paging->rows);
}

static void respond_rows(Request *request)
{
    const Paging *paging = request->job;
    for (size_t i = 0; i < paging->rows.count; i++)
        paging->add(request, &paging->rows, i);
    respond_page(request);
}

void page_read(Request *request, ReadWork work, PageAdd add)
{
    Paging *paging = request->job;
    paging->add = add;
    request_own_rows(request, &paging->rows);
    request_read(request, READ_REPORT, work, respond_rows);
}

static int run_query(Store *reader, void *job, Error *error)
{
    Paging *paging = job;
    return paging->query(reader, &paging->filter, &paging->rows, error);
}

void page_query(Request *request, const char *workspace, PageQuery query, PageAdd add)
{
    Paging *paging = request->job;
    PageFilter *filter = &paging->filter;
    paging->query = query;
    if (filter->after < 0)
        filter->after = filter->newest_first ? INT64_MAX : 0;
    filter->limit = paging->limit + 1;
    filter->for_operator = request->role == ROLE_OPERATOR;
    TEXT_COPY(filter->workspace, workspace);
    page_read(request, run_query, add);
}
