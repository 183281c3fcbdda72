/* libvirt's notes on a running domain hold absolute paths, and it kills a QEMU whose monitor it does not find there. */
#pragma once

#include <stdbool.h>

/* If the embedded driver's notes on the machine in `folder` were written under another path than `data_dir`, corrects
 * them. Call it before the driver opens. A failure is logged. */
void moved_correct_paths(const char *data_dir, const char *root, const char *folder);

/* Whether that was done for the machine in `folder`. Its QEMU still knows its files by their old paths, so it cannot
 * open one again, as it must to make an overlay read-only. */
bool moved_since_launch(const char *folder);
