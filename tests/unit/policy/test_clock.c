#include <deskd/logical_clock.h>

#include "fixture.h"

#define SECOND_NS INT64_C(1000000000)

static void pass(ClockReading *reading, int64_t ns)
{
    reading->boottime_ns += ns;
    reading->utc_ns += ns;
}

Test(clock, a_step_of_utc_is_made_up_at_one_percent)
{
    for (int direction = -1; direction <= 1; direction += 2) {
        ClockReading reading = {"boot", 0, 1000 * SECOND_NS};
        LogicalClock clock = {0};
        logical_clock_advance(&clock, &reading);
        reading.utc_ns += direction * SECOND_NS * 10;
        pass(&reading, 100 * SECOND_NS);
        logical_clock_advance(&clock, &reading);
        cr_assert_eq(logical_clock_ms(&clock), (1100 + direction) * SECOND_MS);
        pass(&reading, 5000 * SECOND_NS);
        logical_clock_advance(&clock, &reading);
        cr_assert_eq(clock.now_ns, reading.utc_ns);
    }
}

Test(clock, never_runs_backwards_and_its_timer_is_on_time)
{
    uint64_t seed = 2;
    ClockReading reading = {"boot", 0, 1000000 * SECOND_NS};
    LogicalClock clock = {0};
    for (int round = 0; round < 10000; round++) {
        int64_t before_ns = clock.now_ns;
        reading.utc_ns += pick(&seed, -100, 100) * SECOND_NS;
        if (pick(&seed, 0, 20) == 0) {
            TEXT_FORMAT(reading.boot_id, "boot %d", round);
            reading.boottime_ns = 0;
        }
        logical_clock_advance(&clock, &reading);
        cr_assert_geq(clock.now_ns, before_ns);

        int64_t due_ms = logical_clock_ms(&clock) + pick(&seed, 1, HOUR_MS);
        pass(&reading, logical_clock_wait_ns(&clock, &reading, due_ms));
        logical_clock_advance(&clock, &reading);
        cr_assert_leq(llabs(clock.now_ns - due_ms * 1000000), 1000, "round %d", round);
    }
}
