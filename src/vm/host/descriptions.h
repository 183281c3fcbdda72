/* What is kept on disk for the day that the database is older than the folders.
 *
 *   DATA/{snapshots,machines}/ID/description.json   the supervisor's description of it
 *   DATA/snapshots/ID/transient                     marks a snapshot that is not durable
 *   DATA/discarded                                  the id of each other snapshot that was removed, one a line */
#pragma once

#include "host.h"

/* These three block. The first makes the list if there is none. The last makes a removal stand, even if the rest of it
 * is cut short. */
void discarded_list_make(const char *data_dir);
int snapshot_mark_transient(const char *folder, Error *error);
void snapshot_mark_discarded(const char *data_dir, const char *folder);

void host_describe(Hypervisor *self, const char *id, const char *text);
Found *host_survey(Hypervisor *self, size_t *count);
bool host_was_discarded(Hypervisor *self, const char *id);
