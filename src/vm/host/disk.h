/* Measures the free disk and what each running machine holds, on a worker. The event loop reads only the results. */
#pragma once

#include "host.h"

/* Returns with the first measurement made. Free `disk` even after a failure. */
int disk_new(Host *host, Disk **disk, Error *error);
void disk_free(Disk *disk);

/* The next measurement begins at most `delay_ms` after the last one began, or as soon as it may. */
void disk_measure_within(Disk *disk, int64_t delay_ms);

void host_watch_disk(Hypervisor *self, int64_t slack_bytes);
int64_t host_machine_bytes(Hypervisor *self, const char *id);
int64_t host_written_bytes(Hypervisor *self, const char *id);
