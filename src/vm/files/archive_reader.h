/* Reads an archive that anyone may have written, in memory that does not grow with it. No name in it is used as a path:
 * its members must be exactly those that its header calls for, in order. Everything here blocks.
 *
 * A call fails with EBADMSG and the reason if the archive is damaged or is not what it says. */
#pragma once

#include "archive_header.h"

typedef struct ArchiveReader ArchiveReader;

/* `fd` stays the caller's. */
ArchiveReader *archive_reader_new(int fd);
void archive_reader_free(ArchiveReader *reader);

int archive_reader_header(ArchiveReader *reader, ArchiveHeader *header, Error *error);
/* Checks the next member, which must be that layer of `part`. Unless `to` is -1, writes it into that empty file,
 * leaving a hole for each block of zeros. */
int archive_reader_layer(ArchiveReader *reader, const ArchivePart *part, size_t index, int to, Error *error);
/* Checks that nothing follows. */
int archive_reader_end(ArchiveReader *reader, Error *error);
