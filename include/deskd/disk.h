/* When a desktop that writes to the host's disk is frozen, and when it goes on.
 *
 * While the disk is roomy anyone may write. After that, a desktop may write as much as it leaves free above the
 * reserve. So the heaviest writer is stopped first, with room left for the others, and an idle desktop is never blamed
 * for what it wrote earlier. */
#pragma once

#include <deskd/records.h>

#define DISK_ROOMY_BYTES (INT64_C(1) << 30)  /* free above the reserve */
#define DISK_LIGHT_BYTES (INT64_C(32) << 20) /* a desktop that has written less may use half the reserve */

typedef struct DiskFacts {
    int64_t free_bytes;
    int64_t reserve_bytes;
    int64_t limit_left_bytes; /* of its workspace's desktop_disk_bytes; negative past that */
    int64_t written_bytes;    /* since the disk was last roomy */
} DiskFacts;

bool disk_is_roomy(const DiskFacts *facts);
/* How much more the desktop may write, if no other does. */
int64_t disk_slack_bytes(const DiskFacts *facts);
/* Why a desktop that has just grown must be frozen, or a frozen one stay so; or FROZEN_NONE. */
FrozenCause disk_frozen_cause(const DiskFacts *facts, bool is_frozen);

/* A sentence for users; empty for FROZEN_NONE. */
const char *frozen_reason(FrozenCause cause);
/* As lease_is_ready, and also false while it is frozen. For whatever needs its guest to answer. */
bool desktop_can_run(const LeaseRecord *record, Refusal *refusal);
