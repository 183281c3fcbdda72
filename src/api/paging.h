/* Lists. The job of a route that lists starts with a Paging, which the forms below fill. */
#pragma once

#include "lookup.h"

enum {
    CURSOR_SIZE = 1024 /* a file's name can be one */
};

typedef void (*PageAdd)(Request *request, const Rows *rows, size_t index);

typedef struct Paging {
    int64_t limit;
    /* The page starts after a name, or else where the filter says: after a number, or after a time and an id. That
     * stays good when the item that it came from is gone. */
    const char *after_name;
    PageFilter filter;

    PageQuery query;
    PageAdd add;
    Rows rows;
    Page page;
    char last[CURSOR_SIZE];
} Paging;

/* `limit` alone, `order` alone, and `limit` with each kind of `after`. */
extern const Field page_limit[], page_order[], page_by_name[], page_by_time[], page_by_number[];

/* Adds `subject`, in the route's `item` view, unless the page is full. Returns whether it did. The text that follows
 * is the `after` that goes on from it. */
__attribute__((format(printf, 3, 4))) bool page_add(Request *request, const void *subject, const char *format, ...);
bool page_add_at(Request *request, const void *subject, int64_t at_ms, const char *id);
/* For lists that are sorted by name. Skips those before the page. */
bool page_add_named(Request *request, const void *subject, const char *name);
void respond_page(Request *request);

/* Answers with a page from the database. `work` fills the Paging's rows, with one more than its limit if there are
 * more, and `add` passes each to page_add. */
void page_read(Request *request, ReadWork work, PageAdd add);
/* The same for one of the store's queries, with the Paging's filter. An empty `workspace` is all of them. */
void page_query(Request *request, const char *workspace, PageQuery query, PageAdd add);
