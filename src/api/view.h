/* Views. A view is a function that renders a subject as JSON or, given NULL, describes that JSON as a schema. Both come
 * from one table of members, so nothing can be rendered without being described:
 *
 *     static json_t *show_screen(const void *subject)
 *     {
 *         const Shape *it = subject;
 *         const Member members[] = {{"width", AS_INTEGER(it->screen_width), "In pixels"}, ...};
 *         return OBJECT("Screen", NULL, members);
 *     }
 *
 * The macros expect the subject under the name `it`, and evaluate a member's value only if that is not NULL.
 * Every function here returns a new reference, and takes the references that it is given. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>
#include <deskd/usage.h>

typedef json_t *(*View)(const void *subject);

typedef struct Member {
    const char *name; /* NULL to take in the members of the object in `value` */
    json_t *value;    /* or its schema */
    const char *about;
    bool is_optional;
    bool is_absent;
} Member;

/* `title` names the schema among the document's components. It may be NULL, and so may `about`. */
#define OBJECT(title, about, members) view_object(!it, title, about, members, ARRAY_LENGTH(members))
json_t *view_object(bool describes, const char *title, const char *about, const Member *members, size_t count);

#define AS_JSON(json, schema) .value = (it ? (json) : (schema))
#define AS(view, subject) .value = view(it ? (subject) : NULL)
#define AS_TEXT(text) AS_JSON(render_text(text), schema_of("string"))
#define AS_WORD(text, words) AS_JSON(render_text(text), schema_words(words))
#define AS_INTEGER(number) AS_JSON(json_integer(number), schema_of("integer"))
#define AS_BOOLEAN(truth) AS_JSON(json_boolean(truth), schema_of("boolean"))
#define AS_RATIO(count, per_unit) AS_JSON(render_ratio(count, per_unit), schema_of("number"))
#define AS_TIME(ms) AS_JSON(render_time(ms), schema_time())
#define AS_LIST(json, view) AS_JSON(json, schema_list(view(NULL)))
/* These are null for an empty text, for a time of 0 or NEVER_MS, or unless the condition holds. */
#define TEXT_OR_NULL(text) AS_JSON(render_text(text), schema_or_null(schema_of("string")))
#define TIME_OR_NULL(ms) AS_JSON(render_time(ms), schema_or_null(schema_time()))
#define JSON_IF(condition, json, schema) AS_JSON((condition) ? (json) : json_null(), schema_or_null(schema))
#define INTEGER_IF(condition, number) JSON_IF(condition, json_integer(number), schema_of("integer"))
#define VIEW_IF(condition, view, subject) JSON_IF(condition, view(subject), view(NULL))
/* Follows a member that is left out unless the condition holds. */
#define ONLY_IF(condition) .is_optional = true, .is_absent = it && !(condition)
#define COST_NOTE_MEMBER "note", AS_JSON(json_string(COST_NOTE), schema_ref("Note"))

/* A list of words, as AS_WORD and a field take it. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Null for an empty text. Bytes that are not UTF-8 are replaced. */
json_t *render_text(const char *text);
json_t *render_bytes_as_text(const void *bytes, size_t size);
json_t *render_base64(const void *bytes, size_t size);
json_t *render_time(int64_t ms);
/* A whole number where it can be. */
json_t *render_ratio(int64_t count, int64_t per_unit);
/* The text of `value`, for the caller to free. */
char *render_dump(json_t *value);

/* From JSON that is written with single quotes. */
json_t *schema_parse(const char *text);
json_t *schema_of(const char *type);
json_t *schema_time(void);
/* An empty word stands for null. */
json_t *schema_words(const char *const *words);
json_t *schema_list(json_t *item);
json_t *schema_map(json_t *value);
json_t *schema_or_null(json_t *schema);
/* These two change nothing if the text is NULL. */
json_t *schema_about(json_t *schema, const char *about);
json_t *schema_titled(json_t *schema, const char *title);
/* One of those in openapi/base.json. */
json_t *schema_ref(const char *title);
/* Adds a property to an object's schema, or with no `name` all the properties of `schema`. */
void schema_add(json_t *object, const char *name, json_t *schema, bool is_required);
