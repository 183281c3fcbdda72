/* The parameters `limit`, `order` and `after` of a list. */
#pragma once

#include <deskd/id.h>

#include <deskd/fields.h>

int64_t paging_read_limit(Fields *query);

bool paging_read_newest_first(Fields *query);

/* A place in a list that is ordered by time, then by id. It stays good when the item that it came from is gone. */
typedef struct Cursor {
    int64_t at_ms;
    char id[ID_SIZE];
} Cursor;

Cursor paging_cursor(int64_t at_ms, const char *id);
/* All zero for the first page. */
Cursor paging_read_cursor(Fields *query);

/* Makes a page of `items`, which it takes and which has one item past `limit` if there are more. `last` is the place of
 * the item at `limit`, and is not read otherwise. */
json_t *paging_render(json_t *items, int64_t limit, const Cursor *last);

/* Makes the page after the name `after` out of all `items`, which it takes and which are sorted by their "name". */
json_t *paging_render_by_name(json_t *items, int64_t limit, const char *after);
