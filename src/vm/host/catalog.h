/* The images as the event loop knows them: a record for each name, and a lock on each build that this daemon uses.
 *
 * One worker does all reading, locking and removing in the images folder, in the order asked. So a build that was
 * looked up is locked before any later removal can take it. */
#pragma once

#include <sys/queue.h>

#include <deskd/hypervisor.h>
#include <deskd/workers.h>

typedef struct Catalog Catalog;

/* A build is locked against removal while it has users, and for a while after, so that it survives the gap between
 * being looked up and started from, or between the two machines of a reset. */
typedef struct Build {
    TAILQ_ENTRY(Build) link;
    Catalog *catalog;
    char id[ID_SIZE];
    unsigned users;
    bool locked;
    sd_event_source *linger;
    int lock_fd; /* the worker's */
} Build;

/* Reports a build that has lost its name or has been removed. */
typedef void (*BuildDropped)(void *context, const char *id);

/* Returns once the folder has been read. `files` frees the space of removed builds. The paths given
 * here and to catalog_start_collecting must outlast the catalog. */
int catalog_new(sd_event *event, Workers *files, const char *images_dir, BuildDropped dropped, void *context,
                Catalog **catalog, Error *error);
/* Waits for the work in flight and runs its callbacks. */
void catalog_drain(Catalog *catalog);
/* Every build must have been released, and `files` must still exist. Takes NULL. */
void catalog_free(Catalog *catalog);

/* hypervisor.h has the contracts of these five. */
int catalog_find(Catalog *catalog, const char *name, Image *image, Error *error);
int catalog_list(const Catalog *catalog, Image **images, size_t *count, Error *error);
void catalog_sync(Catalog *catalog, HypervisorDone done, void *context);
void catalog_remove(Catalog *catalog, const char *name, HypervisorDone done, void *context);
void catalog_name(Catalog *catalog, const char *name, const char *id, HypervisorDone done, void *context);

/* Unpins the snapshot in `folder` before any removal that is asked for later. It cannot fail, and `folder` must last
 * until `done`. */
void catalog_unpin(Catalog *catalog, const char *folder, HypervisorDone done, void *context);

/* From now on, removes builds that have no name and no user. Unless the images lie inside `data_dir`, only those that
 * were imported are this daemon's to tidy. Call it once all users have acquired theirs. */
void catalog_start_collecting(Catalog *catalog, const char *data_dir);

/* Adds a user to a build, which may not be locked yet. */
Build *catalog_acquire(Catalog *catalog, const char *id);
/* The same with build_lock, for start-up: it blocks. Leaves `*build` NULL if it fails. */
int catalog_acquire_now(Catalog *catalog, const char *id, Build **build, Error *error);

/* Fails with ENOEXEC if the build is gone, and with EBUSY if another process has it locked. `done` may be NULL. */
void build_lock(Build *build, HypervisorDone done, void *context);
/* Both take NULL. */
Build *build_share(Build *build);
void build_release(Build *build);
