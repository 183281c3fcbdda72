/* Token buckets. A bucket is one number, the time at which it is full again; a zeroed one is full. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <deskd/refusal.h>

typedef struct Rate {
    int64_t count; /* so many, or UNLIMITED, */
    int64_t per_ms;
    int64_t burst;
} Rate;

typedef struct TokenBucket {
    int64_t full_at_us;
} TokenBucket;

/* 0 if the bucket has a token, or else how long until it does. */
int64_t token_bucket_wait_ms(const TokenBucket *bucket, Rate rate, int64_t now_ms);
void token_bucket_take(TokenBucket *bucket, Rate rate, int64_t now_ms);

/* Where a connection comes from: an IPv4 address, an IPv6 /64 or a uid. */
typedef struct Origin {
    uint64_t family;
    uint64_t address;
} Origin;

enum {
    ORIGINS_TRACKED = 1024
};

/* A bucket for each origin, in fixed memory. A newcomer replaces the fullest. */
typedef struct OriginBuckets {
    Origin origins[ORIGINS_TRACKED];
    TokenBucket buckets[ORIGINS_TRACKED];
} OriginBuckets;

int64_t origin_wait_ms(const OriginBuckets *table, Origin origin, Rate rate, int64_t now_ms);
void origin_take(OriginBuckets *table, Origin origin, Rate rate, int64_t now_ms);

/* What one setting has refused, since an hour last went by in which it refused nothing. */
typedef struct RateRefusal {
    LimitSource source;
    int64_t max; /* at the latest */
    int64_t count;
    int64_t last_at_ms;
} RateRefusal;

/* One for each setting that can refuse a key's request. Zeroed, it is empty. */
typedef struct RateRefusals {
    RateRefusal items[5];
} RateRefusals;

void rate_refusals_add(RateRefusals *refusals, const Refusal *refusal, int64_t now_ms);
bool rate_refusal_is_recent(const RateRefusal *refusal, int64_t now_ms);
