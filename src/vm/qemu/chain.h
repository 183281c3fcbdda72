/* A machine's disk as layers: its image's disk, frozen overlays, and the overlay that QEMU writes. Everything here
 * blocks. */
#pragma once

#include "qemu.h"

/* Fills in the machine's frozen overlays. QEMU is asked, since only it knows whether a freeze or a merge came about
 * that a crash interrupted. */
int chain_find(Qemu *qemu, Error *error);

/* Has QEMU write to a new overlay from now on, if the present one has more than `above_bytes`. The guest runs on. If
 * that cannot be done, the reason is logged and the call succeeds. */
int chain_freeze(Qemu *qemu, const Contents *build, int64_t above_bytes, Error *error);

/* When the overlay had last been written as it was copied. All zeros until then. */
typedef struct timespec OverlayCopy;

/* Copies the overlay that QEMU writes into a snapshot's folder. Call it before the pause and again in it: then a guest
 * that has left its disk alone is not kept waiting. */
int chain_copy_top(const Qemu *qemu, const char *folder, bool is_paused, OverlayCopy *copy, Error *error);
