/* Moves a machine's contents between QEMU and a folder of layers. Everything here blocks. */
#pragma once

#include <deskd/hypervisor.h>

#include "qemu.h"

typedef struct CaptureReport {
    int64_t paused_ms;
    int64_t memory_bytes; /* that differ from the machine's layers */
    Base base;            /* the snapshot's */
} CaptureReport;

/* Pauses a machine made from `build`, writes its layers into the empty `folder`, and resumes it even if that fails,
 * unless it is frozen. A write that QEMU is holding is part of the device state, and each copy does it. The layers are
 * not yet sealed. */
int snapshot_capture(Qemu *qemu, const Contents *build, const char *folder, CaptureKind kind, CaptureReport *report,
                     Error *error);

/* Fails with ENOEXEC and the reason unless `host` can start `build`, and the snapshot on it in `folder` if that is not
 * NULL. Gives that snapshot's manifest. */
int snapshot_check(const Contents *build, const char *folder, const Platform *host, Manifest *snapshot, Error *error);

/* Loads `source`, which is `image` itself or a snapshot on it, into a QEMU launched on its base, and leaves it paused.
 * The agent channel must be connected already, or it may stall. */
int snapshot_load(Qemu *qemu, const Manifest *image, const Contents *source, Error *error);
