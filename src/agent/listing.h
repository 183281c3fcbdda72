#pragma once

#include <jansson.h>

/* The first `limit` entries of the folder `fd` whose names sort after `after`, as a JSON list; NULL with errno set. */
json_t *listing_read(int fd, const char *after, size_t limit);
