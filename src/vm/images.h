/* The folder of images, which several processes may share.
 *
 *   DIR/NAME            a symbolic link to the name's newest build
 *   DIR/.builds/i-...   a build; whoever uses or is making it holds a shared flock on this folder */
#pragma once

#include "manifest.h"

/* For the caller to free. */
char *images_build_folder(const char *images_dir, const char *id);

/* The manifest of the newest build of `name`. Fails with ENOENT if there is none. */
int images_find(const char *images_dir, const char *name, Manifest *manifest, Error *error);

/* Every usable image, sorted by name, for the caller to free. */
int images_list(const char *images_dir, Image **images, size_t *count, Error *error);

/* Returns a descriptor that keeps a build from being removed. Fails with ENOEXEC if it is gone, and with EBUSY
 * if someone has it locked exclusively. */
int images_hold(const char *images_dir, const char *id, Error *error);

/* Makes the empty folder of a new build, and holds it. */
int images_begin(const char *images_dir, const char *id, Error *error);

/* Points `name` at a sealed build, atomically and durably. */
int images_publish(const char *images_dir, const char *name, const char *id, Error *error);

/* Whether a name points at the build. If that cannot be told, it is taken to. */
bool images_is_named(const char *images_dir, const char *id);

/* Removes `name` and retires all its builds. Fails with EBUSY, changing nothing, if one is held. */
int images_delete(const char *images_dir, const char *name, Error *error);

/* Retires the builds that no name points at and nobody holds. */
void images_retire_unused(const char *images_dir);

/* Frees the space of retired builds, which takes a while. */
void images_purge(const char *images_dir);
