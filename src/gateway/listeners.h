/* The sockets at which the kernel accepts the guest's connections, one for each address and port. Without one there, it
 * answers a SYN with a reset.
 *
 * One stays open for a moment after its last use. Connections to a site come in bursts, and to bind anew the kernel
 * goes through all that the site had in the last minute. */
#pragma once

#include <deskd/gateway.h>

typedef struct Listener Listener;
/* Takes `fd`. */
typedef void (*ListenerAccepted)(Ends ends, int fd);

/* For the address and port of `ends`. NULL if there can be none. */
Listener *listener_hold(Ends ends, ListenerAccepted on_accepted);
/* Sets `*listener` to NULL, which it may be already. */
void listener_release(Listener **listener);
void listeners_close_unused(void);
