/* Waiting for input to take effect. The agent must go on serving meanwhile, so each function is called again and again:
 * it returns how many milliseconds to let pass first, or 0 when the wait is over and `settling` is fresh again. */
#pragma once

#include <stdbool.h>
#include <xcb/damage.h>

/* Start with all zeros. */
typedef struct Settling {
    bool has_begun;
    bool skips_program;
    int64_t began_at_ms;
    int64_t changed_at_ms;
    int64_t busy_at_ms;
    xcb_window_t probe;  /* until the window manager answers */
    xcb_window_t pinged; /* until its program answers */
    bool can_ping;
    xcb_atom_t ping;
    xcb_damage_damage_t damage;
} Settling;

/* Call this before each use of the display, which would itself look like work. */
void settle_sample(Settling *settling);

/* Until the window manager has dealt with all that it has been sent. */
int settle_window_manager(xcb_connection_t *connection, Settling *settling);

/* Until the window manager and then the active program have read all the input sent so far. One that cannot say is
 * given `guess_ms`. */
int settle_program(xcb_connection_t *connection, Settling *settling, int guess_ms);

/* Until those have read their input, and the screen and the processors have been still for `still_ms`. */
int settle_desktop(xcb_connection_t *connection, Settling *settling, int still_ms, int limit_ms);
