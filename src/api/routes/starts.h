/* What the routes that start desktops share with those of runs. */
#pragma once

#include "../respond.h"

#define DEFAULT_IMAGE "default"

/* Rows that several forms have. */
#define TTL_FIELD \
    "ttl", \
        "The whole lifetime, from `created_at`. Absent or <= 0: `default_ttl`. One over `max_ttl` is cut or refused, " \
        "as `ttl_over_max` says", \
        ANY_INTEGER, .title = "Ttl"
#define IDLE_TIMEOUT_FIELD "idle_timeout", "Absent or <= 0: 1800", ANY_INTEGER, .title = "IdleTimeout"
#define WAIT_FIELD \
    "wait", "How long to queue for room before being refused", WAIT(7 * DAY_MS), DEFAULT(0), .title = "Wait"

/* `choices` is a list from show_choice. */
void respond_quote(Request *request, const Quote *quote, json_t *choices);
json_t *show_quote(const void *subject);
/* The variant of POST /v1/quote for a create or a fork. */
extern const Route start_quote_route;
