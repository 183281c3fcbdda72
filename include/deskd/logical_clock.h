/* The one clock that leases and the ledger use.
 *
 * It reads as UTC but is advanced by CLOCK_BOOTTIME, so that stepping the host's clock neither ends a lease nor bills
 * time that did not pass. It never runs backwards. When it differs from the host's UTC it runs 1% fast or slow until
 * they agree. It is stored with every commit and carries on from there after a restart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    BOOT_ID_SIZE = 40
};

typedef struct ClockReading {
    char boot_id[BOOT_ID_SIZE];
    int64_t boottime_ns;
    int64_t utc_ns;
} ClockReading;

/* All zero before its first reading. */
typedef struct LogicalClock {
    char boot_id[BOOT_ID_SIZE];
    int64_t boottime_ns;
    int64_t now_ns;
} LogicalClock;

void logical_clock_advance(LogicalClock *clock, const ClockReading *reading);
int64_t logical_clock_ms(const LogicalClock *clock);

/* How much CLOCK_BOOTTIME must pass after `reading`, the clock's latest, until the clock shows `at_ms`. */
int64_t logical_clock_wait_ns(const LogicalClock *clock, const ClockReading *reading, int64_t at_ms);
