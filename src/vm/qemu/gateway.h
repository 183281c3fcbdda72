/* Starts a machine's gateway, or finds the one that is running. Everything here blocks, for a few seconds at most. */
#pragma once

#include "qemu.h"

/* These two return a connection to the gate. If `error` has a code even so, it says why that gateway can only refuse.
 */

/* The new gateway takes the place of any other, and goes on from the machine's board. */
int gateway_start(const Qemu *qemu, Error *error);
/* Gives the machine that gateway's board. A gateway that cannot be used is told to quit. */
int gateway_find(Qemu *qemu, Error *error);
