/* Waiting for input to take effect. The agent must go on serving meanwhile, so each function is called again and again:
 * it returns how many milliseconds to let pass first, or 0 when the wait is over and `settling` is fresh again. */
#pragma once

#include <stdbool.h>
#include <xcb/damage.h>

#include "program.h"

/* Start with all zeros. */
typedef struct Settling {
    bool has_begun;
    bool skips_program;
    int64_t began_at_ms;
    xcb_window_t probe;  /* until the window manager answers */
    xcb_window_t pinged; /* until its program answers */
    bool can_ping;
    xcb_atom_t ping;
    xcb_damage_damage_t damage;
    Rest rest;
} Settling;

/* Call this before each piece of input is played. `is_first` begins an action. */
void settle_note_input(bool is_first, bool uses_pointer);

/* Whether there has been input since the desktop was last seen at rest. */
bool settle_is_due(void);

/* Call this before each use of the display, which would itself look like work. */
void settle_sample(Settling *settling);

/* Until the window manager has dealt with all that it has been sent. */
int settle_window_manager(xcb_connection_t *connection, Settling *settling);

/* Until the window manager and then the active program have read all the input sent so far. One that cannot say is
 * given `guess_ms`. */
int settle_program(xcb_connection_t *connection, Settling *settling, int guess_ms);

/* Until those have read their input, and then the screen and the program have been at rest for `still_ms`; or else for
 * `limit_ms`. At the end `*settled` says which. */
int settle_desktop(xcb_connection_t *connection, Settling *settling, int still_ms, int limit_ms, bool *settled);

/* Gives up a wait that has begun. */
void settle_abandon(Settling *settling);
