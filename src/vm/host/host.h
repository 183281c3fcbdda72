/* The state behind the real Hypervisor. All of it belongs to the event loop's thread, but workers may read the paths.
 * hypervisor.h has the contract of each operation. */
#pragma once

#include <deskd/index.h>

#include "catalog.h"
#include "connection.h"

typedef struct Disk Disk;
typedef struct Machine Machine;
typedef struct Snapshot Snapshot;
typedef struct Spares Spares;

typedef struct Host {
    Hypervisor hypervisor; /* first, so that one converts to the other */
    sd_event *event;
    char *data_dir;
    char *images_dir;
    char *snapshots_dir;
    Driver *driver;
    Connection *connection;
    Catalog *catalog;
    Spares *spares;
    Workers *file_workers;   /* for work that waits only on files, and for deferred callbacks */
    Workers *freeze_workers; /* stop a machine whose own worker is busy */
    Workers *deadline_worker;
    Workers *description_worker;
    Workers *archive_workers; /* wait on clients, so there is one for each archive */
    TAILQ_HEAD(, Machine) machines;
    Index machine_names;    /* both names of each */
    unsigned launch_raises; /* of the bound on launches, since libvirt was connected */
    unsigned launch_count;  /* of those under way */
    LIST_HEAD(, Snapshot) snapshots;
    Index snapshot_names;
    NetworkSettings network_settings;
    bool swept; /* until then, an unknown domain may be one that is about to be adopted */
    bool closing;

    HostRoom room; /* the latest measurements */
    int64_t measured_at_ms;
    sd_event_source *tick;
    Disk *disk;
} Host;

static inline Host *host_of(Hypervisor *hypervisor)
{
    return (Host *)hypervisor;
}

/* NULL if there is none. */
static inline Snapshot *host_find_snapshot(const Host *host, const char *id)
{
    return index_first(&host->snapshot_names, id);
}

/* For the caller to free. */
static inline char *host_snapshot_folder(const Host *host, const char *snapshot)
{
    return text_new("%s/%s", host->snapshots_dir, snapshot);
}
