#include "library.h"

#include <errno.h>
#include <string.h>

#include <deskd/memory.h>

#include "images.h"

enum {
    LINGER_US = 10 * 1000 * 1000
};

struct Library {
    sd_event *event;
    Workers *chores;
    char *images_dir;
    char *data_dir; /* NULL until collecting starts */
    TAILQ_HEAD(, Build) builds;
};

Library *library_new(sd_event *event, Workers *chores, const char *images_dir)
{
    Library *library = NEW(Library);
    *library = (Library){.event = event, .chores = chores, .images_dir = text_new("%s", images_dir)};
    TAILQ_INIT(&library->builds);
    return library;
}

static void build_free(Build *build)
{
    TAILQ_REMOVE(&build->library->builds, build, link);
    sd_event_source_disable_unref(build->linger);
    close(build->hold_fd);
    free(build->folder);
    free(build);
}

static void drop_unused(Library *library)
{
    for (Build *build = TAILQ_FIRST(&library->builds), *next; build; build = next) {
        next = TAILQ_NEXT(build, link);
        if (build->users == 0)
            build_free(build);
    }
}

void library_free(Library *library)
{
    if (!library)
        return;
    drop_unused(library);
    free(library->images_dir);
    free(library->data_dir);
    free(library);
}

static void purge(void *job)
{
    const Library *library = job;
    images_purge(library->images_dir);
}

static void collect(void *job)
{
    const Library *library = job;
    AUTO_FREE char *images = realpath(library->images_dir, NULL);
    AUTO_FREE char *data = realpath(library->data_dir, NULL);
    if (images && data && strncmp(images, data, strlen(data)) == 0 && images[strlen(data)] == '/')
        images_retire_unused(images);
    purge(job);
}

void library_start_collecting(Library *library, const char *data_dir)
{
    if (!library->data_dir)
        library->data_dir = text_new("%s", data_dir);
    workers_submit(library->chores, collect, NULL, library);
}

static int on_linger_over(sd_event_source *source, uint64_t now_us, void *context)
{
    Build *build = context;
    Library *library = build->library;
    build_free(build);
    if (library->data_dir)
        workers_submit(library->chores, collect, NULL, library);
    return 0;
}

Build *build_share(Build *build)
{
    if (build) {
        build->users++;
        build->linger = sd_event_source_disable_unref(build->linger);
    }
    return build;
}

void build_release(Build *build)
{
    /* If there can be no timer, the loop has ended and library_free follows. */
    if (build && --build->users == 0)
        sd_event_add_time_relative(build->library->event, &build->linger, CLOCK_MONOTONIC, LINGER_US, 0, on_linger_over,
                                   build);
}

int library_acquire(Library *library, const char *id, Build **build, Error *error)
{
    Build *known;
    TAILQ_FOREACH (known, &library->builds, link) {
        if (text_equal(known->manifest.image.id, id)) {
            *build = build_share(known);
            return 0;
        }
    }

    AUTO_CLOSE int hold = images_hold(library->images_dir, id, error);
    if (hold < 0)
        return hold;
    Build *fresh = NEW(Build);
    *fresh = (Build){.library = library, .hold_fd = take_fd(&hold), .users = 1};
    fresh->folder = images_build_folder(library->images_dir, id);
    TAILQ_INSERT_TAIL(&library->builds, fresh, link);
    if (manifest_read(fresh->folder, MANIFEST_IMAGE, &fresh->manifest, error) < 0) {
        build_free(fresh);
        return error_set(error, error->code, "the image build %s cannot be used: %s", id, error->message);
    }
    *build = fresh;
    return 0;
}

int library_find(Library *library, const char *name, Image *image, Error *error)
{
    Manifest manifest;
    Build *build = NULL;
    if (images_find(library->images_dir, name, &manifest, error) < 0 ||
        library_acquire(library, manifest.image.id, &build, error) < 0)
        return -error->code;
    build_release(build);
    *image = manifest.image;
    return 0;
}

int library_list(Library *library, Image **images, size_t *count, Error *error)
{
    return images_list(library->images_dir, images, count, error);
}

int library_delete(Library *library, const char *name, Error *error)
{
    drop_unused(library);
    int result = images_delete(library->images_dir, name, error);
    /* Not after a refusal: the collector's lock would make the next try look as if the image were in use. */
    if (result == 0)
        workers_submit(library->chores, library->data_dir ? collect : purge, NULL, library);
    return result;
}
