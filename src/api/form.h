/* Forms. A form is a table of the fields of a request's body, or of its parameters. The one table checks them, puts
 * their values in a struct, and describes them:
 *
 *     static const Field grant_form[] = {
 *         {"ttl", "How long it lasts", SECONDS(7 * DAY_MS), AT(Grant, ttl_ms), DEFAULT(HOUR_MS)},
 *         {END},
 *     };
 *
 * Rows are read in order, as far as the first mistake. A null counts as absent, and an absent field with no default
 * leaves its member as it was. A row without AT is checked and not stored. */
#pragma once

#include <stddef.h>

#include <deskd/fields.h>

#include "view.h"

typedef struct Request Request;
/* Reads or checks what a row cannot express, and refuses through `fields`. `values` is the form's struct, or
 * the member that a CUSTOM row is AT. */
typedef void (*FormStep)(Request *request, Fields *fields, void *values);

typedef enum FieldType {
    FIELD_END,
    FIELD_CUSTOM,
    FIELD_FORM,
    FIELD_INTEGER,
    FIELD_SECONDS,
    FIELD_WAIT,
    FIELD_BOOLEAN,
    FIELD_WORD,
    FIELD_TIME,
    FIELD_TEXT,
    FIELD_NAME,
} FieldType;

typedef enum FieldPlace {
    IN_FORM, /* the body or the query */
    IN_HEADER,
    IN_PATH, /* its last argument */
} FieldPlace;

typedef struct Field {
    const char *name;
    const char *about;
    FieldType type;
    int64_t min, max;
    const char *const *words;
    const struct Field *form;
    size_t offset, size;
    bool is_pointer;
    bool is_required, step_requires, has_default;
    int64_t number;   /* the value of an absent field, unless it is 0 and not a default */
    const char *text; /* the same for text */
    FieldPlace place;
    FormStep then;      /* runs after the row, whether or not the field was given */
    View view;          /* describes the field, in place of its type */
    const char *schema; /* for schema_parse: laid over the description */
    const char *title;  /* names the schema: the field's, or in the END row the form's */
} Field;

/* The types. SECONDS are above 0 and a WAIT may be 0; both are stored in milliseconds, as is a TIME.
 * Numbers, truth and a word's index go to an integer, a bool or an enum. */
#define INTEGER(low, high) .type = FIELD_INTEGER, .min = (low), .max = (high)
#define ANY_INTEGER INTEGER(INT64_MIN, INT64_MAX)
#define SECONDS(max_ms) .type = FIELD_SECONDS, .max = (max_ms)
#define WAIT(max_ms) .type = FIELD_WAIT, .max = (max_ms)
#define BOOLEAN .type = FIELD_BOOLEAN
#define WORD(list) .type = FIELD_WORD, .words = (list)
#define TIME .type = FIELD_TIME
/* Text goes to an array, or to a pointer that is good as long as the request. A size of 0 is no bound. */
#define TEXT(buffer_size) .type = FIELD_TEXT, .max = (buffer_size)
#define NOT_EMPTY .min = 1
#define NAME .type = FIELD_NAME, .max = NAME_SIZE /* a workspace's or an image's */
/* A field that `step` reads. Without a name, it is all the properties that `describe` gives. */
#define CUSTOM(step, describe) .type = FIELD_CUSTOM, .then = (step), .view = (describe)

/* Rows without a name: a step, the rows of another form (whose struct is this one, or AT a member), and the last. */
#define STEP(step) CUSTOM(step, NULL)
#define INCLUDE(rows) .type = FIELD_FORM, .form = (rows)
#define END .type = FIELD_END

#define AT(Type, member) \
    .offset = offsetof(Type, member), .size = sizeof(((Type *)0)->member), \
    .is_pointer = _Generic(&((Type *)0)->member, const char ** : true, default : false)
#define REQUIRED .is_required = true
/* The same, where the step has its own words for a field that is missing. */
#define REQUIRED_BY_STEP REQUIRED, .step_requires = true
#define DEFAULT(value) .has_default = true, .number = (value)
#define DEFAULT_TEXT(value) .has_default = true, .text = (value)
/* For a value that only tells the handler that the field was not given. */
#define IF_ABSENT(value) .number = (value)

/* `form` may be NULL. Members that it does not name are left for fields_finish to refuse. */
void form_read(Request *request, Fields *fields, const Field *form, void *values);
/* Reads the whole of `object`, which is the member `name` of `parent`. */
void form_read_nested(Request *request, Fields *parent, const char *name, json_t *object, const Field *form,
                      void *values);

/* The schema of a body, and the list of OpenAPI parameters. */
json_t *form_describe(const Field *form);
json_t *form_describe_parameters(const Field *form);
