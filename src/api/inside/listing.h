/* A folder's entries as a guest sends them. */
#pragma once

#include <jansson.h>

/* NULL if `text` is not JSON, or holds more values than `limit` entries need. */
json_t *listing_parse(const char *text, size_t size, int limit);
