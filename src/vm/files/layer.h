/* Layers, the immutable files of an image or a snapshot, and the bases that they make up. Safe on any thread. */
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
    LAYER_FIRMWARE,
    LAYER_BOOT_ROM,  /* the option ROM that starts the kernel, under the name by which QEMU looks for it */
    LAYER_NETWORK,   /* what a snapshot's guest has from its gateway: addresses for names, and connections */
    LAYER_VIDEO_ROM, /* the video BIOS, likewise under QEMU's name for it */
    LAYER_PATCH,     /* many pages that differ from the memory below; machines map it privately */
    LAYER_ROLE_COUNT,
} LayerRole;

enum {
    CHECKSUM_SIZE = 33,
    LAYER_BLOCK_BYTES = 4096,
    STACK_MAX = 8, /* patches, or frozen overlays */
    BASE_MAX_LAYERS = 2 * STACK_MAX + 1,
};

typedef struct Layer {
    LayerRole role;
    char file[NAME_SIZE];
    int64_t size;
    char checksum[CHECKSUM_SIZE]; /* empty if it has none */
} Layer;

/* A role's name in manifests, which is also the name of a new layer's file. */
const char *layer_role_name(LayerRole role);

/* Whether a start copies it into the machine. QEMU opens the others itself. */
bool layer_is_copied(LayerRole role);

/* A layer of `role` with that role's name, yet to be described. */
Layer layer_named(LayerRole role);

/* Copies the file `from` into `folder` as a new layer, if that leaves `reserve_mib` of the disk free. */
int layer_copy(int from, const char *folder, LayerRole role, int64_t reserve_mib, Error *error);

/* Fills in the size of a layer's finished file in `folder` and, with `contents`, its checksum. */
int layer_describe(const char *folder, Layer *layer, bool contents, Error *error);

/* Fails with ENOEXEC if the file is missing or has another size, or with `contents`, another checksum. */
int layer_verify(const char *folder, const Layer *layer, bool contents, Error *error);

/* XXH3-128 in hexadecimal. It detects damage; the files' modes are what prevents forgery. */
void checksum_bytes(const void *bytes, size_t size, char checksum[CHECKSUM_SIZE]);

/* A layer's checksum, of bytes that come in rising order. Each piece begins at a multiple of LAYER_BLOCK_BYTES and
 * ends at one, or at the end of the file. What is left out counts as zeros. Ending it frees it. */
typedef struct XXH3_state_s LayerSum;
LayerSum *layer_sum_begin(void);
void layer_sum_add(LayerSum *sum, const char *bytes, int64_t size, int64_t offset);
void layer_sum_end(LayerSum *sum, char checksum[CHECKSUM_SIZE]);
/* Of at most one block. */
bool block_is_zeros(const char *bytes, size_t size);

/* Whether they have the same name and contents. One without a checksum is like no other. */
bool layer_equals(const Layer *a, const Layer *b);

/* A base: the layers that a snapshot shares with its copies, on top of its image's. They never change. Every snapshot
 * and machine that needs one has a hard link to it in its own folder, so the filesystem counts the references, across
 * crashes too. */
typedef struct Base {
    bool own_memory; /* a memory file in place of the image's, which only formats 1 and 2 began */
    unsigned frozen_count;
    unsigned patch_count;
} Base;

/* The file of a chain's overlay or of a patch, counting from the lowest. */
char *base_overlay_name(unsigned level, char name[NAME_SIZE]);
char *base_patch_name(unsigned level, char name[NAME_SIZE]);

/* The files of the shared layers, lowest first; returns their number. Only the roles and names are filled in. */
size_t base_list(Base base, Layer layers[BASE_MAX_LAYERS]);

/* Links the shared layers in the folder `from` into `to`. */
int base_link(Base base, const char *from, const char *to, Error *error);

/* The part that a QEMU is launched on and can never exchange. */
Base base_at_launch(Base base);

/* A name that two bases share only if that part is the same files, for as long as those exist. An image's is its id. */
int base_identify(Base base, const char *image_id, const char *folder, char name[CHECKSUM_SIZE], Error *error);

/* The sizes of the patches or of the frozen overlays, lowest first, and of one that is to go on top. */
typedef struct Stack {
    int64_t bytes[STACK_MAX];
    unsigned count;
    int64_t new_bytes;
} Stack;

/* How many stay as they are. The others are to be merged into the new one, so that there are at most STACK_MAX, which
 * are no larger than `max_bytes` together unless there is only one. */
unsigned stack_layers_to_keep(const Stack *stack, int64_t max_bytes);
