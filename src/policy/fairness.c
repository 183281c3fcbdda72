#include <deskd/fairness.h>

bool place_is_starved(const Place *place)
{
    return place->passes >= PASSES_MAX;
}

static int64_t weight_of(const Place *place)
{
    return place->weight * (place->priority == PRIORITY_INTERACTIVE ? 4 : 1);
}

bool place_is_ahead(const Place *a, const Place *b)
{
    if (place_is_starved(a) || place_is_starved(b))
        return place_is_starved(a) && (!place_is_starved(b) || a->arrival < b->arrival);
    /* The shares (live + count) / weight, cross-multiplied. */
    int64_t share_a = (a->live + a->count) * weight_of(b);
    int64_t share_b = (b->live + b->count) * weight_of(a);
    if (share_a != share_b)
        return share_a < share_b;
    return a->ttl != b->ttl ? a->ttl < b->ttl : a->arrival < b->arrival;
}

bool place_is_overtaken_by(const Place *place, const Place *younger)
{
    bool compete = place->short_at == LEVEL_KEY         ? place->key == younger->key
                   : place->short_at == LEVEL_WORKSPACE ? place->workspace == younger->workspace
                                                        : true;
    return compete && place->arrival < younger->arrival;
}
