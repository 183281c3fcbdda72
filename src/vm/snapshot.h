/* Moves a machine's contents between QEMU and a folder of layers. Everything here blocks. */
#pragma once

#include "monitor.h"
#include "qemu.h"

typedef struct CaptureReport {
    int64_t paused_ms;
    int64_t memory_bytes; /* that differ from the image's */
} CaptureReport;

/* Pauses a machine made from `image`, writes its layers into the empty `folder`, and resumes it even if that fails.
 * The layers are not yet sealed. */
int snapshot_capture(Qemu *qemu, const Manifest *image, const char *folder, CaptureReport *report, Error *error);

/* Writes the device state that QEMU has saved in `outbox` as a layer in `folder`. */
int snapshot_keep_devices(const Outbox *outbox, const char *folder, Error *error);

/* Loads `source`, which is `image` itself or a snapshot on it, into a launched QEMU, and leaves it paused. The agent
 * channel must be connected already, or it may stall. */
int snapshot_load(Qemu *qemu, const Manifest *image, const Contents *source, Error *error);
