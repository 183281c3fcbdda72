/* What a workspace or a key has taken of the quotas that have windows.
 *
 * A daily window is named by the first start in it. It ends at the next midnight, or with "first_use" 24 h after that
 * start; either way it spans a midnight, so switching between the two gains nothing. A key shares its workspace's
 * windows. */
#pragma once

#include <deskd/records.h>

typedef struct QuotaWindows {
    int64_t day_from_ms;
    int64_t day_until_ms;
    int64_t month_from_ms;
    int64_t month_until_ms;
} QuotaWindows;

typedef struct QuotaUse {
    char workspace[NAME_SIZE];
    char key[ID_SIZE];   /* empty for the workspace's own */
    int64_t day_from_ms; /* 0 before the first start */
    int64_t day_vcpu_seconds;
    int64_t day_starts;
    int64_t month_from_ms;
    int64_t month_vcpu_seconds;
    int64_t month_egress_bytes;
    int64_t credit_micros; /* a workspace's balance */
} QuotaUse;

/* The windows in which a start at `now_ms` would count. */
QuotaWindows quota_windows(const QuotaUse *workspace, DayWindow mode, int64_t now_ms);

/* `use` without what it counted in earlier windows. */
QuotaUse quota_use_within(const QuotaUse *use, const QuotaWindows *windows);

/* Adds the amounts of `more` to what a desktop holds; the caller then sets its time and ttl. `key` may be NULL. */
void quota_reserve(QuotaUse *workspace, QuotaUse *key, const QuotaWindows *windows, const Reservation *more,
                   Reservation *held);

/* Gives back `vcpu_seconds` of what a desktop holds, credit first, to the windows that they were taken from if those
 * are still counted. A negative amount is an overrun, which is taken. */
void quota_release(QuotaUse *workspace, QuotaUse *key, int64_t vcpu_seconds, Reservation *held);
