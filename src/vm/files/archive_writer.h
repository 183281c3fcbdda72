/* Writes an archive, in memory that does not grow with it. Everything here blocks. */
#pragma once

#include "archive_header.h"

/* Writes the included parts of `header` from their `folders` into `fd`, and fills in their `data_bytes`. Fails with
 * ENOEXEC if a layer is damaged. Only a success ends the zstd frame. */
int archive_write(ArchiveHeader *header, const char *const folders[2], int fd, Error *error);
