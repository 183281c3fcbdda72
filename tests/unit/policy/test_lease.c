#include <deskd/lease.h>

#include "fixture.h"

/* 0 if it is refused. */
static int64_t granted(const Limits *limits, int64_t asked, int64_t vcpus)
{
    int64_t ttl;
    Refusal refusal;
    if (lease_grant_ttl(limits, asked, vcpus, &ttl, &refusal))
        return ttl;
    cr_assert_eq(refusal.code, REFUSAL_ILLEGAL_DURATION);
    return 0;
}

Test(lease, every_ttl_gives_a_finite_life_within_the_maximum)
{
    Limits limits = limits_initial();
    cr_assert(granted(&limits, 0, 4) == 3600 && granted(&limits, INT64_MIN, 4) == 3600);
    cr_assert(granted(&limits, 14400, 8) == 14400 && granted(&limits, INT64_MAX, 4) == 14400);
    limits.value[LIMIT_MAX_TTL] = limits.value[LIMIT_DEFAULT_TTL] = UNLIMITED;
    cr_assert_eq(granted(&limits, 0, 4), LEASE_SECONDS_MAX);
    limits.value[LIMIT_MAX_TTL] = 0;
    cr_assert_eq(granted(&limits, 0, 4), 0);
}

Test(lease, under_refuse_a_double_image_counts_double)
{
    Limits limits = limits_initial();
    limits.value[LIMIT_TTL_OVER_MAX] = TTL_OVER_MAX_REFUSE;
    cr_assert(granted(&limits, 14400, 4) == 14400 && granted(&limits, 14401, 2) == 0);
    cr_assert(granted(&limits, 7200, 8) == 7200 && granted(&limits, 7201, 8) == 0);
}

Test(lease, an_extension_adds_to_the_present_ttl_under_the_rules_of_a_ttl)
{
    Limits limits = limits_initial();
    Refusal refusal;
    LeaseRecord record = {.id = "d-1", .key = "k-1", .kind = KIND_DESKTOP, .shape.vcpus = 4, .ttl = 100};
    cr_assert(lease_apply_terms(&limits, &(Terms){.extend_by = 50}, &record, &refusal) && record.ttl == 150);
    cr_assert(lease_apply_terms(&limits, &(Terms){.extend_by = INT64_MAX}, &record, &refusal) && record.ttl == 14400);
    limits.value[LIMIT_TTL_OVER_MAX] = TTL_OVER_MAX_REFUSE;
    cr_assert_not(lease_apply_terms(&limits, &(Terms){.extend_by = 1}, &record, &refusal));

    KeyRecord other = {.id = "k-2", .limits = limits_all(UNLIMITED)};
    cr_assert(key_may_amend(&other, &record, &(Terms){.extend_by = 1}, &refusal));
    other.limits.value[LIMIT_VCPU_SECONDS_PER_DAY] = 1000;
    cr_assert_not(key_may_amend(&other, &record, &(Terms){.extend_by = 1}, &refusal));

    LeaseRecord state = {.id = "s-1", .kind = KIND_STATE};
    cr_assert(lease_apply_terms(&limits, &(Terms){.extend_by = 50}, &state, &refusal) && state.ttl == 0);
}

Test(lease, a_request_in_progress_holds_off_idleness_but_not_the_lifetime)
{
    LeaseRecord record = {.status = STATUS_READY,
                          .ttl = 100,
                          .created_at_ms = 1000,
                          .desktop = {.idle_timeout = 10, .last_used_at_ms = 5000}};
    CloseCause cause;
    cr_assert(lease_deadline_ms(&record, &cause) == 15000 && cause == CLOSE_IDLE);
    record.desktop.requests = 1;
    cr_assert(lease_deadline_ms(&record, &cause) == 101000 && cause == CLOSE_TTL);
    cr_assert_eq(lease_deadline_ms(&(LeaseRecord){.kind = KIND_STATE, .status = STATUS_READY}, &cause), NEVER_MS);
}

/* The ttl of `state` once `asked` is applied, or -1 if that is refused. */
static int64_t state_ttl(const Limits *limits, LeaseRecord state, const int64_t *asked)
{
    Refusal refusal;
    state.kind = KIND_STATE;
    return lease_apply_terms(limits, &(Terms){.ttl = asked}, &state, &refusal) ? state.ttl : -1;
}

Test(lease, no_save_or_extension_takes_a_state_past_max_state_ttl)
{
    Limits limits = limits_initial();
    const LeaseRecord unsaved = {0};
    const LeaseRecord saved = {.id = "s-1", .ttl = 50};
    cr_assert_eq(state_ttl(&limits, unsaved, NULL), 0);
    cr_assert_eq(state_ttl(&limits, saved, &(int64_t){0}), 0);

    limits.value[LIMIT_MAX_STATE_TTL] = 100;
    cr_assert_eq(state_ttl(&limits, unsaved, NULL), 100);
    cr_assert_eq(state_ttl(&limits, unsaved, &(int64_t){99}), 99);
    cr_assert_eq(state_ttl(&limits, unsaved, &(int64_t){101}), 100);
    cr_assert_eq(state_ttl(&limits, saved, NULL), 50);
    cr_assert_eq(state_ttl(&limits, saved, &(int64_t){0}), 100);
    cr_assert_eq(state_ttl(&limits, saved, &(int64_t){INT64_MAX}), 100);

    limits.value[LIMIT_TTL_OVER_MAX] = TTL_OVER_MAX_REFUSE;
    cr_assert_eq(state_ttl(&limits, unsaved, NULL), 100);
    cr_assert_eq(state_ttl(&limits, saved, &(int64_t){100}), 100);
    cr_assert_eq(state_ttl(&limits, saved, &(int64_t){101}), -1);
}

Test(lease, a_new_max_state_ttl_shortens_no_state)
{
    Limits limits = limits_initial();
    limits.value[LIMIT_MAX_STATE_TTL] = 100;
    const LeaseRecord lasting = {.id = "s-1"};
    const LeaseRecord longer = {.id = "s-2", .ttl = 500};
    cr_assert_eq(state_ttl(&limits, lasting, NULL), 0);
    cr_assert_eq(state_ttl(&limits, lasting, &(int64_t){900}), 900);
    cr_assert_eq(state_ttl(&limits, longer, NULL), 500);
    cr_assert_eq(state_ttl(&limits, longer, &(int64_t){900}), 500);
}
