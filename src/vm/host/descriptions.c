#include "descriptions.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/log.h>
#include <deskd/memory.h>

#include "machine.h"
#include "vm/files/images.h"

#define DESCRIPTION_FILE "description.json"
#define DRAFT_FILE "description.new"
#define TRANSIENT_FILE "transient"
#define DISCARDED_FILE "discarded"

enum {
    DESCRIPTION_MAX_BYTES = 64 * 1024
};

/* If that cannot be told, it is taken to have it. */
static bool lacks(const char *folder, const char *name)
{
    AUTO_FREE char *path = text_new("%s/%s", folder, name);
    return access(path, F_OK) < 0 && errno == ENOENT;
}

static bool is_lasting(const char *folder)
{
    AUTO_FREE char *marker = text_new("%s/" TRANSIENT_FILE, folder);
    return !lacks(folder, DESCRIPTION_FILE) || (!lacks(folder, MANIFEST_FILE) && access(marker, F_OK) < 0);
}

void discarded_list_make(const char *data_dir)
{
    Error exists;
    file_create_text(data_dir, DISCARDED_FILE, "", 0600, &exists);
}

int snapshot_mark_transient(const char *folder, Error *error)
{
    return file_create_text(folder, TRANSIENT_FILE, "", 0600, error);
}

void snapshot_mark_discarded(const char *data_dir, const char *folder)
{
    if (!is_lasting(folder))
        return;
    AUTO_FREE char *list = text_new("%s/" DISCARDED_FILE, data_dir);
    AUTO_CLOSE int fd = open(list, O_WRONLY | O_APPEND | O_CLOEXEC);
    /* The line break comes first, so that a line which a full disk cut short spoils no other. */
    if (fd < 0 || dprintf(fd, "\n%s", basename(folder)) < 0)
        log_message(LOG_WARNING, "cannot write to %s: %s", list, strerror(errno));
    AUTO_FREE char *manifest = text_new("%s/" MANIFEST_FILE, folder);
    unlink(manifest);
}

bool host_was_discarded(Hypervisor *self, const char *id)
{
    const Host *host = host_of(self);
    AUTO_FREE char *folder = host_snapshot_folder(host, id);
    AUTO_FREE char *path = text_new("%s/" DISCARDED_FILE, host->data_dir);
    FILE *list = lacks(folder, MANIFEST_FILE) ? fopen(path, "re") : NULL;
    if (!list)
        return false;
    bool found = false;
    for (char line[NAME_SIZE]; !found && fgets(line, sizeof(line), list);)
        found = strncmp(line, id, strlen(id)) == 0;
    fclose(list);
    return found;
}

typedef struct Writing {
    char *folder;
    char *text;
    Machine *machine; /* NULL for a snapshot */
} Writing;

static int replace_description(const Writing *writing, Error *error)
{
    const char *folder = writing->folder;
    AUTO_FREE char *draft = text_new("%s/" DRAFT_FILE, folder);
    AUTO_FREE char *path = text_new("%s/" DESCRIPTION_FILE, folder);
    unlink(draft);
    /* A machine does not outlive the page cache. */
    if (file_create_text(folder, DRAFT_FILE, writing->text, 0600, error) < 0 ||
        (!writing->machine && file_sync(folder, DRAFT_FILE, error) < 0))
        return -error->code;
    if (rename(draft, path) < 0)
        return error_from_errno(error, "cannot replace %s", path);
    return writing->machine ? 0 : file_sync(folder, ".", error);
}

static void write_description(void *job)
{
    Error error;
    if (replace_description(job, &error) < 0 && error.code != ENOENT)
        log_message(LOG_WARNING, "%s", error.message);
}

static void free_writing(void *job)
{
    AUTO_FREE Writing *writing = job;
    machine_unref(writing->machine);
    free(writing->folder);
    free(writing->text);
}

/* Each goes to the worker that the folder's removal passes through, so that it cannot write into that. */
void host_describe(Hypervisor *self, const char *id, const char *text)
{
    Host *host = host_of(self);
    Machine *machine = machine_find(host, id);
    if (!id_is(ID_SNAPSHOT, id) && !(machine && machine->status == MACHINE_RUNNING))
        return;
    Writing *writing = NEW(Writing);
    writing->folder = machine ? text_new("%s", machine->qemu.folder) : host_snapshot_folder(host, id);
    writing->text = text_new("%s", text);
    writing->machine = machine ? machine_ref(machine) : NULL;
    workers_submit(machine ? machine->worker : host->description_worker, write_description, free_writing, writing);
}

static char *read_description(const char *folder)
{
    Error ignored;
    AUTO_CLOSE int fd = file_open(folder, DESCRIPTION_FILE, &ignored);
    AUTO_FREE char *text = memory_zeroed(1, DESCRIPTION_MAX_BYTES + 1);
    return fd >= 0 && read(fd, text, DESCRIPTION_MAX_BYTES) >= 0 ? text_new("%s", text) : NULL;
}

static void find_image(const Host *host, const char *id, Found *found)
{
    Manifest build;
    if (images_read_build(host->images_dir, id, &build, &found->damage) == 0)
        found->image = build.image;
}

static Found survey_snapshot(const Host *host, const char *id, const char *folder)
{
    Found found = {.description = read_description(folder)};
    TEXT_COPY(found.id, id);
    AUTO_FREE char *path = text_new("%s/" MANIFEST_FILE, folder);
    struct stat status;
    if (stat(path, &status) == 0)
        found.made_at_ms = status.st_mtim.tv_sec * 1000;
    Manifest manifest;
    if (manifest_read(folder, MANIFEST_SNAPSHOT, &manifest, &found.damage) == 0) {
        found.size_bytes = manifest_disk_usage(folder, &manifest);
        find_image(host, manifest.image.id, &found);
    }
    return found;
}

Found *host_survey(Hypervisor *self, size_t *count)
{
    const Host *host = host_of(self);
    Found *all = NULL;
    *count = 0;
    AUTO_FREE IdList *snapshots = folder_list_ids(host->snapshots_dir, ID_SNAPSHOT);
    for (size_t i = 0; i < snapshots->count; i++) {
        AUTO_FREE char *folder = host_snapshot_folder(host, snapshots->ids[i]);
        if (!is_lasting(folder))
            continue;
        all = memory_grow(all, *count, sizeof(Found));
        all[(*count)++] = survey_snapshot(host, snapshots->ids[i], folder);
    }

    const Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link) {
        if (machine->qemu.process.pidfd < 0)
            continue;
        Found found = {.description = read_description(machine->qemu.folder)};
        TEXT_COPY(found.id, machine->id);
        find_image(host, machine->image_id, &found);
        all = memory_grow(all, *count, sizeof(Found));
        all[(*count)++] = found;
    }
    return all;
}
