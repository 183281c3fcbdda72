/* Records as the API shows them. Each function returns a new reference. */
#pragma once

#include <jansson.h>

#include <deskd/choices.h>
#include <deskd/runs.h>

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
/* A whole number where it can be. */
json_t *render_ratio(int64_t count, int64_t per_unit);
/* Null for UNLIMITED. */
json_t *render_limit(int64_t value);
json_t *render_screen(const Shape *shape);
json_t *render_record(const Record *record);
json_t *render_ledger_row(const LedgerRow *row);
/* Takes `body`. */
json_t *render_choice(const char *path, json_t *body, const Choice *choice);
/* Takes `object`, and returns it with the score's members. */
json_t *render_with_score(json_t *object, const Score *score);
json_t *render_task(const TaskRecord *task);
/* Takes `tasks`, which may be NULL. */
json_t *render_run(const RunRecord *run, json_t *tasks);
/* Takes `items`. `next` is NULL on the last page. */
json_t *render_page(json_t *items, const char *next);

/* The text of `value`, which it takes, for the caller to free. */
char *render_dump(json_t *value);
