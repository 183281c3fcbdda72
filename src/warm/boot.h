/* The one boot of an image's life. */
#pragma once

#include "vm/qemu/qemu.h"

/* Boots the build in `folder`, waits for its desktop, pauses it and writes its device state there. Fills in the
 * manifest's machine type. SIGINT, SIGTERM and SIGHUP must be blocked; they end the wait. If the desktop does not come
 * up, the end of its console goes to stderr. */
int boot_and_capture(Qemu *qemu, const char *folder, Manifest *manifest, Error *error);
