#include "pool.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

static KindList list_new(size_t capacity)
{
    return (KindList){.items = memory_zeroed(capacity + 1, sizeof(SpareKind)), .capacity = capacity};
}

static void list_push(KindList *list, const SpareKind *kind)
{
    memmove(list->items + 1, list->items, list->count * sizeof(SpareKind));
    list->items[0] = *kind;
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

void pool_init(Pool *pool, size_t limit, size_t at_once)
{
    *pool = (Pool){
        .limit = limit,
        .at_once = at_once,
        .spares = memory_zeroed(limit + 1, sizeof(Spare)),
        .ready = list_new(limit),
        .recent_sources = list_new(MIN(limit, MAX(1, limit / 4))),
        .history = list_new(limit),
        .wanted = list_new(limit),
    };
}

void pool_release(Pool *pool)
{
    free(pool->spares);
    free(pool->ready.items);
    free(pool->recent_sources.items);
    free(pool->history.items);
    free(pool->wanted.items);
}

void pool_note_start(Pool *pool, const SpareKind *kind)
{
    list_push(&pool->history, kind);
    if (!kind->restored)
        return;
    list_remove(&pool->recent_sources, comes_from, &kind->source);
    list_push(&pool->recent_sources, kind);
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

static void want(KindList *wanted, const SpareKind *kind, bool restored)
{
    if (wanted->count == wanted->capacity)
        return;
    wanted->items[wanted->count] = *kind;
    wanted->items[wanted->count++].restored = restored;
}

/* The most wanted comes first. */
static void list_wanted(Pool *pool)
{
    KindList *wanted = &pool->wanted;
    const KindList *ready = &pool->ready;
    const KindList *history = &pool->history;
    wanted->count = 0;
    for (size_t i = 0; i < ready->count; i++)
        want(wanted, &ready->items[i], true);
    for (size_t i = 0; i < pool->recent_sources.count; i++)
        if (count_from(ready, ready->count, &pool->recent_sources.items[i].source) == 0)
            want(wanted, &pool->recent_sources.items[i], true);
    for (size_t i = 0; i < history->count && wanted->count < ready->count + pool->limit / 2; i++) {
        const SpareKind *start = &history->items[i];
        if (start->restored && count_from(history, i, &start->source) > 0 &&
            count_from(ready, ready->count, &start->source) == 0)
            want(wanted, start, true);
    }
    for (size_t i = 0; history->count > 0 && wanted->count < wanted->capacity; i++)
        want(wanted, &history->items[i % history->count], false);
}

static bool is_alike(const SpareKind *a, const SpareKind *b)
{
    return a->restored == b->restored && text_equal(a->base, b->base) && (!a->restored || comes_from(a, &b->source));
}

/* How many more of `kind` the first `count` wanted spares have than exist. */
static int shortfall(const Pool *pool, const SpareKind *kind, size_t count)
{
    int missing = 0;
    for (size_t i = 0; i < count; i++)
        missing += is_alike(&pool->wanted.items[i], kind);
    for (size_t i = 0; i < pool->count; i++)
        missing -= is_alike(&pool->spares[i].kind, kind);
    return missing;
}

static const SpareKind *find_missing(const Pool *pool)
{
    for (size_t i = 0; i < pool->wanted.count; i++)
        if (shortfall(pool, &pool->wanted.items[i], i + 1) > 0)
            return &pool->wanted.items[i];
    return NULL;
}

static const Spare *find_unwanted(const Pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        if (shortfall(pool, &pool->spares[i].kind, pool->wanted.count) < 0)
            return &pool->spares[i];
    return NULL;
}

PoolDecision pool_decide(Pool *pool, int64_t now_ms, int64_t available_mib)
{
    size_t making = 0;
    for (const Spare *spare = pool->spares; spare < pool->spares + pool->count; spare++) {
        if (spare->orphaned || available_mib < POOL_RESERVE_MIB)
            return (PoolDecision){.action = POOL_DROP, .id = spare->id};
        making += !spare->ready;
    }

    list_wanted(pool);
    const Spare *unwanted = find_unwanted(pool);
    const SpareKind *missing = find_missing(pool);
    bool can_make = pool->failures < POOL_MAX_FAILURES && available_mib >= POOL_RESERVE_MIB + POOL_HEADROOM_MIB;
    if (!unwanted && !(missing && can_make)) {
        pool->overdue_at_ms = 0;
        return (PoolDecision){.action = POOL_REST};
    }
    if (pool->overdue_at_ms == 0)
        pool->overdue_at_ms = now_ms + POOL_PATIENCE_MS;
    /* Several are made at once only if the pool is not keeping up, and nothing has failed. */
    if (making > 0 && (making >= pool->at_once || pool->failures > 0))
        return (PoolDecision){.action = POOL_REST};
    int64_t at_ms = pool->work > 0 || making > 0 ? pool->overdue_at_ms : MIN(pool->quiet_at_ms, pool->overdue_at_ms);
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
        for (size_t i = 0; i < pool->history.count; i++)
            pool->history.items[i].restored &= !comes_from(&pool->history.items[i], &spare->kind.source);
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
