#include "run.h"

#include <sys/param.h>

#include <deskd/figure.h>
#include <deskd/memory.h>

enum {
    REMEDIES_PER_MINUTE_MIN = 60
};

Key *key_add(Supervisor *supervisor, const KeyRecord *record)
{
    Key *key = NEW(Key);
    key->record = *record;
    TEXT_COPY(key->tally.workspace, record->workspace);
    TEXT_COPY(key->tally.key, record->id);
    TAILQ_INSERT_TAIL(&supervisor->keys, key, link);
    return key;
}

Key *key_find(const Supervisor *supervisor, const char *id)
{
    Key *key = *id ? TAILQ_FIRST(&supervisor->keys) : NULL;
    while (key && !text_equal(key->record.id, id))
        key = TAILQ_NEXT(key, link);
    return key;
}

static bool is_valid(const Supervisor *supervisor, const Key *key)
{
    if (!key || !key_is_valid(&key->record, supervisor->now_ms))
        return false;
    const Key *parent = *key->record.parent ? key_find(supervisor, key->record.parent) : key;
    return parent && key_is_valid(&parent->record, supervisor->now_ms);
}

const KeyRecord *supervisor_find_key(const Supervisor *supervisor, const char *id)
{
    const Key *key = key_find(supervisor, id);
    return is_valid(supervisor, key) ? &key->record : NULL;
}

const KeyRecord *supervisor_next_key(const Supervisor *supervisor, const KeyRecord *previous)
{
    const Key *key = previous ? TAILQ_NEXT((const Key *)previous, link) : TAILQ_FIRST(&supervisor->keys);
    while (key && !is_valid(supervisor, key))
        key = TAILQ_NEXT(key, link);
    return key ? &key->record : NULL;
}

static bool has_run(const Supervisor *supervisor, const Key *key)
{
    FOR_EACH_RUNNING (run, supervisor)
        if (text_equal(run->record.key, key->record.id))
            return true;
    return false;
}

void keys_sweep(Supervisor *supervisor)
{
    supervisor->sweep_keys_at_ms = NEVER_MS;
    for (Key *key = TAILQ_FIRST(&supervisor->keys), *next; key; key = next) {
        next = TAILQ_NEXT(key, link);
        if (is_valid(supervisor, key)) {
            supervisor->sweep_keys_at_ms = MIN(supervisor->sweep_keys_at_ms, key->record.expires_at_ms);
            continue;
        }
        if (!key->end_is_told && supervisor->observer.key_ended)
            supervisor->observer.key_ended(supervisor->observer.context, key->record.id);
        key->end_is_told = true;
        supervisor_stir(supervisor, 0);
        if (!has_run(supervisor, key)) {
            TAILQ_REMOVE(&supervisor->keys, key, link);
            free(key);
        }
    }
}

static Rate per_minute(int64_t count)
{
    return (Rate){count, MINUTE_MS, count};
}

bool supervisor_allows_request(Supervisor *supervisor, const char *id, Rate rate, RateLane lane, Refusal *refusal)
{
    Key *key = key_find(supervisor, id);
    Workspace *workspace = supervisor_find_workspace(supervisor, key->record.workspace);
    const LimitId limit = LIMIT_REQUESTS_PER_MINUTE;
    int64_t shared =
        MIN(workspace->record.limits.value[limit], supervisor_ceilings(supervisor, workspace).value[limit]);
    shared = lane == LANE_NONE ? UNLIMITED : lane == LANE_REMEDY ? MAX(shared, REMEDIES_PER_MINUTE_MIN) : shared;
    const struct {
        Bucket *bucket;
        Rate rate;
        Level level;
        const char *name;
    } gates[] = {
        {&key->second, rate, LEVEL_KEY, "requests_per_second"},
        {&key->minute, per_minute(key->record.limits.value[limit]), LEVEL_KEY, limit_rows[limit].name},
        {lane == LANE_REMEDY ? &workspace->remedies : &workspace->requests, per_minute(shared), LEVEL_WORKSPACE,
         limit_rows[limit].name},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(gates); i++) {
        int64_t wait_ms = bucket_wait_ms(gates[i].bucket, gates[i].rate, supervisor->now_ms);
        int64_t max = gates[i].rate.count;
        if (wait_ms > 0)
            return refuse_excess(refusal, REFUSAL_RATE_LIMITED,
                                 (Excess){gates[i].level, gates[i].name, max, max, 1, supervisor->now_ms + wait_ms},
                                 "this %s is over its %s of %s. Try again in %s ms.", level_names[gates[i].level],
                                 gates[i].name, figure_count(max).text, figure_count(wait_ms).text);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(gates); i++)
        bucket_take(gates[i].bucket, gates[i].rate, supervisor->now_ms);
    return true;
}
