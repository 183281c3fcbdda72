/* The folder of images, which several processes may share.
 *
 *   DIR/NAME            a symbolic link to the name's newest build
 *   DIR/NAME@WORKSPACE  the same for an image that only this workspace has
 *   DIR/.builds/i-...   a build; whoever uses or is making it holds a shared flock on this folder
 *   DIR/.builds/i-.../pins/   what keeps it for snapshots, whether or not their daemon runs: see images_pin
 *
 * Each `name` here is that of a link, as image_key gives it. */
#pragma once

#include "files.h"
#include "manifest.h"

/* What the folder held at one moment. */
typedef struct ImageScan {
    Image *images; /* sorted by name, and then by owner */
    size_t count;
    IdList *builds; /* with or without a name */
    bool watched;   /* any change since is sure to be reported */
    Error failure;  /* the code is 0 unless the folder could not be listed */
} ImageScan;

/* For the caller to free. */
char *images_build_folder(const char *images_dir, const char *id);

/* The manifest of the newest build of `name`. Fails with ENOENT if there is none. */
int images_find(const char *images_dir, const char *name, Manifest *manifest, Error *error);

/* Fills `error` for a name that does not exist. */
int images_error_missing(const char *images_dir, const char *name, Error *error);
/* Fails with ENOEXEC if the build is gone or its manifest is damaged. */
int images_read_build(const char *images_dir, const char *id, Manifest *manifest, Error *error);

/* Reads the folder, and has `inotify_fd` report its next change. A missing folder is an empty one. */
void images_scan(const char *images_dir, int inotify_fd, ImageScan *scan);
void image_scan_clear(ImageScan *scan);
/* The image of that name, or NULL. */
const Image *image_scan_find(const ImageScan *scan, const char *name);
/* Whether a name pointed at the build. */
bool image_scan_names(const ImageScan *scan, const char *id);

/* Returns a descriptor that keeps a build from being removed. Fails with ENOEXEC if it is gone, and with EBUSY
 * if someone has it locked exclusively. */
int images_lock(const char *images_dir, const char *id, Error *error);

/* Keeps a build, which the caller has locked, for as long as the snapshot in `folder` exists. The snapshot gets a hard
 * link to a file of the build, so the filesystem counts them wherever they are moved and however they are deleted. From
 * another filesystem, the build gets a symbolic link to the snapshot instead, which stays until images_unpin. */
int images_pin(const char *images_dir, const char *id, const char *folder, Error *error);
/* Call it before the snapshot's manifest is removed. */
void images_unpin(const char *images_dir, const char *folder);

/* Makes the folder of a new build, and locks it likewise. */
int images_begin(const char *images_dir, const char *id, Error *error);

/* The same for one that comes from an archive. */
int images_begin_import(const char *images_dir, const char *id, Error *error);

/* Points `name` at a sealed build, atomically and durably. */
int images_publish(const char *images_dir, const char *name, const char *id, Error *error);

/* Whether a name points at the build. If that cannot be told, it is taken to. */
bool images_is_named(const char *images_dir, const char *id);

/* Removes `name` and retires all its builds. Fails with EBUSY, changing nothing, if one is locked or pinned. */
int images_delete(const char *images_dir, const char *name, Error *error);

/* Retires the builds that no name points at, now or in `earlier`, and that are neither locked nor pinned. One that
 * was made before there were pins is left to images_delete. */
void images_retire_unused(const char *images_dir, const ImageScan *earlier, bool only_imported);

/* Takes from QEMU's group the right to write the builds' memory files, which an older deskd gave it. A failure is left
 * for the start that needs the file to report. */
void images_protect(const char *images_dir);

/* Frees the space of retired builds, which takes a while. */
void images_purge(const char *images_dir);
