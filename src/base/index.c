#include <deskd/index.h>

#include <search.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

typedef struct IndexGroup {
    char *name; /* first, so that a pointer to a name can stand for a group in a search */
    Index *index;
    size_t count;
    TAILQ_HEAD(, IndexEntry) entries;
} IndexGroup;

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static IndexGroup *find_group(const Index *index, const char *name)
{
    IndexGroup **node = tfind(&name, &index->root, compare_names);
    return node ? *node : NULL;
}

void index_add(Index *index, const char *name, IndexEntry *entry, void *item)
{
    index_remove(entry);
    IndexGroup *group = find_group(index, name);
    if (!group) {
        group = NEW(IndexGroup);
        *group = (IndexGroup){.name = text_new("%s", name), .index = index};
        TAILQ_INIT(&group->entries);
        memory_checked(tsearch(group, &index->root, compare_names));
    }
    *entry = (IndexEntry){.group = group, .item = item};
    TAILQ_INSERT_TAIL(&group->entries, entry, link);
    group->count++;
}

void index_remove(IndexEntry *entry)
{
    IndexGroup *group = entry->group;
    if (!group)
        return;
    entry->group = NULL;
    TAILQ_REMOVE(&group->entries, entry, link);
    if (--group->count > 0)
        return;
    tdelete(group, &group->index->root, compare_names);
    free(group->name);
    free(group);
}

size_t index_count(const Index *index, const char *name)
{
    const IndexGroup *group = find_group(index, name);
    return group ? group->count : 0;
}

void *index_first(const Index *index, const char *name)
{
    const IndexGroup *group = find_group(index, name);
    return group ? TAILQ_FIRST(&group->entries)->item : NULL;
}

void *index_next(const IndexEntry *entry)
{
    const IndexEntry *next = TAILQ_NEXT(entry, link);
    return next ? next->item : NULL;
}
