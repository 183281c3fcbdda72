#include <deskd/logical_clock.h>

#include <sys/param.h>

#include <deskd/text.h>

enum {
    MILLISECOND_NS = 1000000,
    SLEW_DIVISOR = 100,
};

void logical_clock_advance(LogicalClock *clock, const ClockReading *reading)
{
    if (text_equal(clock->boot_id, reading->boot_id)) {
        int64_t elapsed = MAX(0, reading->boottime_ns - clock->boottime_ns);
        int64_t behind = reading->utc_ns - (clock->now_ns + elapsed);
        int64_t slew = elapsed / SLEW_DIVISOR;
        clock->now_ns += elapsed + MAX(-slew, MIN(behind, slew));
    } else {
        /* Only UTC can say how long the host was off. */
        clock->now_ns = MAX(clock->now_ns, reading->utc_ns);
        TEXT_COPY(clock->boot_id, reading->boot_id);
    }
    clock->boottime_ns = reading->boottime_ns;
}

int64_t logical_clock_ms(const LogicalClock *clock)
{
    return clock->now_ns / MILLISECOND_NS;
}

int64_t logical_clock_wait_ns(const LogicalClock *clock, const ClockReading *reading, int64_t at_ms)
{
    int64_t ahead = MAX(0, at_ms * MILLISECOND_NS - clock->now_ns);
    int64_t behind = reading->utc_ns - clock->now_ns;
    return ahead - MAX(-ahead / (SLEW_DIVISOR - 1), MIN(behind, ahead / (SLEW_DIVISOR + 1)));
}
