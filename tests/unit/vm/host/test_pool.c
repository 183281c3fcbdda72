/* The pool's decisions, by example and in a seeded simulation of a host with starts, deletions and faults. */
#include "vm/host/pool.h"

#include "fixture.h"

enum {
    PLENTY_MIB = 16384,
    SPARE_MIB = 50,
    AT_ONCE = 2,
    IMAGES = 2,
    SOURCES = 8, /* the images, then snapshots on them */
    SEEDS = 200,
    STEPS = 1000,
};

static Pool pool;
static int64_t now_ms;
static int64_t available_mib;
static unsigned next_id;

static void begin(size_t limit)
{
    pool_release(&pool);
    pool_init(&pool, limit, AT_ONCE);
    available_mib = PLENTY_MIB;
}

/* `base` 0 is the image's own. */
static SpareKind kind_of(unsigned image, unsigned snapshot, unsigned base, bool restored)
{
    SpareKind kind = {.restored = restored};
    TEXT_FORMAT(kind.base, "%u/%u", image, base);
    TEXT_FORMAT(kind.source.image_id, "i-%u", image);
    if (snapshot > 0)
        TEXT_FORMAT(kind.source.snapshot, "c-%u", snapshot);
    return kind;
}

static void demand(SpareKind kind)
{
    pool_note_start(&pool, &kind);
}

static const Spare *choose(SpareKind kind)
{
    return pool_choose(&pool, &kind);
}

static const Spare *in_the_making(void)
{
    for (size_t i = 0; i < pool.count; i++)
        if (!pool.spares[i].ready)
            return &pool.spares[i];
    return NULL;
}

/* Carries out decisions until there is nothing to do now. Returns the last. */
static PoolDecision review(void)
{
    for (int steps = 0;; steps++) {
        cr_assert_lt(steps, 100, "the pool does not come to rest");
        PoolDecision decision = pool_decide(&pool, now_ms, available_mib);
        char id[ID_SIZE];
        if (decision.action == POOL_DROP) {
            pool_remove(&pool, decision.id);
        } else if (decision.action == POOL_MAKE) {
            size_t making = 0;
            for (size_t i = 0; i < pool.count; i++)
                making += !pool.spares[i].ready;
            cr_assert(pool.count < pool.limit && making < (now_ms >= pool.overdue_at_ms ? AT_ONCE : 1));
            cr_assert(available_mib >= POOL_RESERVE_MIB + POOL_HEADROOM_MIB);
            cr_assert((pool.work == 0 && now_ms >= pool.quiet_at_ms) || now_ms >= pool.overdue_at_ms);
            pool_add(&pool, TEXT_FORMAT(id, "m-%u", next_id++), &decision.kind);
        } else {
            return decision;
        }
    }
}

/* Lets time pass until the pool asks for no more timers. Returns how many spares it began. */
static unsigned settle(bool failing)
{
    for (unsigned first = next_id;;) {
        cr_assert_leq(next_id - first, pool.limit + POOL_MAX_FAILURES, "the pool churns");
        PoolDecision decision = review();
        const Spare *spare = in_the_making();
        if (decision.action == POOL_WAIT && !spare) {
            cr_assert(decision.at_ms > now_ms && decision.at_ms <= now_ms + POOL_QUIET_MAX_MS);
            now_ms = decision.at_ms;
        } else if (!spare) {
            return next_id - first;
        } else if (failing) {
            pool_note_failure(&pool, spare->id, now_ms);
        } else {
            pool_note_ready(&pool, spare->id, SPARE_MIB);
        }
    }
}

Test(pool, a_spare_serves_only_its_own_base_and_a_restored_one_only_its_source)
{
    begin(2);
    demand(kind_of(0, 0, 0, true));
    cr_assert_eq(settle(false), 2);
    cr_assert(choose(kind_of(0, 0, 0, true))->kind.restored);
    cr_assert_not(choose(kind_of(0, 1, 0, true))->kind.restored);
    cr_assert_null(choose(kind_of(0, 2, 1, true)));
    cr_assert_null(choose(kind_of(1, 0, 0, true)));
}

static size_t count_restored(unsigned snapshot)
{
    SpareKind kind = kind_of(0, snapshot, 0, true);
    size_t count = 0;
    for (const Spare *spare = pool.spares; spare < pool.spares + pool.count; spare++)
        count += spare->kind.restored && text_equal(spare->kind.source.snapshot, kind.source.snapshot);
    return count;
}

static void keep_ready(unsigned snapshot, size_t count)
{
    SpareKind kind = kind_of(0, snapshot, 0, true);
    pool_keep_ready(&pool, &kind, count);
}

Test(pool, ready_copies_come_first_and_their_sources_take_turns)
{
    begin(6);
    demand(kind_of(0, 0, 0, true));
    demand(kind_of(0, 1, 0, true));
    keep_ready(1, 3);
    cr_assert_eq(settle(false), 6);
    cr_assert(count_restored(1) == 3 && count_restored(0) == 0);

    keep_ready(2, 1000);
    keep_ready(3, 1);
    settle(false);
    cr_assert(count_restored(1) == 3 && count_restored(2) == 2 && count_restored(3) == 1);
}

Test(pool, a_source_that_is_used_again_and_again_gets_up_to_half_of_the_pool_until_others_are)
{
    begin(8);
    for (size_t starts = 1; starts <= 8; starts++) {
        demand(kind_of(0, 1, 0, true));
        settle(false);
        cr_assert_eq(count_restored(1), starts < 4 ? starts : 4);
    }
    for (unsigned fork = 0; fork < 8; fork++)
        demand(kind_of(0, 2, 0, false));
    settle(false);
    cr_assert(count_restored(1) == 1 && count_restored(2) == 0);
}

Test(pool, a_pool_that_does_not_keep_up_makes_several_at_once)
{
    begin(8);
    demand(kind_of(0, 0, 0, true));
    now_ms = review().at_ms;
    cr_assert_eq(pool.count, 1);
    cr_assert_eq(review().action, POOL_REST);
    cr_assert_eq(pool.count, AT_ONCE);
}

Test(pool, a_limit_of_zero_keeps_none)
{
    begin(0);
    demand(kind_of(0, 0, 0, true));
    cr_assert_eq(settle(false), 0);
}

Test(pool, the_first_commands_of_a_fork_get_the_host_to_themselves)
{
    begin(8);
    for (int i = 0; i < 4; i++) {
        demand(kind_of(0, 1, 0, false));
        pool_begin_work(&pool);
    }
    for (int i = 0; i < 4; i++) {
        cr_assert_eq(review().at_ms, now_ms + POOL_PATIENCE_MS);
        pool_end_work(&pool, true, now_ms);
    }
    cr_assert_eq(review().at_ms, now_ms + 4L * POOL_QUIET_MS);
    cr_assert_eq(pool.count, 0);
}

Test(pool, a_start_that_hangs_delays_each_refill_but_does_not_prevent_it)
{
    begin(3);
    demand(kind_of(0, 0, 0, true));
    pool_begin_work(&pool);
    for (unsigned missing = 3; missing > 1; missing--) {
        int64_t short_at_ms = now_ms;
        cr_assert_eq(settle(false), missing);
        cr_assert_eq(now_ms, short_at_ms + POOL_PATIENCE_MS);
        while (pool.count > 1)
            pool_remove(&pool, pool.spares[0].id);
    }
}

Test(pool, blank_spares_on_the_image_outlive_the_fork_that_asked_for_them)
{
    begin(4);
    SpareKind image = kind_of(0, 0, 0, false);
    SpareKind moment = kind_of(0, 1, 0, false);
    demand(moment);
    cr_assert_eq(settle(false), 4);
    pool_forget(&pool, &moment.source, &image);
    cr_assert_eq(settle(false), 0);
    cr_assert_eq(pool.count, 4);
}

Test(pool, memory_goes_back_at_the_reserve_and_is_not_taken_again_just_above_it)
{
    begin(3);
    demand(kind_of(0, 0, 0, true));
    settle(false);
    available_mib = POOL_RESERVE_MIB;
    settle(false);
    cr_assert_eq(pool_memory_mib(&pool), 3L * SPARE_MIB);
    available_mib--;
    settle(false);
    cr_assert_eq(pool.count, 0);
    available_mib += POOL_HEADROOM_MIB;
    cr_assert_eq(settle(false), 0);
    available_mib++;
    cr_assert_eq(settle(false), 3);
}

Test(pool, a_host_that_cannot_make_spares_is_left_alone_until_a_start_succeeds)
{
    begin(8);
    demand(kind_of(0, 0, 0, true));
    cr_assert_eq(settle(true), POOL_MAX_FAILURES);
    pool_begin_work(&pool);
    pool_end_work(&pool, true, now_ms);
    cr_assert_eq(settle(false), 8);
}

/* The simulation */

static unsigned seed;
static SpareKind sources[SOURCES];
static unsigned generations[IMAGES];

static unsigned draw(size_t bound)
{
    return (unsigned)rand_r(&seed) % (unsigned)bound;
}

static void replace_source(unsigned slot)
{
    unsigned image = generations[slot % IMAGES];
    sources[slot] = slot < IMAGES ? kind_of(image, 0, 0, true) : kind_of(image, ++next_id, draw(3), draw(2));
}

static bool same_source(const SpareKind *a, const SpareKind *b)
{
    return text_equal(a->source.image_id, b->source.image_id) && text_equal(a->source.snapshot, b->source.snapshot);
}

/* An image takes its snapshots with it. Others take their places. */
static void delete_source(unsigned slot)
{
    pool_forget(&pool, &sources[slot].source, &sources[slot % IMAGES]);
    if (slot < IMAGES)
        generations[slot] = ++next_id;
    for (unsigned each = slot; each < SOURCES; each += slot < IMAGES ? IMAGES : SOURCES)
        replace_source(each);
}

static void start(const SpareKind *wanted, unsigned count)
{
    for (; count > 0; count--) {
        pool_note_start(&pool, wanted);
        pool_begin_work(&pool);
        const Spare *spare = pool_choose(&pool, wanted);
        if (!spare)
            continue;
        cr_assert_str_eq(spare->kind.base, wanted->base);
        cr_assert(!spare->kind.restored || same_source(&spare->kind, wanted));
        pool_remove(&pool, spare->id);
    }
}

static void happen(void)
{
    unsigned event = draw(100);
    const Spare *making = in_the_making();
    if (event < 4)
        start(&sources[draw(SOURCES)], 1 + draw(8));
    else if (event < 40 && pool.work > 0)
        pool_end_work(&pool, draw(10) > 0, now_ms);
    else if (event < 70 && making)
        pool_note_ready(&pool, making->id, SPARE_MIB);
    else if (event >= 70 && event < 73)
        delete_source(draw(SOURCES));
    else if (event >= 73 && event < 75 && pool.count > 0)
        pool_note_failure(&pool, pool.spares[draw(pool.count)].id, now_ms);
    else if (event >= 75 && event < 78)
        available_mib = draw(4) > 0 ? PLENTY_MIB : draw(2UL * POOL_RESERVE_MIB);
    else
        now_ms += draw(500);
}

/* A ready blank spare on an image's own base needs only that image. */
static bool has_its_files(const Spare *spare)
{
    for (unsigned slot = 0; slot < SOURCES; slot++)
        if (same_source(&spare->kind, &sources[slot]) || (slot < IMAGES && spare->ready && !spare->kind.restored &&
                                                          text_equal(spare->kind.base, sources[slot].base)))
            return true;
    return false;
}

static void simulate(unsigned number)
{
    seed = number;
    begin(draw(12));
    for (unsigned slot = 0; slot < IMAGES; slot++)
        generations[slot] = ++next_id;
    for (unsigned slot = 0; slot < SOURCES; slot++)
        replace_source(slot);

    for (int step = 0; step < STEPS; step++) {
        happen();
        /* The review is a turn of the loop later, so more can happen first. */
        if (draw(4) == 0)
            continue;
        review();
        if (available_mib < POOL_RESERVE_MIB && pool.count > 0)
            cr_assert_fail("seed %u keeps spares under pressure", number);
        for (size_t i = 0; i < pool.count; i++)
            if (!has_its_files(&pool.spares[i]))
                cr_assert_fail("seed %u keeps a spare of what was deleted", number);
    }

    /* Whatever came before, a healthy host ends with a full pool that has the last source ready. */
    available_mib = PLENTY_MIB;
    start(&sources[0], 1);
    while (pool.work > 0)
        pool_end_work(&pool, true, now_ms);
    settle(false);
    cr_assert_eq(pool.count, pool.limit, "seed %u", number);
    cr_assert(pool.limit == 0 || pool_choose(&pool, &sources[0])->kind.restored, "seed %u", number);
}

Test(pool, simulated_hosts_keep_every_promise)
{
    for (unsigned number = 1; number <= SEEDS; number++)
        simulate(number);
}
