/* A base: the memory file and the backing chain that a QEMU is launched on and can never exchange.
 *
 * It is the image's own, plus the shared layers of a large snapshot: a memory file in place of the image's, and frozen
 * overlays on top of its disk. Those never change. Every snapshot and machine that needs one has a hard link to it in
 * its own folder, so the filesystem counts the references, across crashes too. Everything here blocks. */
#pragma once

#include <stdbool.h>

#include "layer.h"

enum {
    BASE_MAX_FROZEN = 8
};

typedef struct Base {
    bool own_memory;
    unsigned frozen_count;
} Base;

/* The file of a chain's overlay, counting from the lowest. A machine writes to the one above its frozen ones. */
char *base_overlay_name(unsigned level, char name[NAME_SIZE]);

/* The files of the shared layers, lowest first; returns their number. Only the roles and names are filled in. */
size_t base_list(Base base, Layer layers[BASE_MAX_FROZEN + 1]);

/* Links the shared layers in the folder `from` into `to`. */
int base_link(Base base, const char *from, const char *to, Error *error);

/* Whether the machine in `folder` may freeze its overlay. Frozen overlays are never merged, so together they are kept
 * within the size of its disk. */
bool base_can_freeze(Base base, const char *folder, int64_t disk_bytes);

/* A name that two bases share only if they are the same files, for as long as those exist. An image's is its id. */
int base_identify(Base base, const char *image_id, const char *folder, char name[CHECKSUM_SIZE], Error *error);
