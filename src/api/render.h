/* Records as the API shows them. Each function returns a new reference. */
#pragma once

#include <jansson.h>

#include <deskd/records.h>

#define COST_NOTE "measured cost (not billed)"

typedef struct Member {
    const char *name;
    json_t *value; /* taken; NULL leaves the member out */
} Member;

/* For an array of Member. */
#define RENDER_OBJECT(members) render_object(members, sizeof(members) / sizeof(Member))
json_t *render_object(const Member *members, size_t count);

/* Null for an empty text. Bytes that are not UTF-8 are replaced. */
json_t *render_text(const char *text);
json_t *render_bytes_as_text(const void *bytes, size_t size);
json_t *render_base64(const void *bytes, size_t size);
/* Null for 0 and NEVER_MS. */
json_t *render_time(int64_t ms);
json_t *render_screen(const Shape *shape);
json_t *render_record(const Record *record);
/* Takes `items`. `next` is NULL on the last page. */
json_t *render_page(json_t *items, const char *next);

/* The text of `value`, which it takes, for the caller to free. */
char *render_dump(json_t *value);
