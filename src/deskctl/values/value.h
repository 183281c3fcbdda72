/* What is typed on the command line, turned into the JSON that the API takes. */
#pragma once

#include <jansson.h>

#include <deskd/error.h>

typedef enum ValueType {
    VALUE_TEXT,
    VALUE_PATH, /* any bytes, so it cannot go into a request's body */
    VALUE_FLAG, /* takes no text, and gives true */
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_RANGE, /* MIN,MAX gives an array of the two */
    VALUE_DURATION,
    VALUE_LIFETIME, /* a duration, or "never" for null */
    VALUE_LEASE,    /* a duration, or "never" for the longest that a desktop can have */
    VALUE_MICROS,   /* dollars */
    VALUE_SIGNED_MICROS,
    VALUE_SPEND_CAP, /* dollars, or "none" for null */
    VALUE_NANOS,
    VALUE_SIZE,
    VALUE_TIME,
    /* These add to the earlier value, where the others replace it. */
    VALUE_LIST,  /* an array of strings */
    VALUE_WORDS, /* one string, joined with commas */
    VALUE_PAIRS, /* an object, from NAME=VALUE */
} ValueType;

/* Reads `text` into the member `field` of `object`. On failure the object is unchanged, and the error quotes the text
 * and says what was expected. */
int value_store(json_t *object, const char *field, ValueType type, const char *text, Error *error);

typedef enum LimitOwner {
    OF_WORKSPACE = 1,
    OF_CEILINGS,
    OF_KEY,
} LimitOwner;

/* Reads NAME=VALUE into the object `limits`, in the measure that the limit's row declares. Money is in dollars, unless
 * NAME ends in MONEY_SUFFIX. */
int limit_store(json_t *limits, LimitOwner owner, const char *assignment, Error *error);
