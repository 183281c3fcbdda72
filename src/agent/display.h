/* The desktop's X server. The connection is kept, so copies inherit it ready made. */
#pragma once

#include <xcb/xcb.h>

/* Runs `use`, which must end with a round trip, again on a new connection if the old one proves dead. A server that
 * hangs is cut off after a few seconds. Returns 0, or -ENOTCONN if there is no server that answers. */
int display_use(void (*use)(xcb_connection_t *connection, void *context), void *context);

/* Lets go of every key and button. */
int display_release_input(void);
