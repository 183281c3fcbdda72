#include <deskd/lease.h>

#include <sys/param.h>

#include <deskd/figure.h>

static bool refuse_lifetime(LimitId id, Excess excess, Refusal *refusal)
{
    return refuse_excess(refusal, REFUSAL_ILLEGAL_DURATION, excess,
                         "a lifetime of %s is too long: the %s is %s. Ask for less, or have that limit raised.",
                         figure_duration(excess.requested).text, limit_title(id).text,
                         figure_duration(excess.max).text);
}

bool lease_grant_ttl(const Limits *limits, int64_t asked, int64_t vcpus, int64_t *ttl, Refusal *refusal)
{
    bool strict = limits->value[LIMIT_TTL_OVER_MAX] == TTL_OVER_MAX_REFUSE;
    int64_t max = MIN(limits->value[LIMIT_MAX_TTL], LEASE_SECONDS_MAX);
    int64_t longest = strict && vcpus > STANDARD_VCPUS ? max * STANDARD_VCPUS / vcpus : max;
    int64_t wanted = asked > 0 ? asked : limits->value[LIMIT_DEFAULT_TTL];
    *ttl = MIN(wanted, longest);

    /* A default that is too long is cut even under "refuse": the caller did not ask for it. */
    if (longest > 0 && (!strict || asked <= longest))
        return true;
    Excess excess = {LEVEL_WORKSPACE, limit_rows[LIMIT_MAX_TTL].name, max, 0, wanted, 0};
    if (longest == max)
        return refuse_lifetime(LIMIT_MAX_TTL, excess, refusal);
    return refuse_excess(refusal, REFUSAL_ILLEGAL_DURATION, excess,
                         "a lifetime of %s is too long: the longest lifetime is %s, which lets a desktop of %s vCPUs "
                         "live %s. Ask for less, or have that limit raised.",
                         figure_duration(wanted).text, figure_duration(max).text, figure_count(vcpus).text,
                         figure_duration(longest).text);
}

int64_t lease_grant_idle_timeout(int64_t asked)
{
    return asked > 0 ? MIN(asked, LEASE_SECONDS_MAX) : DEFAULT_IDLE_TIMEOUT;
}

int64_t lease_ran_ms(const LeaseRecord *record, int64_t now_ms)
{
    const DesktopRecord *desktop = &record->desktop;
    return (desktop->pause.at_ms ? desktop->pause.at_ms : now_ms) - record->created_at_ms - desktop->paused_ms;
}

int64_t lease_ran_vcpu_seconds(const LeaseRecord *record, int64_t now_ms)
{
    return howmany(record->shape.vcpus * lease_ran_ms(record, now_ms), SECOND_MS);
}

/* A paused desktop whose ttl is cut to less than it has run has expired. */
static bool is_paused_with_time_left(const LeaseRecord *record)
{
    return record->status == STATUS_PAUSED && lease_ran_ms(record, 0) < record->ttl * SECOND_MS;
}

int64_t lease_expires_at_ms(const LeaseRecord *record)
{
    const Pause *pause = &record->desktop.pause;
    if (is_paused_with_time_left(record))
        return pause->ttl_from_ms ? pause->ttl_from_ms + MIN(pause->ttl, LEASE_SECONDS_MAX) * SECOND_MS : NEVER_MS;
    return record->ttl > 0 ? record->created_at_ms + record->desktop.paused_ms + record->ttl * SECOND_MS : NEVER_MS;
}

int64_t lease_idle_at_ms(const LeaseRecord *record)
{
    const DesktopRecord *desktop = &record->desktop;
    bool can_idle = lease_status(record)->runs && desktop->requests == 0 && !desktop->frozen_cause;
    return can_idle ? desktop->last_used_at_ms + desktop->idle_timeout * SECOND_MS : NEVER_MS;
}

int64_t lease_deadline_ms(const LeaseRecord *record, CloseCause *cause)
{
    int64_t expires_at_ms = lease_expires_at_ms(record);
    int64_t idle_at_ms = record->desktop.on_idle == ON_IDLE_CLOSE ? lease_idle_at_ms(record) : NEVER_MS;
    *cause = idle_at_ms < expires_at_ms ? CLOSE_IDLE : is_paused_with_time_left(record) ? CLOSE_PAUSE_TTL : CLOSE_TTL;
    return MIN(idle_at_ms, expires_at_ms);
}

static bool apply_desktop_ttl(const Limits *limits, int64_t asked, LeaseRecord *record, Refusal *refusal)
{
    if (asked > 0 && asked <= record->ttl) {
        record->ttl = asked;
        return true;
    }
    int64_t granted;
    if (!lease_grant_ttl(limits, asked, record->shape.vcpus, &granted, refusal))
        return false;
    /* Asking for more never gives less, even after max_ttl was lowered. */
    record->ttl = asked > 0 ? MAX(granted, record->ttl) : granted;
    return true;
}

/* 0 stands for "for ever". A ttl counts from the save, so no chain of extensions passes max_state_ttl. */
static bool apply_state_ttl(const Limits *limits, int64_t asked, LeaseRecord *record, Refusal *refusal)
{
    int64_t max = limits->value[LIMIT_MAX_STATE_TTL];
    int64_t wanted = asked > 0 ? MIN(asked, LEASE_SECONDS_MAX) : UNLIMITED;
    /* Asking for more never gives less than it has, even if it was saved before max_state_ttl was set. */
    int64_t held = !*record->id ? 0 : record->ttl > 0 ? record->ttl : UNLIMITED;
    int64_t ttl = MIN(wanted, MAX(max, held));
    if (asked > 0 && ttl < wanted && limits->value[LIMIT_TTL_OVER_MAX] == TTL_OVER_MAX_REFUSE)
        return refuse_lifetime(LIMIT_MAX_STATE_TTL,
                               (Excess){LEVEL_WORKSPACE, limit_rows[LIMIT_MAX_STATE_TTL].name, max, 0, wanted, 0},
                               refusal);
    record->ttl = ttl == UNLIMITED ? 0 : MIN(ttl, LEASE_SECONDS_MAX);
    return true;
}

bool lease_apply_terms(const Limits *limits, const Terms *terms, LeaseRecord *record, Refusal *refusal)
{
    if (terms->name)
        TEXT_COPY(record->state.name, terms->name);
    if (terms->labels)
        TEXT_COPY(record->labels, terms->labels);
    if (terms->idle_timeout)
        record->desktop.idle_timeout = lease_grant_idle_timeout(*terms->idle_timeout);
    if (terms->on_idle)
        record->desktop.on_idle = *terms->on_idle;
    if (terms->ready)
        record->state.ready = *terms->ready;

    /* A state that never expires has nothing to add to. */
    int64_t extended = record->ttl > 0 ? record->ttl + MIN(terms->extend_by, LEASE_SECONDS_MAX) : 0;
    int64_t asked = terms->ttl ? *terms->ttl : extended;
    if (record->kind == KIND_STATE)
        return apply_state_ttl(limits, asked, record, refusal);
    return !(terms->ttl || terms->extend_by) || apply_desktop_ttl(limits, asked, record, refusal);
}
