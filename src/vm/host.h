/* The state behind the real Hypervisor, and the operations that make it up. All of it belongs to the event loop's
 * thread. hypervisor.h has the contract of each operation. */
#pragma once

#include <sys/queue.h>

#include <deskd/hypervisor.h>

#include "catalog.h"
#include "link.h"
#include "manifest.h"

typedef struct Machine Machine;
typedef struct Spares Spares;

/* A snapshot that exists. */
typedef struct Kept {
    TAILQ_ENTRY(Kept) link;
    char id[ID_SIZE];
    Build *build;             /* NULL if it is not known */
    char base[CHECKSUM_SIZE]; /* as base_identify names it */
    bool reusable;            /* false for the moment of a fork, until its copies have started */
} Kept;

typedef struct Host {
    Hypervisor hypervisor; /* first, so that one converts to the other */
    sd_event *event;
    char *data_dir;
    char *images_dir;
    char *snapshots_dir;
    Driver *driver;
    Link *link;
    Catalog *catalog;
    Spares *spares;
    Workers *chores; /* for work that waits only on files, and for deferred callbacks */
    TAILQ_HEAD(, Machine) machines;
    TAILQ_HEAD(, Kept) snapshots;
    bool swept; /* until then, an unknown domain may be one that is about to be adopted */
    bool closing;
} Host;

static inline Host *host_of(Hypervisor *hypervisor)
{
    return (Host *)hypervisor;
}

/* The host's memory, whoever holds it. */
HostRoom host_memory(void);

void host_start(Hypervisor *self, const char *machine, const Source *source, const char *hostname, HypervisorDone done,
                void *context);

void host_capture(Hypervisor *self, const char *machine, const char *snapshot, bool durable, CaptureDone done,
                  void *context);

void host_screenshot(Hypervisor *self, const char *machine, const Shot *wanted, ScreenshotDone done, void *context);

/* For the caller to free. */
char *host_snapshot_folder(const Host *host, const char *snapshot);
/* Notes that a snapshot exists, and holds its image's build for it. */
void host_keep_snapshot(Host *host, const char *snapshot, Build *build, const char *base, bool reusable);
/* NULL if there is none. */
Kept *host_find_snapshot(const Host *host, const char *snapshot);
void host_discard(Hypervisor *self, const char *snapshot);
/* Keeps the listed snapshots and removes the others. Returns false if it cannot tell which builds they all need. */
bool host_sweep_snapshots(Host *host, const char *const *snapshots, size_t count);
/* Lets go of every snapshot, and leaves their files. */
void host_forget_snapshots(Host *host);
