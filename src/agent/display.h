/* The desktop's X server. The connection is kept, so copies inherit it ready made. */
#pragma once

#include <stdbool.h>
#include <xcb/xcb.h>

/* Runs `use`, which must make a round trip, again on a new connection if the old one proves dead. A server that
 * hangs is cut off after a few seconds. Returns 0, or -ENOTCONN if there is no server that answers. */
int display_use(void (*use)(xcb_connection_t *connection, void *context), void *context);

/* For `use`. The first makes a round trip, and returns whether the connection is good. */
bool display_sync(xcb_connection_t *connection);
xcb_window_t display_root(xcb_connection_t *connection);
pid_t display_server(xcb_connection_t *connection);
void display_drop_events(xcb_connection_t *connection);
/* Presses or releases a key or a button. */
void display_fake(xcb_connection_t *connection, uint8_t type, unsigned detail);

/* Whether keys repeat while they are down. They must not unless one is meant to be held: a busy host can stall the
 * guest between any press and its release, and the server would type the character several times. */
void display_set_repeat(xcb_connection_t *connection, bool is_on);

/* Makes the server forget whatever it has been asked to report. */
void display_disconnect(void);

/* Lets go of every key and button, and turns repeating off. */
int display_release_input(void);
