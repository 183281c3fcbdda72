#include "paging.h"

#include <inttypes.h>
#include <string.h>

#include "render.h"

enum {
    DEFAULT_LIMIT = 100,
    LIMIT_MAX = 1000,
    CURSOR_SIZE = 48,
};

int64_t paging_read_limit(Fields *query)
{
    return field_integer(query, "limit", 1, LIMIT_MAX, DEFAULT_LIMIT);
}

bool paging_read_newest_first(Fields *query)
{
    return field_word(query, "order", (const char *const[]){"oldest", "newest", NULL}, 0);
}

Cursor paging_cursor(int64_t at_ms, const char *id)
{
    Cursor cursor = {.at_ms = at_ms};
    TEXT_COPY(cursor.id, id);
    return cursor;
}

Cursor paging_read_cursor(Fields *query)
{
    Cursor cursor = {0};
    char text[CURSOR_SIZE];
    char *id = TEXT_COPY(text, field_text(query, "after", sizeof(text), "0."));
    const char *time = strsep(&id, ".");
    if (id && text_to_integer(time, 0, INT64_MAX, &cursor.at_ms))
        TEXT_COPY(cursor.id, id);
    else
        field_refuse(query, "after", "must be the \"next\" of an earlier page");
    return cursor;
}

json_t *paging_render(json_t *items, int64_t limit, const Cursor *last)
{
    char next[CURSOR_SIZE];
    bool more = json_array_remove(items, (size_t)limit) == 0;
    return render_page(items, more ? TEXT_FORMAT(next, "%" PRId64 ".%s", last->at_ms, last->id) : NULL);
}

json_t *paging_render_by_name(json_t *items, int64_t limit, const char *after)
{
    json_auto_t *all = items;
    json_t *page = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(all, i), "name"));
        if (strcmp(name, after) <= 0)
            continue;
        if (json_array_size(page) == (size_t)limit)
            return render_page(page, after);
        json_array_append(page, json_array_get(all, i));
        after = name;
    }
    return render_page(page, NULL);
}
