#include "pace.h"

#include <sys/param.h>

#include <deskd/gateway.h>
#include <deskd/timestamp.h>

enum {
    SPACING_MS = 10,
    BURST_MS = 2000 * SPACING_MS,
    /* Dials that were given up add no more to the wait than a full table of them would. */
    WAIT_MAX_MS = CONNECTIONS_MAX * SPACING_MS,
};

int64_t pace_take_turn(Pace *pace)
{
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    pace->busy_until_ms = MIN(MAX(pace->busy_until_ms, now_ms) + SPACING_MS, now_ms + BURST_MS + WAIT_MAX_MS);
    return pace->busy_until_ms - now_ms - BURST_MS;
}
