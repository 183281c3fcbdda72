/* What the routes that start desktops share with those of runs. */
#pragma once

#include "../respond.h"

#define DEFAULT_IMAGE "default"

extern const char *const priority_words[];

/* Rows that several forms have. */
#define TTL_FIELD \
    "ttl", \
        "The whole lifetime, from `created_at` and not counting pauses. Absent or <= 0: `default_ttl`. One over " \
        "`max_ttl` is cut or refused, as `ttl_over_max` says", \
        ANY_INTEGER, .title = "Ttl"
#define IDLE_TIMEOUT_FIELD "idle_timeout", "Absent or <= 0: 1800", ANY_INTEGER, .title = "IdleTimeout"
#define ON_IDLE_FIELD "on_idle", "What happens after `idle_timeout`", WORD(on_idle_names)
#define PRIORITY_FIELD \
    "priority", "In the queue, interactive weighs 4 times as much", WORD(priority_words), DEFAULT(PRIORITY_INTERACTIVE)
#define READY_FIELD \
    "ready", "Keep this many restored copies waiting, out of the host's spares", INTEGER(0, 1000), .title = "Ready"
#define WAIT_FIELD \
    "wait", "How long to queue for room before being refused", WAIT(7 * DAY_MS), DEFAULT(0), .title = "Wait"

/* `choices` is a list from show_choice. */
void respond_quote(Request *request, const Quote *quote, json_t *choices);
json_t *show_quote(const void *subject);
/* The variant of POST /v1/quote for a create or a fork. */
extern const Route start_quote_route;
