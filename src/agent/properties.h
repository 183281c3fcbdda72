/* The properties of X's windows, for the `use` of display_use. */
#pragma once

#include <xcb/xcb.h>

xcb_atom_t display_atom(xcb_connection_t *connection, const char *name);
/* Reads a property of 32-bit items, and returns how many it has. */
size_t display_read_property(xcb_connection_t *connection, xcb_window_t window, const char *name, uint32_t *items,
                             uint32_t room);
/* The window in a property of the root; XCB_NONE if there is none. */
xcb_window_t display_named_window(xcb_connection_t *connection, const char *property);
/* Empty if it has none. */
void display_read_title(xcb_connection_t *connection, xcb_window_t window, char *title, size_t size);
