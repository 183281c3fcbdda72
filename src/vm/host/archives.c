#include "archives.h"

#include <errno.h>

#include <deskd/memory.h>

#include "disk.h"
#include "snapshots.h"
#include "unpack.h"
#include "vm/files/archive_writer.h"
#include "vm/files/images.h"

typedef struct Export {
    const Host *host;
    ArchiveHeader header;
    Source source;
    int socket;
    HypervisorDone done;
    void *context;
    int result;
    Error error;
} Export;

/* What a start would find damaged is found before the first byte, while the client can still be told why. */
static int write_source(Export *export, Error *error)
{
    const Host *host = export->host;
    AUTO_FREE char *build = images_build_folder(host->images_dir, export->source.image_id);
    AUTO_FREE char *snapshot = host_snapshot_folder(host, export->source.snapshot);
    const char *folders[] = {[MANIFEST_IMAGE] = build, [MANIFEST_SNAPSHOT] = snapshot};
    AUTO_CLOSE int lock = images_lock(host->images_dir, export->source.image_id, error);
    if (lock < 0)
        return lock;
    for (ManifestKind kind = MANIFEST_IMAGE; kind <= (*export->source.snapshot ? MANIFEST_SNAPSHOT : MANIFEST_IMAGE);
         kind++) {
        ArchivePart *part = &export->header.parts[kind];
        if (manifest_read(folders[kind], kind, &part->manifest, error) < 0 ||
            (part->is_included && manifest_verify(folders[kind], &part->manifest, false, error) < 0))
            return -error->code;
    }
    return archive_write(&export->header, folders, export->socket, error);
}

static void run_export(void *job)
{
    Export *export = job;
    export->result = write_source(export, &export->error);
}

static void on_exported(void *job)
{
    AUTO_FREE Export *export = job;
    export->done(export->context, export->result < 0 ? &export->error : NULL);
}

void host_export_archive(Hypervisor *self, const ArchiveRecord *record, const Source *source, bool with_build,
                         int socket, HypervisorDone done, void *context)
{
    Export *export = NEW(Export);
    *export = (Export){host_of(self), {.record = *record}, *source, socket, done, .context = context};
    export->header.parts[MANIFEST_IMAGE].is_included = with_build;
    export->header.parts[MANIFEST_SNAPSHOT].is_included = *source->snapshot;
    workers_submit(export->host->archive_workers, run_export, on_exported, export);
}

typedef struct Import {
    OpenArchive archive; /* first, so that one converts to the other */
    Host *host;
    ArchiveReader *reader;
    ArchiveHeader header;
    Snapshot snapshot; /* has the build from the end of unpacking, even if its id is empty */
    char owner[NAME_SIZE];
    int64_t reserve_mib;
    int lock; /* keeps the build, until the catalog does */
    ArchiveOpened opened;
    HypervisorDone done;
    void *context;
    int result;
    Error error;
} Import;

static void free_import(void *job)
{
    AUTO_FREE Import *import = job;
    cleanup_close(&import->lock);
    archive_reader_free(import->reader);
}

void host_close_archive(Hypervisor *self, OpenArchive *archive)
{
    Import *import = (Import *)archive;
    build_release(import->snapshot.build);
    workers_submit(import->host->file_workers, free_import, NULL, import);
}

static int read_header(Import *import, Error *error)
{
    const Driver *driver = import->host->driver;
    const Manifest *build = &import->header.parts[MANIFEST_IMAGE].manifest;
    const ArchivePart *snapshot = &import->header.parts[MANIFEST_SNAPSHOT];
    if (archive_reader_header(import->reader, &import->header, error) < 0 ||
        platform_check(&build->platform, &driver->platform, error) < 0 ||
        (snapshot->is_included && platform_check(&snapshot->manifest.platform, &driver->platform, error) < 0) ||
        driver_check_machine_type(driver, build->platform.machine_type, error) < 0)
        return -error->code;
    import->archive = (OpenArchive){.record = import->header.record, .build = build->image};
    manifest_fingerprint(&snapshot->manifest, import->archive.contents);
    return 0;
}

static void run_opening(void *job)
{
    Import *import = job;
    import->result = read_header(import, &import->error);
}

static void on_opened(void *job)
{
    Import *import = job;
    if (import->result == 0) {
        import->opened(import->context, &import->archive, NULL);
        return;
    }
    import->opened(import->context, NULL, &import->error);
    free_import(import);
}

void host_open_archive(Hypervisor *self, int socket, ArchiveOpened done, void *context)
{
    Import *import = NEW(Import);
    *import = (Import){
        .host = host_of(self), .reader = archive_reader_new(socket), .lock = -1, .opened = done, .context = context};
    workers_submit(import->host->archive_workers, run_opening, on_opened, import);
}

static void run_unpacking(void *job)
{
    Import *import = job;
    const Host *host = import->host;
    AUTO_FREE char *folder = *import->snapshot.id ? host_snapshot_folder(host, import->snapshot.id) : NULL;
    Destination destination = {host->images_dir, import->owner,           host->snapshots_dir,
                               folder,           &host->driver->accounts, import->reserve_mib};
    import->result = import->lock = unpack(import->reader, &import->header, &destination, &import->error);
    if (import->result >= 0 && folder)
        import->result = snapshot_inspect(host, &import->snapshot, folder,
                                          &import->header.parts[MANIFEST_SNAPSHOT].manifest, &import->error);
}

static void on_locked(void *context, const Error *error)
{
    Import *import = context;
    if (import->result < 0)
        error = &import->error;
    if (*import->snapshot.id && !error)
        host_add_snapshot(import->host, &import->snapshot, import->archive.record.kind == ARCHIVE_OF_PUBLISHED);
    else if (*import->snapshot.id)
        host_discard(&import->host->hypervisor, import->snapshot.id);
    disk_measure_within(import->host->disk, 0);
    import->done(import->context, error);
}

/* Also after a failure, since giving a build up is what has the catalog collect it. */
static void on_unpacked(void *job)
{
    Import *import = job;
    import->snapshot.build = catalog_acquire(import->host->catalog, import->archive.build.id);
    build_lock(import->snapshot.build, on_locked, import);
}

void host_unpack_archive(Hypervisor *self, OpenArchive *archive, const char *snapshot, const char *owner,
                         HypervisorDone done, void *context)
{
    Import *import = (Import *)archive;
    import->snapshot.reusable = true;
    TEXT_COPY(import->snapshot.id, snapshot);
    TEXT_COPY(import->owner, owner);
    import->reserve_mib = self->disk_reserve_mib;
    import->done = done;
    import->context = context;
    workers_submit(import->host->archive_workers, run_unpacking, on_unpacked, import);
}
