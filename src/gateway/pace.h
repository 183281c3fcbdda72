/* Spaces out dials or lookups, after a burst. All desktops share the host's resolver, and its 28,000 ports toward a
 * proxy or a site, of which a connection keeps one for a minute after its end. */
#pragma once

#include <stdint.h>

/* Starts zeroed. */
typedef struct Pace {
    int64_t busy_until_ms;
} Pace;

/* Returns how long to wait for the turn, which may be less than nothing. */
int64_t pace_take_turn(Pace *pace);
