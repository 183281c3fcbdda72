/* Hands a machine's base on to a snapshot, so that its QEMU cannot write what the copies read. Everything here blocks.
 *
 * A frozen overlay was QEMU's own file. A new owner and mode keep QEMU from opening it again, but not from using a
 * descriptor or a mapping that it has. So the kernel is asked whether anyone can still write, and if so the snapshot
 * gets a copy. A layer that has passed this once gets SHARED_MODE, which says so. */
#pragma once

#include "qemu.h"

#define SHARED_MODE 0440

/* Takes the machine's frozen overlays from QEMU's user. */
int sharing_take_overlays(const Qemu *qemu, Error *error);

/* True too of a file that is still another user's, if we may not ask. False on a filesystem without leases. */
bool sharing_has_writer(int fd);

/* After taking them: links or copies the layers of `base`, which is all or part of the machine's, into `folder`. */
int sharing_pass_base(const Qemu *qemu, Base base, const char *folder, Error *error);
