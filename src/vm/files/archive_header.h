/* archive.json, the first member of an archive. It describes all the others, so that an archive can be judged, and room
 * booked for it, before anything is written. */
#pragma once

#include <deskd/archive.h>

#include "manifest.h"

#define ARCHIVE_HEADER_FILE "archive.json"

enum {
    ARCHIVE_FORMAT = 1,
    ARCHIVE_HEADER_BYTES_MAX = 256 * 1024,
    ARCHIVE_EXTENTS_MAX = 16384, /* in the sparse map of a member that deskd writes */
};

/* A build or a snapshot. */
typedef struct ArchivePart {
    Manifest manifest;
    bool is_included;                        /* its layers are members */
    int64_t data_bytes[MANIFEST_MAX_LAYERS]; /* what each of those holds, less its holes */
} ArchivePart;

typedef struct ArchiveHeader {
    ArchiveRecord record;
    ArchivePart parts[2]; /* by ManifestKind, which is also their order */
} ArchiveHeader;

typedef struct MemberName {
    char text[2 * NAME_SIZE];
} MemberName;

MemberName archive_member_name(const ArchivePart *part, const Layer *layer);

json_t *archive_header_to_json(const ArchiveHeader *header);
/* Fails with ENOEXEC if it is from a newer deskd, and with EBADMSG if it is not one that deskd would write. */
int archive_header_from_json(json_t *json, ArchiveHeader *header, Error *error);
