/* Items grouped by name. Adding, removing and finding take logarithmic time, and a group keeps the order of adding. */
#pragma once

#include <stddef.h>
#include <sys/queue.h>

/* Starts zeroed, and holds no memory while it is empty. */
typedef struct Index {
    void *root;
} Index;

/* An item's place in one index, usually a member of that item. Starts zeroed. */
typedef struct IndexEntry {
    TAILQ_ENTRY(IndexEntry) link;
    struct IndexGroup *group;
    void *item;
} IndexEntry;

/* Moves the entry if it is in an index already. */
void index_add(Index *index, const char *name, IndexEntry *entry, void *item);
/* Does nothing to an entry that is in no index. */
void index_remove(IndexEntry *entry);

size_t index_count(const Index *index, const char *name);
/* The oldest item of that name, and the one after an entry's; NULL if there is none. */
void *index_first(const Index *index, const char *name);
void *index_next(const IndexEntry *entry);
