/* Reads the members of a JSON object, or the parameters of a query, by name.
 *
 * The first mistake is kept in a refusal and later reads give their fallback, so a handler reads everything and checks
 * once. A member that nobody reads is a mistake too. A null counts as absent. */
#pragma once

#include <jansson.h>

#include <deskd/refusal.h>

typedef struct Fields {
    json_t *object;
    json_t *unread;
    bool is_query;      /* then every value is a list of strings */
    const char *prefix; /* the path to a nested object, such as "limits."; may be NULL */
    Refusal *refusal;
} Fields;

Fields fields_open(json_t *object, Refusal *refusal);
/* Refuses the first member that was not read. Returns whether there was no mistake at all. */
bool fields_finish(Fields *fields);
void fields_clear(Fields *fields);

/* The message follows the field's name in quotes: "must be ...". Clients put a flag or a label in place of that name,
 * so the rest is in plain words and people's units. */
__attribute__((format(printf, 3, 4))) void field_refuse(Fields *fields, const char *name, const char *format, ...);

/* Whether the member is there at all, even as a null. */
bool field_is_given(const Fields *fields, const char *name);
void field_require(Fields *fields, const char *name);

/* Values are borrowed from the object. */
json_t *field_json(Fields *fields, const char *name);
int64_t field_integer(Fields *fields, const char *name, int64_t min, int64_t max, int64_t fallback);
/* Seconds with any fraction, from 0 to `max_ms`, as milliseconds. */
int64_t field_wait_ms(Fields *fields, const char *name, int64_t max_ms, int64_t fallback_ms);
/* Text without NULs that fits a buffer of `size`. */
const char *field_text(Fields *fields, const char *name, size_t size, const char *fallback);
/* An index into `words`, which ends with NULL. */
int field_word(Fields *fields, const char *name, const char *const *words, int fallback);

/* The text of a JSON string that has no NUL; NULL for anything else. */
const char *json_plain_text(const json_t *value);
/* About how many values the JSON in `text` has, without parsing it. */
size_t json_count_values(const char *text, size_t size);
