/* The snapshots that exist: capturing them, finding them again after a restart, and removing them. */
#pragma once

#include "machine.h"
#include "working_set.h"

typedef struct SharedFile {
    ino_t inode;
    int64_t bytes;
} SharedFile;

typedef struct Snapshot {
    char id[ID_SIZE];
    LIST_ENTRY(Snapshot) link;
    IndexEntry by_id;
    Build *build;                    /* that it was made on; NULL if that is not known */
    char base[CHECKSUM_SIZE];        /* as base_identify names it */
    char contents[FINGERPRINT_SIZE]; /* as manifest_fingerprint gives them */
    int64_t size_bytes;
    SharedFile shared[BASE_MAX_LAYERS]; /* the layers of its base; the rest are zeros */
    bool reusable;                      /* false for the moment of a fork, until its copies have started */
    WorkingSet working_set;
} Snapshot;

/* At start-up: keeps the listed ones and removes the others. Returns false if it cannot tell which builds they need. */
bool host_sweep_snapshots(Host *host, const char *const *ids, size_t count);
/* Pins the build of a sealed folder, and fills in what the record says of its files. It blocks. */
int snapshot_inspect(const Host *host, Snapshot *snapshot, const char *folder, const Manifest *manifest, Error *error);
/* Adds a new snapshot that was inspected, with a use of its build. An image's gets spares at once. */
void host_add_snapshot(Host *host, const Snapshot *snapshot, bool is_image);
/* Frees the record, and leaves the files. */
void snapshot_forget(Snapshot *snapshot);

void host_capture(Hypervisor *self, const char *machine, const char *snapshot, CaptureKind kind, CaptureDone done,
                  void *context);
void host_flush(Hypervisor *self, const char *snapshot, HypervisorDone done, void *context);
int64_t host_snapshot_bytes(Hypervisor *self, const char *id, const char *other_id);
bool host_snapshot_has(Hypervisor *self, const char *id, const char *contents);
void host_discard(Hypervisor *self, const char *id);
