/* Python's literals as JSON: numbers, strings, True, False, None, and lists and tuples of them. Nothing is evaluated.
 */
#pragma once

#include <jansson.h>

/* Reads one from `*text` and moves past it. NULL if there is none. */
json_t *literal_read(const char **text);
/* The number or list that is all of `text`, where "1, 2" is a list too. NULL for anything else. */
json_t *literal_parse(const char *text);
/* Past spaces, line breaks and comments. */
const char *literal_skip_space(const char *text);
