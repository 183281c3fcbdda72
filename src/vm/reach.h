/* Lets QEMU's user reach folders that lie in a private one, such as a home, without changing anybody's permissions.
 *
 * QEMU inherits the mount namespace of the thread that launches it. That thread gets one of its own, in which each
 * ancestor that bars the way is covered by a tmpfs and the wanted folders are bound back at the same paths. The rest of
 * the process, and of the host, sees no change. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "account.h"

enum {
    REACH_MAX_FOLDERS = 4
};

typedef int (*ReachStep)(void *context, Error *error);

/* The length of the shortest ancestor of the real path `folder` that a member of `group` cannot enter, or 0. */
size_t reach_find_barrier(const char *folder, gid_t group);

/* Runs `step` where QEMU can reach `folders`, which are real paths ending with NULL, and where a /dev/kvm that is
 * closed to QEMU does not work. If that is so already, this is a plain call; otherwise it takes root. */
int reach_run(const char *const *folders, const Accounts *accounts, ReachStep step, void *context, Error *error);
