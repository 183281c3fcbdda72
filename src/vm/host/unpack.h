/* Stores what an archive holds and the host lacks. It blocks.
 *
 * Until all of the archive has been checked, a new build lies under an id of its own and a snapshot is marked
 * transient. So the next start-up removes whatever a crash leaves. */
#pragma once

#include "vm/files/archive_reader.h"
#include "vm/qemu/account.h"

typedef struct Destination {
    const char *images_dir;
    const char *owner;           /* of a new build */
    const char *snapshots_dir;   /* has the snapshots whose layers can be shared */
    const char *snapshot_folder; /* to be made; NULL if the snapshot is only to be checked */
    const Accounts *accounts;
    int64_t reserve_mib;
} Destination;

/* Reads all that follows `header`. Returns a descriptor that locks the build, once all is on disk. A failure leaves
 * nothing; its code is ENOEXEC if the host lacks a build that the archive leaves out, or has another under its id. */
int unpack(ArchiveReader *reader, const ArchiveHeader *header, const Destination *destination, Error *error);
