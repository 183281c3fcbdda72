/* The network namespace that the guest talks to. Its one interface is a tap, every address but the guest's is its own,
 * and so nothing leaves it. The gateway itself stays in the host's namespace, from where it dials. */
#pragma once

#include <stdint.h>

#include <deskd/gateway.h>

/* Makes it, and returns the tap. */
int inside_open(Error *error);

/* A UDP socket on port 53 of every address. Like the next, it never blocks. */
int inside_dns_socket(void);
/* Returns a listening TCP socket, or -1. */
int inside_listen(uint32_t address, uint16_t port);
/* Has the guest's kernel end a connection of which this namespace knows nothing. */
void inside_reset(Ends ends);
