/* Exports and imports, each on a worker of its own. */
#pragma once

#include <deskd/archive.h>
#include <deskd/hypervisor.h>

void host_export_archive(Hypervisor *self, const ArchiveRecord *record, const Source *source, bool with_build,
                         int socket, HypervisorDone done, void *context);
void host_open_archive(Hypervisor *self, int socket, ArchiveOpened done, void *context);
void host_unpack_archive(Hypervisor *self, OpenArchive *archive, const char *snapshot, const char *owner,
                         HypervisorDone done, void *context);
void host_close_archive(Hypervisor *self, OpenArchive *archive);
