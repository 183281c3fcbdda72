/* One immutable file of an image or a snapshot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <deskd/error.h>
#include <deskd/text.h>

typedef enum LayerRole {
    LAYER_MEMORY,  /* all of the guest's RAM, sparse; machines map it privately */
    LAYER_PAGES,   /* the pages that differ from the memory below */
    LAYER_DISK,    /* a raw disk, which machines share read-only */
    LAYER_FROZEN,  /* a qcow2 file over the disk below, which machines share read-only */
    LAYER_OVERLAY, /* a qcow2 file over the disk below; each machine gets a copy */
    LAYER_DEVICES, /* QEMU's device state */
    LAYER_KERNEL,
    LAYER_INITRD,
    LAYER_ROLE_COUNT,
} LayerRole;

enum {
    CHECKSUM_SIZE = 33
};

typedef struct Layer {
    LayerRole role;
    char file[NAME_SIZE];
    int64_t size;
    char checksum[CHECKSUM_SIZE]; /* empty if it has none */
} Layer;

/* A role's name in manifests, which is also the name of a new layer's file. */
const char *layer_role_name(LayerRole role);

/* A layer of `role` with that role's name, yet to be described. */
Layer layer_named(LayerRole role);

/* Fills in the size of a layer's finished file in `folder` and, with `contents`, its checksum. */
int layer_describe(const char *folder, Layer *layer, bool contents, Error *error);

/* Fails with ENOEXEC if the file is missing or has another size, or with `contents`, another checksum. */
int layer_verify(const char *folder, const Layer *layer, bool contents, Error *error);

/* XXH3-128 in hexadecimal. It detects damage; the files' modes are what prevents forgery. */
void checksum_bytes(const void *bytes, size_t size, char checksum[CHECKSUM_SIZE]);
