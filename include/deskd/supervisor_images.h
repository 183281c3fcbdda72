/* The images that a workspace can name: the host's, those that were built for it, and those that it has published.
 *
 * Of those that have one name, its own wins over the host's, and the newer of its own two. Another workspace's images
 * do not exist for it. */
#pragma once

#include <deskd/supervisor_leases.h>

typedef struct AnyImage {
    Image image;
    ImageFiles files;
} AnyImage;

AnyImage image_of_record(const LeaseRecord *published);

/* The one that `name`, which may be any text, means in the workspace. False, with the reason, if there is none or it is
 * damaged. */
bool supervisor_find_image(const Supervisor *supervisor, const Workspace *workspace, const char *name, AnyImage *found,
                           Refusal *refusal);
/* One for each name that the workspace can start, or with NULL every image of every owner. They are sorted by name,
 * owner and id, for the caller to free. */
int supervisor_list_images(const Supervisor *supervisor, const Workspace *workspace, AnyImage **images, size_t *count,
                           Error *error);

typedef struct ImageUse {
    int64_t desktops;
    int64_t states;
} ImageUse;

/* The live ones that came from any build of the image: those of `workspace`, or of all if that is NULL. */
ImageUse supervisor_image_use(const Supervisor *supervisor, const Workspace *workspace, const AnyImage *image);

/* The outcome is the new build's record. An earlier build of `name` closes in the same commit. */
void supervisor_publish(Supervisor *supervisor, const Caller *caller, Lease *desktop, const char *name, Reply reply);
/* Deletes what `name` means in the workspace; or unless `id` is NULL, the image of that name that has this id, though
 * another may hide it. Refused while a lease or a run uses it, and if it is the host's, to all but the operator. */
void supervisor_delete_image(Supervisor *supervisor, const Workspace *workspace, Role role, const char *name,
                             const char *id, Reply reply);

/* How many restored copies the workspace keeps waiting of whichever image has that name there. */
int64_t supervisor_ready_copies(const Supervisor *supervisor, const Workspace *workspace, const char *name);
void supervisor_keep_ready(Supervisor *supervisor, Workspace *workspace, const char *name, int64_t count, Reply reply);
