#include <deskd/rate.h>

#include <sys/param.h>

#include <deskd/limits.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

enum {
    US_PER_MS = 1000
};

static int64_t interval_us(Rate rate)
{
    return rate.count > 0 ? rate.per_ms * US_PER_MS / rate.count : 0;
}

int64_t token_bucket_wait_ms(const TokenBucket *bucket, Rate rate, int64_t now_ms)
{
    if (rate.count == 0)
        return rate.per_ms;
    int64_t wait_us = bucket->full_at_us - (rate.burst - 1) * interval_us(rate) - now_ms * US_PER_MS;
    return rate.count == UNLIMITED ? 0 : howmany(MAX(wait_us, 0), US_PER_MS);
}

void token_bucket_take(TokenBucket *bucket, Rate rate, int64_t now_ms)
{
    bucket->full_at_us = MAX(bucket->full_at_us, now_ms * US_PER_MS) + interval_us(rate);
}

static size_t find(const OriginBuckets *table, Origin origin)
{
    size_t i = 0;
    while (i < ORIGINS_TRACKED &&
           (table->origins[i].family != origin.family || table->origins[i].address != origin.address))
        i++;
    return i;
}

int64_t origin_wait_ms(const OriginBuckets *table, Origin origin, Rate rate, int64_t now_ms)
{
    size_t i = find(table, origin);
    return i < ORIGINS_TRACKED ? token_bucket_wait_ms(&table->buckets[i], rate, now_ms) : 0;
}

void origin_take(OriginBuckets *table, Origin origin, Rate rate, int64_t now_ms)
{
    size_t at = find(table, origin);
    if (at == ORIGINS_TRACKED) {
        at = 0;
        for (size_t i = 1; i < ORIGINS_TRACKED; i++)
            if (table->buckets[i].full_at_us < table->buckets[at].full_at_us)
                at = i;
        table->origins[at] = origin;
        table->buckets[at] = (TokenBucket){0};
    }
    token_bucket_take(&table->buckets[at], rate, now_ms);
}

bool rate_refusal_is_recent(const RateRefusal *refusal, int64_t now_ms)
{
    return refusal->count > 0 && now_ms - refusal->last_at_ms < HOUR_MS;
}

void rate_refusals_add(RateRefusals *refusals, const Refusal *refusal, int64_t now_ms)
{
    const LimitSource *source = &refusal->source;
    for (RateRefusal *each = refusals->items; each < refusals->items + ARRAY_LENGTH(refusals->items); each++) {
        if (each->count > 0 &&
            (each->source.level != source->level || !text_equal(each->source.setting, source->setting)))
            continue;
        int64_t earlier = rate_refusal_is_recent(each, now_ms) ? each->count : 0;
        *each = (RateRefusal){*source, refusal->excess.max, earlier + 1, now_ms};
        return;
    }
}
