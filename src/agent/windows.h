/* Questions about the display's windows. Each makes a round trip. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <xcb/xcb.h>

xcb_atom_t atom_named(xcb_connection_t *connection, const char *name);

/* These give XCB_NONE if there is none. */
xcb_window_t window_active(xcb_connection_t *connection);
xcb_window_t window_under_pointer(xcb_connection_t *connection);
xcb_window_t window_of_manager(xcb_connection_t *connection);

bool window_exists(xcb_connection_t *connection, xcb_window_t window);
/* Whether its WM_PROTOCOLS has `protocol`. */
bool window_offers(xcb_connection_t *connection, xcb_window_t window, xcb_atom_t protocol);
/* The process that made it, as the server knows it; or 0. */
pid_t window_owner(xcb_connection_t *connection, xcb_window_t window);
