/* The image builds that this daemon uses. Each is held against removal while it has users, and for a while after, so
 * that it survives the gap between being looked up and started from, or between the two machines of a reset. */
#pragma once

#include <sys/queue.h>

#include <deskd/workers.h>

#include "manifest.h"

typedef struct Library Library;

/* `folder` and `manifest` never change, so workers may read them. */
typedef struct Build {
    TAILQ_ENTRY(Build) link;
    Library *library;
    char *folder;
    Manifest manifest;
    int hold_fd;
    unsigned users;
    sd_event_source *linger;
} Build;

Library *library_new(sd_event *event, Workers *chores, const char *images_dir);
/* `chores` must be idle. */
void library_free(Library *library);

int library_find(Library *library, const char *name, Image *image, Error *error);
int library_list(Library *library, Image **images, size_t *count, Error *error);
int library_delete(Library *library, const char *name, Error *error);

/* Fails with ENOEXEC if the build is gone or its manifest is damaged. */
int library_acquire(Library *library, const char *id, Build **build, Error *error);
/* Both take NULL. */
Build *build_share(Build *build);
void build_release(Build *build);

/* From now on, removes superseded builds that nobody uses, provided that the images lie inside `data_dir`: elsewhere
 * they may be needed by a daemon that is not running. Call it once all users have acquired theirs. */
void library_start_collecting(Library *library, const char *data_dir);
