/* Server-sent events. Each stream reads on from the database at its own pace, so a slow client costs no memory and
 * misses nothing that is still kept. */
#pragma once

#include <deskd/queries.h>

#include "request.h"

/* A record of the database, with the JSON text that travels beside it. */
typedef struct StoredRow {
    const void *record;
    const char *text;
} StoredRow;

json_t *show_event(const void *subject); /* StoredRow */

struct Feed *feed_new(StoreThreads *store);
/* Only once no stream is left. */
void feed_free(struct Feed *feed);
void feed_on_events_stored(void *api);

/* Answers with the events of `workspace`, or of all if that is empty, that come after the id `after`. `newest` is the
 * id of the newest event that the database had a moment ago. */
void feed_follow(Request *request, const char *workspace, int64_t after, int64_t newest);
