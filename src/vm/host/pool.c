#include "pool.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

static KindList list_new(size_t capacity)
{
    return (KindList){.items = memory_zeroed(capacity + 1, sizeof(SpareKind)), .capacity = capacity};
}

static void list_push(KindList *list, const SpareKind *kind, bool restored)
{
    memmove(list->items + 1, list->items, list->count * sizeof(SpareKind));
    list->items[0] = *kind;
    list->items[0].restored = restored;
    list->count = MIN(list->count + 1, list->capacity);
}

static bool comes_from(const SpareKind *kind, const Source *source)
{
    return text_equal(kind->source.image_id, source->image_id) && text_equal(kind->source.snapshot, source->snapshot);
}

/* Whether `kind` cannot be made without `gone`. */
static bool needs(const SpareKind *kind, const Source *gone)
{
    return gone->snapshot[0] ? comes_from(kind, gone) : text_equal(kind->source.image_id, gone->image_id);
}

static void list_remove(KindList *list, bool (*matches)(const SpareKind *, const Source *), const Source *source)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!matches(&list->items[i], source))
            list->items[kept++] = list->items[i];
    list->count = kept;
}

void pool_init(Pool *pool, size_t limit)
{
    *pool = (Pool){
        .limit = limit,
        .spares = memory_zeroed(limit + 1, sizeof(Spare)),
        .ready = list_new(limit),
        .recent_sources = list_new(MIN(limit, MAX(1, limit / 4))),
        .history = list_new(limit),
    };
}

void pool_release(Pool *pool)
{
    free(pool->spares);
    free(pool->ready.items);
    free(pool->recent_sources.items);
    free(pool->history.items);
}

void pool_note_start(Pool *pool, const SpareKind *kind)
{
    list_push(&pool->history, kind, false);
    if (!kind->restored)
        return;
    list_remove(&pool->recent_sources, comes_from, &kind->source);
    list_push(&pool->recent_sources, kind, true);
}

static size_t count_from(const KindList *list, size_t end, const Source *source)
{
    size_t count = 0;
    for (size_t i = 0; i < end; i++)
        count += comes_from(&list->items[i], source);
    return count;
}

void pool_keep_ready(Pool *pool, const SpareKind *kind, size_t count)
{
    KindList *ready = &pool->ready;
    for (size_t copy = 0, at = 0; copy < count && at < ready->capacity; copy++, at++) {
        while (at < ready->count && count_from(ready, at, &ready->items[at].source) <= copy)
            at++;
        memmove(ready->items + at + 1, ready->items + at, (ready->count - at) * sizeof(SpareKind));
        ready->items[at] = *kind;
        ready->count = MIN(ready->count + 1, ready->capacity);
    }
}

void pool_forget(Pool *pool, const Source *source, const SpareKind *successor)
{
    /* Whoever forked a snapshot is likely to go on using its image. */
    for (size_t i = 0; i < pool->history.count; i++)
        if (needs(&pool->history.items[i], source))
            pool->history.items[i] = *successor;
    list_remove(&pool->history, needs, source);
    list_remove(&pool->recent_sources, needs, source);
    list_remove(&pool->ready, needs, source);

    for (Spare *spare = pool->spares; spare < pool->spares + pool->count; spare++) {
        bool outlives = source->snapshot[0] && spare->ready && !spare->kind.restored &&
                        text_equal(spare->kind.base, successor->base);
        if (needs(&spare->kind, source) && !outlives)
            spare->orphaned = true;
    }
}

void pool_begin_work(Pool *pool)
{
    pool->work++;
}

void pool_end_work(Pool *pool, bool succeeded, int64_t now_ms)
{
    pool->work--;
    pool->quiet_at_ms = MIN(MAX(pool->quiet_at_ms, now_ms) + POOL_QUIET_MS, now_ms + POOL_QUIET_MAX_MS);
    if (succeeded)
        pool->failures = 0;
}

/* The most wanted comes first. NULL past the last. */
static const SpareKind *wanted_kind(const Pool *pool, size_t index)
{
    if (index >= pool->limit)
        return NULL;
    if (index < pool->ready.count)
        return &pool->ready.items[index];
    index -= pool->ready.count;
    for (size_t i = 0; i < pool->recent_sources.count; i++) {
        const SpareKind *recent = &pool->recent_sources.items[i];
        if (count_from(&pool->ready, pool->ready.count, &recent->source) == 0 && index-- == 0)
            return recent;
    }
    return pool->history.count > 0 ? &pool->history.items[index % pool->history.count] : NULL;
}

static bool is_alike(const SpareKind *a, const SpareKind *b)
{
    return a->restored == b->restored && text_equal(a->base, b->base) && (!a->restored || comes_from(a, &b->source));
}

/* How many more of `kind` the first `count` wanted spares have than exist. */
static int shortfall(const Pool *pool, const SpareKind *kind, size_t count)
{
    int missing = 0;
    for (size_t i = 0; i < count && wanted_kind(pool, i); i++)
        missing += is_alike(wanted_kind(pool, i), kind);
    for (size_t i = 0; i < pool->count; i++)
        missing -= is_alike(&pool->spares[i].kind, kind);
    return missing;
}

static const SpareKind *find_missing(const Pool *pool)
{
    for (size_t i = 0; wanted_kind(pool, i); i++)
        if (shortfall(pool, wanted_kind(pool, i), i + 1) > 0)
            return wanted_kind(pool, i);
    return NULL;
}

static const Spare *find_unwanted(const Pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        if (shortfall(pool, &pool->spares[i].kind, pool->limit) < 0)
            return &pool->spares[i];
    return NULL;
}

PoolDecision pool_decide(Pool *pool, int64_t now_ms, int64_t available_mib)
{
    bool making = false;
    for (const Spare *spare = pool->spares; spare < pool->spares + pool->count; spare++) {
        if (spare->orphaned || available_mib < POOL_RESERVE_MIB)
            return (PoolDecision){.action = POOL_DROP, .id = spare->id};
        making = making || !spare->ready;
    }

    const Spare *unwanted = find_unwanted(pool);
    const SpareKind *missing = find_missing(pool);
    bool can_make = pool->failures < POOL_MAX_FAILURES && available_mib >= POOL_RESERVE_MIB + POOL_HEADROOM_MIB;
    if (!unwanted && !(missing && can_make)) {
        pool->overdue_at_ms = 0;
        return (PoolDecision){.action = POOL_REST};
    }
    if (pool->overdue_at_ms == 0)
        pool->overdue_at_ms = now_ms + POOL_PATIENCE_MS;
    if (making)
        return (PoolDecision){.action = POOL_REST};
    int64_t at_ms = pool->work > 0 ? pool->overdue_at_ms : MIN(pool->quiet_at_ms, pool->overdue_at_ms);
    if (now_ms < at_ms)
        return (PoolDecision){.action = POOL_WAIT, .at_ms = at_ms};
    if (unwanted)
        return (PoolDecision){.action = POOL_DROP, .id = unwanted->id};
    return (PoolDecision){.action = POOL_MAKE, .kind = *missing};
}

static Spare *find(const Pool *pool, const char *id)
{
    for (size_t i = 0; i < pool->count; i++)
        if (text_equal(pool->spares[i].id, id))
            return &pool->spares[i];
    return NULL;
}

void pool_add(Pool *pool, const char *id, const SpareKind *kind)
{
    Spare *spare = &pool->spares[pool->count++];
    *spare = (Spare){.kind = *kind};
    TEXT_COPY(spare->id, id);
}

void pool_note_ready(Pool *pool, const char *id, int64_t memory_mib)
{
    Spare *spare = memory_checked(find(pool, id));
    spare->ready = true;
    spare->memory_mib = memory_mib;
}

void pool_remove(Pool *pool, const char *id)
{
    Spare *spare = find(pool, id);
    if (spare)
        *spare = pool->spares[--pool->count];
}

bool pool_note_failure(Pool *pool, const char *id, int64_t now_ms)
{
    const Spare *spare = find(pool, id);
    if (!spare)
        return false;
    /* A source that does not restore must not keep the blank spares from being made. */
    if (spare->kind.restored && !spare->ready) {
        list_remove(&pool->recent_sources, comes_from, &spare->kind.source);
        list_remove(&pool->ready, comes_from, &spare->kind.source);
    }
    pool_remove(pool, id);
    pool->failures++;
    pool->overdue_at_ms = 0;
    pool->quiet_at_ms = MAX(pool->quiet_at_ms, now_ms + POOL_RETRY_MS);
    return true;
}

const Spare *pool_choose(const Pool *pool, const SpareKind *wanted)
{
    const Spare *best = NULL;
    for (const Spare *spare = pool->spares; spare < pool->spares + pool->count; spare++) {
        if (spare->orphaned || !text_equal(spare->kind.base, wanted->base) ||
            (spare->kind.restored && !comes_from(&spare->kind, &wanted->source)))
            continue;
        if (!best || (spare->ready && (!best->ready || spare->kind.restored)))
            best = spare;
    }
    return best;
}

int64_t pool_memory_mib(const Pool *pool)
{
    int64_t total = 0;
    for (size_t i = 0; i < pool->count; i++)
        total += pool->spares[i].memory_mib;
    return total;
}
