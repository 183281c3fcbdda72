/* What folders that share files occupy on the disk. Everything here blocks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <deskd/id.h>

typedef struct FolderUse {
    char name[ID_SIZE];
    int64_t bytes;       /* its share */
    int64_t whole_bytes; /* as if it shared nothing, but without patches, which no guest writes */
} FolderUse;

/* Fills in what the files in each of these folders under `parent` occupy. For their shares, a file with several links
 * is split among them, and counts for none if it also has a link elsewhere. */
void folder_use_measure_all(const char *parent, FolderUse *uses, size_t count);
/* The same for one. */
FolderUse folder_use_measure(const char *parent, const char *name);
