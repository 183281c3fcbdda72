/* Hands each machine's deadline to the library in its QEMU. */
#pragma once

#include "host.h"

/* Part of a Machine. It starts as zeros. */
typedef struct Deadline {
    int64_t wanted_ms; /* by CLOCK_BOOTTIME */
    sd_event_source *retry;
} Deadline;

void host_set_deadline(Hypervisor *self, const char *id, int64_t in_ms);
