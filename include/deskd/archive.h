/* An archive: a state or an image as one file. docs/archives.md has the format. */
#pragma once

#include <deskd/records.h>

/* How many may be in progress. Each takes a thread and a few MiB. */
enum {
    WORKSPACE_EXPORTS_MAX = 4,
    HOST_EXPORTS_MAX = 16,
    HOST_IMPORTS_MAX = 16,
};

typedef enum ArchiveKind {
    ARCHIVE_OF_BUILT, /* the only one without a snapshot */
    ARCHIVE_OF_PUBLISHED,
    ARCHIVE_OF_STATE,
} ArchiveKind;

/* What an archive is of, as the API of the host that wrote it showed that. An image's `id` is its `image_id`. */
typedef struct ArchiveRecord {
    ArchiveKind kind;
    char id[ID_SIZE];
    char image[NAME_SIZE];
    char image_id[ID_SIZE];
    char built_for[NAME_SIZE]; /* the workspace that its build is private to, or empty */
    char name[TITLE_SIZE];     /* these two are a state's */
    char labels[LABELS_SIZE];
} ArchiveRecord;

/* One that is being imported, as its header describes it. */
typedef struct OpenArchive {
    ArchiveRecord record;
    Image build;
    char contents[FINGERPRINT_SIZE]; /* of its snapshot */
} OpenArchive;
