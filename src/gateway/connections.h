/* The guest's TCP connections, from the SYN to the end.
 *
 * A SYN is held while its target is judged and dialled. Then the kernel gets it: with a listener at that very address
 * if the dial succeeded, and otherwise with none, so that the guest's `connect` is refused. */
#pragma once

#include "frame.h"

/* Resets the connections that the guest had through another gateway. `tap` takes the SYNs. */
void connections_open(int tap);
void connections_take_syn(const Frame *frame, const uint8_t *bytes, size_t size);
/* Ends those that are no longer allowed, and lets the others use new bytes. */
void connections_review(void);

/* What the guest means by an address: its name if it is an alias, or else itself. Returns false, and gives the
 * address, for an alias that has been forgotten. */
bool connections_name_host(uint32_t address, char host[HOST_NAME_SIZE]);
