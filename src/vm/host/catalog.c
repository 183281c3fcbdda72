#include "catalog.h"

#include <string.h>
#include <sys/inotify.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "vm/files/images.h"

enum {
    LINGER_US = 10 * 1000 * 1000,
    MAX_AGE_MS = 5000, /* inotify misses a new mount, and what another host writes to a network filesystem */
};

struct Catalog {
    sd_event *event;
    Workers *worker;
    Workers *files;
    const char *images_dir;
    const char *data_dir; /* NULL until collecting starts */
    BuildDropped dropped;
    void *context;
    int inotify_fd; /* -1 if the host has none to give */
    sd_event_source *changes;
    ImageScan scan;
    int64_t scanned_at_ms;
    unsigned scans_pending;
    bool wants_collecting;
    TAILQ_HEAD(, Build) builds;
};

/* A job of the worker. */
typedef struct Task {
    Catalog *catalog;
    Build *build;   /* to lock */
    char *removing; /* a name to remove before the scan */
    char *naming;   /* or one to give to the build `named` */
    char named[ID_SIZE];
    bool collects; /* before the scan */
    const char *unpinning;
    ImageScan scan;
    int result;
    Error error;
    HypervisorDone done;
    void *context;
} Task;

static void submit(const Task *task, JobStep work, JobStep done)
{
    workers_submit(task->catalog->worker, work, done, memory_duplicate(task, sizeof(Task)));
}

static void report(void *job)
{
    AUTO_FREE Task *task = job;
    if (task->done)
        task->done(task->context, task->result < 0 ? &task->error : NULL);
}

/* Records */

static void purge(void *images_dir)
{
    images_purge(images_dir);
}

/* The recorded builds stay even if they have just lost their names, since the event loop may be handing one out. The
 * records cannot change meanwhile: no other scan was pending when this one was asked for. */
static void retire_unused(const Catalog *catalog)
{
    AUTO_FREE char *images = realpath(catalog->images_dir, NULL);
    AUTO_FREE char *data = realpath(catalog->data_dir, NULL);
    bool is_own = images && data && strncmp(images, data, strlen(data)) == 0 && images[strlen(data)] == '/';
    images_retire_unused(catalog->images_dir, &catalog->scan, !is_own);
}

static void scan_folder(void *job)
{
    Task *task = job;
    const Catalog *catalog = task->catalog;
    if (task->removing)
        task->result = images_delete(catalog->images_dir, task->removing, &task->error);
    if (task->naming)
        task->result = images_publish(catalog->images_dir, task->naming, task->named, &task->error);
    if (task->collects)
        retire_unused(catalog);
    images_protect(catalog->images_dir);
    images_scan(catalog->images_dir, catalog->inotify_fd, &task->scan);
}

static void report_differences(const Catalog *catalog, const ImageScan *old, const ImageScan *new)
{
    for (const Image *image = new->images; image < new->images + new->count; image++) {
        const Image *before = image_scan_find(old, image_key(image->name, image->workspace).text);
        if (image->status == IMAGE_DAMAGED && !(before && text_equal(before->damage.message, image->damage.message)))
            log_message(LOG_WARNING, "%s", image->damage.message);
    }
    for (size_t i = 0; old->builds && i < old->builds->count; i++) {
        const char *id = old->builds->ids[i];
        if (!id_list_has(new->builds, id) || (image_scan_names(old, id) && !image_scan_names(new, id)))
            catalog->dropped(catalog->context, id);
    }
}

static void collect_if_wanted(Catalog *catalog);

static void on_scanned(void *job)
{
    Task *task = job;
    Catalog *catalog = task->catalog;
    ImageScan old = catalog->scan;
    catalog->scan = task->scan;
    catalog->scans_pending--;
    report_differences(catalog, &old, &catalog->scan);
    image_scan_clear(&old);

    bool removed = task->removing && task->result == 0;
    if (removed || task->collects)
        workers_submit(catalog->files, purge, free, text_new("%s", catalog->images_dir));
    catalog->wants_collecting |= removed || task->naming;
    collect_if_wanted(catalog);
    free(task->removing);
    free(task->naming);
    report(task);
}

static void scan(const Task *task)
{
    task->catalog->scans_pending++;
    task->catalog->scanned_at_ms = clock_ms(CLOCK_MONOTONIC);
    submit(task, scan_folder, on_scanned);
}

static void collect_if_wanted(Catalog *catalog)
{
    if (!catalog->wants_collecting || !catalog->data_dir || catalog->scans_pending > 0)
        return;
    catalog->wants_collecting = false;
    scan(&(Task){.catalog = catalog, .collects = true});
}

void catalog_start_collecting(Catalog *catalog, const char *data_dir)
{
    catalog->data_dir = data_dir;
    catalog->wants_collecting = true;
    collect_if_wanted(catalog);
}

/* Empties the queue of events. */
static bool has_changed(const Catalog *catalog)
{
    char events[4096];
    bool changed = false;
    while (read(catalog->inotify_fd, events, sizeof(events)) > 0)
        changed = true;
    return changed;
}

static int on_change(sd_event_source *source, int fd, uint32_t events, void *context)
{
    if (has_changed(context))
        scan(&(Task){.catalog = context});
    return 0;
}

static void wait_for_turn(void *job)
{
}

void catalog_sync(Catalog *catalog, HypervisorDone done, void *context)
{
    Task task = {.catalog = catalog, .done = done, .context = context};
    if (has_changed(catalog) || !catalog->scan.watched ||
        clock_ms(CLOCK_MONOTONIC) - catalog->scanned_at_ms > MAX_AGE_MS)
        scan(&task);
    else if (catalog->scans_pending > 0)
        submit(&task, wait_for_turn, report);
    else
        done(context, NULL);
}

static void lock_for_a_while(Catalog *catalog, const char *id)
{
    Build *build = catalog_acquire(catalog, id);
    if (!build->locked)
        build_lock(build, NULL, NULL);
    build_release(build);
}

int catalog_find(Catalog *catalog, const char *name, Image *image, Error *error)
{
    const Image *found = image_scan_find(&catalog->scan, name);
    if (!found)
        return images_error_missing(catalog->images_dir, name, error);
    *image = *found;
    if (found->status == IMAGE_DAMAGED)
        return error_set(error, found->damage.code, "%s", found->damage.message);
    lock_for_a_while(catalog, found->id);
    return 0;
}

int catalog_list(const Catalog *catalog, Image **images, size_t *count, Error *error)
{
    const ImageScan *scan = &catalog->scan;
    if (scan->failure.code)
        return error_set(error, scan->failure.code, "%s", scan->failure.message);
    *images = memory_zeroed(scan->count + 1, sizeof(Image));
    *count = 0;
    for (size_t i = 0; i < scan->count; i++)
        if (scan->images[i].status == IMAGE_READY)
            (*images)[(*count)++] = scan->images[i];
    return 0;
}

/* Builds */

static void lock(void *job)
{
    Task *task = job;
    Build *build = task->build;
    if (build->lock_fd < 0)
        task->result = build->lock_fd = images_lock(task->catalog->images_dir, build->id, &task->error);
}

static void on_locked(void *job)
{
    Task *task = job;
    task->build->locked = task->result >= 0;
    report(task);
}

void build_lock(Build *build, HypervisorDone done, void *context)
{
    submit(&(Task){.catalog = build->catalog, .build = build, .done = done, .context = context}, lock, on_locked);
}

static void unpin(void *job)
{
    const Task *task = job;
    images_unpin(task->catalog->images_dir, task->unpinning);
}

void catalog_unpin(Catalog *catalog, const char *folder, HypervisorDone done, void *context)
{
    submit(&(Task){.catalog = catalog, .unpinning = folder, .done = done, .context = context}, unpin, report);
}

static void unlock(void *job)
{
    const Build *build = job;
    cleanup_close(&build->lock_fd);
}

/* It is freed behind the worker's other jobs, which may name it. */
static void drop(Build *build)
{
    TAILQ_REMOVE(&build->catalog->builds, build, link);
    sd_event_source_disable_unref(build->linger);
    workers_submit(build->catalog->worker, unlock, free, build);
}

static int on_linger_over(sd_event_source *source, uint64_t now_us, void *context)
{
    Catalog *catalog = ((Build *)context)->catalog;
    drop(context);
    catalog->wants_collecting = true;
    collect_if_wanted(catalog);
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
    /* If there can be no timer, the loop has ended and catalog_free follows. */
    if (build && --build->users == 0)
        sd_event_add_time_relative(build->catalog->event, &build->linger, CLOCK_MONOTONIC, LINGER_US, 0, on_linger_over,
                                   build);
}

Build *catalog_acquire(Catalog *catalog, const char *id)
{
    Build *build;
    TAILQ_FOREACH (build, &catalog->builds, link)
        if (text_equal(build->id, id))
            return build_share(build);
    build = memory_duplicate(&(Build){.catalog = catalog, .users = 1, .lock_fd = -1}, sizeof(Build));
    TEXT_COPY(build->id, id);
    TAILQ_INSERT_HEAD(&catalog->builds, build, link);
    return build;
}

static void copy_error(void *context, const Error *error)
{
    if (error)
        *(Error *)context = *error;
}

int catalog_acquire_now(Catalog *catalog, const char *id, Build **build, Error *error)
{
    *build = catalog_acquire(catalog, id);
    if (!(*build)->locked) {
        build_lock(*build, copy_error, error);
        catalog_drain(catalog);
    }
    if ((*build)->locked)
        return 0;
    build_release(*build);
    *build = NULL;
    return -error->code;
}

/* A build without users must not block the removal, so its lock is given up. It is locked again afterwards, since it
 * may be another image's, with a start about to use it. */
void catalog_remove(Catalog *catalog, const char *name, HypervisorDone done, void *context)
{
    AUTO_FREE char(*ids)[ID_SIZE] = NULL;
    size_t count = 0;
    FOR_EACH_SAFELY (Build, build, &catalog->builds, link) {
        if (build->users > 0)
            continue;
        ids = memory_grow(ids, count, ID_SIZE);
        memcpy(ids[count++], build->id, ID_SIZE);
        drop(build);
    }
    scan(&(Task){.catalog = catalog, .removing = text_new("%s", name), .done = done, .context = context});
    for (size_t i = 0; i < count; i++)
        lock_for_a_while(catalog, ids[i]);
}

void catalog_name(Catalog *catalog, const char *name, const char *id, HypervisorDone done, void *context)
{
    Task task = {.catalog = catalog, .naming = text_new("%s", name), .done = done, .context = context};
    TEXT_COPY(task.named, id);
    scan(&task);
}

int catalog_new(sd_event *event, Workers *files, const char *images_dir, BuildDropped dropped, void *context,
                Catalog **catalog, Error *error)
{
    Workers *worker;
    if (workers_new(event, "vm-images", 1, &worker, error) < 0)
        return -error->code;
    Catalog *self = *catalog = NEW(Catalog);
    *self = (Catalog){.event = event, .worker = worker, .files = files, .dropped = dropped, .context = context};
    self->images_dir = images_dir;
    TAILQ_INIT(&self->builds);
    self->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (self->inotify_fd >= 0)
        sd_event_add_io(event, &self->changes, self->inotify_fd, EPOLLIN, on_change, self);
    scan(&(Task){.catalog = self});
    catalog_drain(self);
    return 0;
}

void catalog_drain(Catalog *catalog)
{
    workers_drain(catalog->worker);
}

void catalog_free(Catalog *catalog)
{
    if (!catalog)
        return;
    FOR_EACH_SAFELY (Build, build, &catalog->builds, link)
        drop(build);
    workers_free(catalog->worker);
    sd_event_source_disable_unref(catalog->changes);
    cleanup_close(&catalog->inotify_fd);
    image_scan_clear(&catalog->scan);
    free(catalog);
}
