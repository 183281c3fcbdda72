/* The order in which waiting starts are served. */
#pragma once

#include <deskd/id.h>
#include <deskd/refusal.h>

typedef enum Priority {
    PRIORITY_INTERACTIVE,
    PRIORITY_BATCH,
} Priority;

/* How often a request is passed over before freed slots are held for it. */
enum {
    PASSES_MAX = 3
};

/* All that decides when a waiting start is served. */
typedef struct QueueRank {
    const void *workspace; /* only compared */
    char key[ID_SIZE];
    int64_t live; /* the workspace's desktops */
    int64_t count;
    int64_t weight;
    Priority priority;
    int64_t ttl;
    uint64_t arrival;
    Level short_at; /* where it last lacked room */
    int passes;     /* how often a younger request has taken room that it waits for */
} QueueRank;

/* Whether it has been passed over so often that room is held for it. */
bool rank_is_starved(const QueueRank *rank);

/* Whether `a` is served before `b`: the starved first, then the smaller weighted share, shorter ttl, older request. */
bool rank_is_ahead(const QueueRank *a, const QueueRank *b);

/* Whether serving `younger` would take room that `rank` has waited longer for. */
bool rank_is_overtaken_by(const QueueRank *rank, const QueueRank *younger);
