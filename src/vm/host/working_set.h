/* The pages that the desktops of one snapshot use. A restored spare takes their faults ahead, so that its desktop does
 * not: under KVM those are most of the time until a program first answers. Images, which workspaces share, have none:
 * it would tell one what another did. */
#pragma once

#include "vm/qemu/ram.h"

typedef struct Host Host;

typedef struct WorkingSet {
    PageSet read;
    PageSet written;
    unsigned start_samples; /* that were begun */
    unsigned timed_samples; /* counted apart, since an idle desktop may use these up */
} WorkingSet;

void working_set_add(WorkingSet *set, const WorkingSet *more);
void working_set_clear(WorkingSet *set);
/* Blocks. */
void working_set_touch(const WorkingSet *set, const Ram *ram);

/* Every second: learns from desktops that have run for a while, since they may be closed before the next start. */
void working_set_sample_due(Host *host);
/* At a start from `snapshot`: the first few times, learns from the desktop that has run on it for longest. */
void working_set_sample(Host *host, const char *snapshot);
