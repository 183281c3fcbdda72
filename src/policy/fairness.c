#include <deskd/fairness.h>

#include <deskd/text.h>

bool rank_is_starved(const QueueRank *rank)
{
    return rank->passes >= PASSES_MAX;
}

static int64_t weight_of(const QueueRank *rank)
{
    return rank->weight * (rank->priority == PRIORITY_INTERACTIVE ? 4 : 1);
}

bool rank_is_ahead(const QueueRank *a, const QueueRank *b)
{
    if (rank_is_starved(a) || rank_is_starved(b))
        return rank_is_starved(a) && (!rank_is_starved(b) || a->arrival < b->arrival);
    /* The shares (live + count) / weight, cross-multiplied. */
    int64_t share_a = (a->live + a->count) * weight_of(b);
    int64_t share_b = (b->live + b->count) * weight_of(a);
    if (share_a != share_b)
        return share_a < share_b;
    return a->ttl != b->ttl ? a->ttl < b->ttl : a->arrival < b->arrival;
}

bool rank_is_overtaken_by(const QueueRank *rank, const QueueRank *younger)
{
    bool compete = rank->short_at == LEVEL_KEY         ? text_equal(rank->key, younger->key)
                   : rank->short_at == LEVEL_WORKSPACE ? rank->workspace == younger->workspace
                                                       : true;
    return compete && rank->arrival < younger->arrival;
}
