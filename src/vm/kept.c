/* The snapshots that exist, each holding the build that it was made on. */
#include <deskd/log.h>
#include <deskd/memory.h>

#include "spares.h"

char *host_snapshot_folder(const Host *host, const char *snapshot)
{
    return text_new("%s/%s", host->snapshots_dir, snapshot);
}

Kept *host_find_snapshot(const Host *host, const char *snapshot)
{
    Kept *kept;
    TAILQ_FOREACH (kept, &host->snapshots, link)
        if (text_equal(kept->id, snapshot))
            break;
    return kept;
}

static void forget(Host *host, Kept *kept)
{
    TAILQ_REMOVE(&host->snapshots, kept, link);
    build_release(kept->build);
    free(kept);
}

void host_keep_snapshot(Host *host, const char *snapshot, Build *build, const char *base, bool reusable)
{
    Kept *kept = NEW(Kept);
    kept->reusable = reusable;
    TEXT_COPY(kept->base, base);
    TEXT_COPY(kept->id, snapshot);
    kept->build = build_share(build);
    TAILQ_INSERT_TAIL(&host->snapshots, kept, link);
}

static void remove_folder(void *job)
{
    folder_remove(job);
}

void host_discard(Hypervisor *self, const char *snapshot)
{
    Host *host = host_of(self);
    Kept *kept = host_find_snapshot(host, snapshot);
    if (id_is(ID_SNAPSHOT, snapshot))
        workers_submit(host->chores, remove_folder, free, host_snapshot_folder(host, snapshot));
    if (kept && kept->build) {
        Source source;
        TEXT_COPY(source.image_id, build_id(kept->build));
        TEXT_COPY(source.snapshot, snapshot);
        spares_forget(host->spares, &source);
    }
    if (kept)
        forget(host, kept);
}

static bool take_back(Host *host, const char *snapshot)
{
    AUTO_FREE char *folder = host_snapshot_folder(host, snapshot);
    Manifest manifest;
    Build *build = NULL;
    char base[CHECKSUM_SIZE] = "";
    Error error;
    if (manifest_read(folder, MANIFEST_SNAPSHOT, &manifest, &error) < 0 ||
        catalog_acquire_now(host->catalog, manifest.image.id, &build, &error) < 0 ||
        base_identify(manifest.base, manifest.image.id, folder, base, &error) < 0)
        log_message(LOG_WARNING, "snapshot %s cannot be used: %s", snapshot, error.message);
    host_keep_snapshot(host, snapshot, build, base, true);
    build_release(build);
    return build != NULL;
}

bool host_sweep_snapshots(Host *host, const char *const *snapshots, size_t count)
{
    bool all_known = true;
    for (size_t i = 0; i < count; i++)
        if (id_is(ID_SNAPSHOT, snapshots[i]) && !host_find_snapshot(host, snapshots[i]) &&
            !take_back(host, snapshots[i]))
            all_known = false;

    AUTO_FREE IdList *present = folder_list_ids(host->snapshots_dir, ID_SNAPSHOT);
    for (size_t i = 0; i < present->count; i++)
        if (!host_find_snapshot(host, present->ids[i]))
            host_discard(&host->hypervisor, present->ids[i]);
    return all_known;
}

void host_forget_snapshots(Host *host)
{
    for (Kept *kept = TAILQ_FIRST(&host->snapshots), *next; kept; kept = next) {
        next = TAILQ_NEXT(kept, link);
        forget(host, kept);
    }
}
