/* deskd's side of the library in each QEMU: where QEMU finds it, and the deadline that it obeys. <deskd/preload.h> has
 * what the two agree on. Everything here blocks, but never waits for QEMU. */
#pragma once

#include <deskd/preload.h>

#include "account.h"
#include "process.h"

/* Gives the path from which QEMU loads the library, for the caller to free. With the embedded driver's folder as
 * `root`, that is a copy in there, since QEMU's user may be unable to read a build folder. */
int preload_provide(const char *root, char **path, Error *error);

/* LD_PRELOAD cannot hold every path. Gives one that it can and that leads to `path`, until it is released. */
typedef struct PreloadName {
    char *path;
    bool temporary;
} PreloadName;
int preload_name(const char *path, PreloadName *name, Error *error);
void preload_name_release(PreloadName *name);

/* Makes the deadline of a new machine in `folder`, which is DEADLINE_NONE. */
int preload_create_deadline(const Accounts *accounts, const char *folder, Error *error);

/* Fails unless the library at `path` is watching the deadline in `folder`. */
int preload_check(const char *path, const char *folder, Error *error);
/* Fills `error` for a QEMU that could not load it. */
int preload_error(const char *path, Error *error);

/* Replaces the deadline. Fails with ENOENT if the machine has none, because an older deskd launched it. */
int preload_write_deadline(const char *folder, int64_t deadline_ms, Error *error);

/* If the library has stopped `process` or may be about to, tells it to go on and returns true. After writing a later
 * deadline, call this until it returns false. It leaves a process that someone else has stopped as it is. */
bool preload_continue(const char *folder, const Process *process);
