/* What a workspace or a key has taken of the quotas that have windows.
 *
 * A daily window is named by the first start in it. It ends at the next midnight, or with "first_use" 24 h after that
 * start; either way it spans a midnight, so switching between the two gains nothing. A key shares its workspace's
 * windows. */
#pragma once

#include <deskd/records.h>

typedef struct Windows {
    int64_t day_from_ms;
    int64_t day_until_ms;
    int64_t month_from_ms;
    int64_t month_until_ms;
} Windows;

typedef struct Tally {
    char workspace[NAME_SIZE];
    char key[ID_SIZE];   /* empty for the workspace's own */
    int64_t day_from_ms; /* 0 before the first start */
    int64_t day_vcpu_seconds;
    int64_t day_starts;
    int64_t month_from_ms;
    int64_t month_vcpu_seconds;
    int64_t month_egress_bytes;
    int64_t credit_micros; /* a workspace's balance */
} Tally;

/* The windows in which a start at `now_ms` would count. */
Windows tally_windows(const Tally *workspace, DayWindow mode, int64_t now_ms);

/* `tally` without what it counted in earlier windows. */
Tally tally_within(const Tally *tally, const Windows *windows);

/* Adds the amounts of `more` to what a desktop holds; the caller then sets its time and ttl. `key` may be NULL. */
void tally_reserve(Tally *workspace, Tally *key, const Windows *windows, const Reservation *more, Reservation *held);

/* Gives back `vcpu_seconds` of what a desktop holds, credit first, to the windows that they were taken from if those
 * are still counted. A negative amount is an overrun, which is taken. */
void tally_release(Tally *workspace, Tally *key, int64_t vcpu_seconds, Reservation *held);
