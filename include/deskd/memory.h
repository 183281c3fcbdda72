/* Allocation and scope-bound cleanup.
 *
 * Running out of memory aborts. Every size is bounded before it is allocated, and the daemon is built to lose nothing
 * when it dies, so a restart is safer than hundreds of untested recovery paths. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define NEW(Type) ((Type *)memory_zeroed(1, sizeof(Type)))
#define AUTO_FREE __attribute__((cleanup(cleanup_free)))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_close)))
/* TAILQ_FOREACH for a body that may free `item`, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_SAFELY(Type, item, list, link) \
    for (Type *item = TAILQ_FIRST(list), *after_##item; (item) && (after_##item = TAILQ_NEXT(item, link), 1); \
         (item) = after_##item)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Returns `pointer`, or aborts if an allocator gave NULL. */
__attribute__((returns_nonnull)) void *memory_checked(void *pointer);
__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *pointer, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_duplicate(const void *bytes, size_t size);

/* Makes room for one more item in an array that holds `count` and has only ever grown through this call. */
__attribute__((returns_nonnull)) void *memory_grow(void *array, size_t count, size_t size);

static inline void cleanup_free(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}

static inline void cleanup_close(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

/* Moves a descriptor out of an AUTO_CLOSE variable. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
