/* The order in which waiting starts are served. */
#pragma once

#include <deskd/refusal.h>

typedef enum Priority {
    PRIORITY_INTERACTIVE,
    PRIORITY_BATCH,
} Priority;

/* How often a request is passed over before freed slots are held for it. */
enum {
    PASSES_MAX = 3
};

typedef struct Place {
    const void *workspace; /* these two are only compared */
    const void *key;
    int64_t live; /* the workspace's desktops */
    int64_t count;
    int64_t weight;
    Priority priority;
    int64_t ttl;
    uint64_t arrival;
    Level short_at; /* where it last lacked room */
    int passes;
} Place;

bool place_is_starved(const Place *place);

/* Whether `a` is served before `b`: the starved first, then the smaller weighted share, shorter ttl, older request. */
bool place_is_ahead(const Place *a, const Place *b);

/* Whether serving `younger` would take room that `place` has waited longer for. */
bool place_is_overtaken_by(const Place *place, const Place *younger);
