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

/* Copies the overlay that QEMU writes into a snapshot's folder. The guest must be paused. */
int chain_copy_top(const Qemu *qemu, const char *folder, Error *error);
