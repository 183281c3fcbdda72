/* Copying a folder as a stream in tar's format. deskctl and the agent each use both halves.
 *
 * Files, folders and links are copied with their permissions, but without set-uid or set-gid bits, owners or times.
 * No link is followed, so whatever the stream says, nothing outside the folder is read or written. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include <deskd/error.h>

/* Writes the file or folder that `fd` has open for reading, under `name`, which may be ".". What it cannot take it
 * names in the stream, for the unpacker to report. Fails only if `stream` does. */
int tree_pack(int fd, const char *name, FILE *stream, Error *error);

typedef struct TreeTarget {
    int folder;         /* may be O_PATH */
    bool is_new;        /* so it takes the mode of the entry "."; a folder that was there keeps its own */
    bool keeps_private; /* applies tree_keep_private to each file */
    /* Is told of each thing that is not copied. `path` is relative to the folder, and is any bytes. */
    void (*left_out)(void *context, const char *path, const char *reason);
    void *context;
} TreeTarget;

/* Reads `stream` to its end. A file or link replaces a file or link of its name, whole or not at all, if
 * tree_may_replace allows. Fails with EINVAL if the stream is malformed or cut short, or with ENOSPC; what has been
 * copied by then stays. */
int tree_unpack(FILE *stream, const TreeTarget *target, Error *error);

/* These two hold for the copy of a single file too. */

/* Whether the regular file `name`, whose status is `old`, may give way to one of `mode`; if not, errno says why. It
 * takes the right to write it, except that a read-only file may replace the user's own, so a copy can be repeated. */
bool tree_may_replace(int folder, const char *name, const struct stat *old, mode_t mode);
/* `mode`, but only the owner's part if it replaces a file of mode `old` that only its owner could use. */
mode_t tree_keep_private(mode_t mode, mode_t old);
