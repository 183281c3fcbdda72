/* Reading the API's records, and wording their fields for people. A field that is absent or of another type is never
 * an error here, so an older deskctl can show what a newer daemon sends. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The API ends the name of every field that counts micro-dollars with this. */
#define MONEY_SUFFIX "_micros"

/* A field's value; "", false or 0 if there is none. */
const char *field_text(const json_t *record, const char *field);
bool field_is_true(const json_t *record, const char *field);
int64_t field_integer(const json_t *record, const char *field);

/* A field's name for people, who see money in dollars: without its MONEY_SUFFIX. The caller frees it. */
char *field_title(const char *field);

/* A JSON string of any text, with U+FFFD in place of what is not UTF-8. */
json_t *json_from_bytes(const char *bytes);

/* text_new for a va_list. */
__attribute__((format(printf, 1, 0), returns_nonnull)) char *format_new(const char *format, va_list list);

/* Frees `list`, which may be NULL, and gives it with one more item. */
__attribute__((format(printf, 3, 4), returns_nonnull)) char *cell_append(char *list, const char *separator,
                                                                         const char *format, ...);

/* Gives text for the caller to free, or NULL if the record has nothing to say there. */
typedef char *Cell(const json_t *record, const char *field);

Cell cell_plain;      /* a string, a number, or a boolean as yes or no */
Cell cell_duration;   /* seconds */
Cell cell_decimal;    /* to the thousandth */
Cell cell_reward;     /* the same, or more finely if it is close to a whole number, which it must not pass for */
Cell cell_time;       /* in UTC, to the second */
Cell cell_age;        /* from that time until the record closed, or now */
Cell cell_time_left;  /* from now until that time, while the record is open */
Cell cell_lease_left; /* the same, but of a paused desktop how long it may still run */
Cell cell_bytes;
Cell cell_mib;
Cell cell_micros; /* dollars, no longer than they need be */
Cell cell_nanos;
Cell cell_amount; /* micros as dollars with all six decimals, to line up in a column */
Cell cell_screen;
Cell cell_labels;
Cell cell_share;         /* {live, max} */
Cell cell_bound;         /* a DesktopBound: the number, and the setting behind it */
Cell cell_rate_refusal;  /* of the record itself, which is a RateRefusal; `field` is its time */
Cell cell_limit;         /* in the measure of the limit `field`; another field is plain, or dollars if it is money */
Cell cell_limit_or_none; /* the same, with a word for one that is not set */
Cell cell_limits;        /* NAME=VALUE for each limit that is set in the object */
