/* The checksums of the large files that this process has read, so that eight copies do not read a layer eight times.
 * A file counts as the same while its inode, size and time of change are. Safe on any thread. */
#pragma once

#include <sys/stat.h>

#include "layer.h"

/* Gives a file's checksum and returns true, waiting if another thread is reading it. After false, the caller reads the
 * file and must call memo_store. */
bool memo_recall(const struct stat *file, char checksum[CHECKSUM_SIZE]);

/* `checksum` is NULL if the file could not be read. */
void memo_store(const struct stat *file, const char *checksum);
