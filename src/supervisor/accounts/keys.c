/* Keys: finding them, their end, and the rates of their requests. */
#include "internal.h"

#include <sys/param.h>

#include <deskd/figure.h>

enum {
    REMEDIES_PER_MINUTE_MIN = 60
};

Key *key_add(Supervisor *supervisor, const KeyRecord *record)
{
    Key *key = NEW(Key);
    key->record = *record;
    TEXT_COPY(key->use.workspace, record->workspace);
    TEXT_COPY(key->use.key, record->id);
    TAILQ_INSERT_TAIL(&supervisor->accounts->keys, key, link);
    index_add(&supervisor->accounts->key_ids, record->id, &key->by_id, key);
    timer_set(supervisor, TIMER_KEYS, record->expires_at_ms);
    return key;
}

void key_free(Supervisor *supervisor, Key *key)
{
    TAILQ_REMOVE(&supervisor->accounts->keys, key, link);
    index_remove(&key->by_id);
    free(key);
}

Key *key_find(const Supervisor *supervisor, const char *id)
{
    return index_first(&supervisor->accounts->key_ids, id);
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
    const Key *key = previous ? TAILQ_NEXT((const Key *)previous, link) : TAILQ_FIRST(&supervisor->accounts->keys);
    while (key && !is_valid(supervisor, key))
        key = TAILQ_NEXT(key, link);
    return key ? &key->record : NULL;
}

bool key_is_revoked(const Supervisor *supervisor, const char *id)
{
    const Key *key = key_find(supervisor, id);
    return key && key->record.revoked_at_ms;
}

int64_t key_running_runs(const KeyRecord *key)
{
    return ((const Key *)key)->running_runs;
}

void key_hold(Supervisor *supervisor, const char *id)
{
    Key *key = key_find(supervisor, id);
    if (key)
        key->running_runs++;
}

void key_release(Supervisor *supervisor, const char *id)
{
    Key *key = key_find(supervisor, id);
    if (key && --key->running_runs == 0 && key->end_is_told)
        timer_set(supervisor, TIMER_KEYS, 0);
}

void keys_expire(Supervisor *supervisor)
{
    FOR_EACH_SAFELY (Key, key, &supervisor->accounts->keys, link) {
        if (is_valid(supervisor, key)) {
            timer_set(supervisor, TIMER_KEYS, key->record.expires_at_ms);
            continue;
        }
        if (!key->end_is_told && supervisor->observer.key_ended)
            supervisor->observer.key_ended(supervisor->observer.context, key->record.id);
        key->end_is_told = true;
        timer_set(supervisor, TIMER_QUEUE, 0);
        if (key->running_runs == 0)
            key_free(supervisor, key);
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
    int64_t ceiling = supervisor_ceilings(supervisor, workspace).value[limit];
    int64_t shared = MIN(workspace->record.limits.value[limit], ceiling);
    shared = lane == LANE_NONE ? UNLIMITED : lane == LANE_ORDINARY ? shared : MAX(shared, REMEDIES_PER_MINUTE_MIN);
    const struct {
        TokenBucket *bucket;
        Rate rate;
        Level level;
        const char *name;
        const char *period;
    } gates[] = {
        {&key->second, rate, LEVEL_KEY, "requests_per_second", "second"},
        {&key->minute, per_minute(key->record.limits.value[limit]), LEVEL_KEY, limit_rows[limit].name, "minute"},
        {&workspace->requests[lane], per_minute(shared), LEVEL_WORKSPACE, limit_rows[limit].name, "minute"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(gates); i++) {
        int64_t wait_ms = token_bucket_wait_ms(gates[i].bucket, gates[i].rate, supervisor->now_ms);
        int64_t max = gates[i].rate.count;
        if (wait_ms == 0)
            continue;
        Level level = gates[i].level;
        return refuse_with_advice(
            refusal, REFUSAL_RATE_LIMITED, (Excess){level, gates[i].name, max, max, 1, supervisor->now_ms + wait_ms},
            (LimitSource){level, gates[i].name, .is_ceiling = level == LEVEL_WORKSPACE && ceiling <= max},
            "this %s is over its limit of %s requests a %s. Try again in %s", level_names[level],
            figure_count(max).text, gates[i].period, figure_wait(wait_ms).text);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(gates); i++)
        token_bucket_take(gates[i].bucket, gates[i].rate, supervisor->now_ms);
    return true;
}

void supervisor_note_rate_refusal(Supervisor *supervisor, const char *key, const Refusal *refusal)
{
    Workspace *workspace = supervisor_find_workspace(supervisor, key_find(supervisor, key)->record.workspace);
    rate_refusals_add(&workspace->rate_refusals, refusal, supervisor->now_ms);
}

const RateRefusals *workspace_rate_refusals(const Workspace *workspace)
{
    return &workspace->rate_refusals;
}
