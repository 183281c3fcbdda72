/* A machine's disk as layers: its image's disk, frozen overlays, and the overlay that QEMU writes. Everything here
 * blocks. */
#pragma once

#include "qemu.h"

/* Fills in the machine's frozen overlays, and takes them from QEMU's user. QEMU is asked, since only it knows whether a
 * freeze or a merge came about that a crash interrupted. */
int chain_find(Qemu *qemu, Error *error);

/* These two do nothing unless the overlay has more than `above_bytes`. The guest runs on. If one cannot do its work, it
 * logs why and succeeds. */

/* Merges frozen overlays into it, if the chain could not take one more and the guest is not frozen. */
int chain_make_room(Qemu *qemu, const Contents *build, int64_t above_bytes, Error *error);
/* Has QEMU write to a new overlay from now on, if the chain can take one more. */
int chain_freeze(Qemu *qemu, const Contents *build, int64_t above_bytes, Error *error);

/* When the overlay had last been written as it was copied. All zeros until then. */
typedef struct timespec OverlayCopy;

/* Copies the overlay that QEMU writes into a snapshot's folder. Call it before the pause and again in it: then a guest
 * that has left its disk alone is not kept waiting. */
int chain_copy_top(const Qemu *qemu, const char *folder, bool is_paused, OverlayCopy *copy, Error *error);
