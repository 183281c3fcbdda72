/* manifest.json, which says what the folder of an image's build or of a snapshot holds. It is written last, so a
 * folder without one is unfinished. */
#pragma once

#include <deskd/image.h>

#include "hardware.h"
#include "layer.h"

#define MANIFEST_FILE "manifest.json"

enum {
    MANIFEST_MAX_LAYERS = 24,
    RECIPE_SIZE = 129,
    KERNEL_ARGUMENTS_SIZE = 2048,
};

typedef enum ManifestKind {
    MANIFEST_IMAGE,
    MANIFEST_SNAPSHOT,
} ManifestKind;

typedef struct Manifest {
    ManifestKind kind;
    Platform platform;
    Hardware hardware;
    Layer layers[MANIFEST_MAX_LAYERS]; /* lowest first; a snapshot's lie on top of its image's */
    size_t layer_count;
    Base base;   /* which of a snapshot's layers are shared; an image has none */
    Image image; /* a snapshot has only the id */

    /* Only an image has these. */
    char recipe[RECIPE_SIZE];
    char kernel_arguments[KERNEL_ARGUMENTS_SIZE];
} Manifest;

/* Whether its kind and hardware call for a layer of its own in this role, apart from the shared ones of its base. */
bool manifest_needs(const Manifest *manifest, LayerRole role);

/* Describes the files that a manifest of this kind and base must have, which are finished, and writes the manifest.
 * With `durable`, all of it is on disk on return; without, shared layers get no checksum, since reading them would take
 * as long as the fork that they are for. An image's size is filled in. */
int manifest_seal(const char *folder, Manifest *manifest, bool durable, Error *error);

/* Puts a sealed folder on disk. */
int manifest_flush(const char *folder, const Manifest *manifest, Error *error);

/* Fails with ENOEXEC and the reason if the manifest is missing, damaged, newer or of another kind. */
int manifest_read(const char *folder, ManifestKind kind, Manifest *manifest, Error *error);

/* The parts of reading and sealing, for a manifest that travels in an archive. Its JSON is NULL if its text is not
 * UTF-8. */
int manifest_from_json(json_t *json, ManifestKind kind, Manifest *manifest, Error *error);
json_t *manifest_to_json(const Manifest *manifest);
int manifest_write(const char *folder, const Manifest *manifest, Error *error);
/* Of all but the member "checksum". */
void checksum_json(json_t *json, char checksum[CHECKSUM_SIZE]);

/* The same for two durable folders if they have the same layers, on the same build. */
void manifest_fingerprint(const Manifest *manifest, char fingerprint[FINGERPRINT_SIZE]);

/* Checks every layer's size, and the checksums of the firmware and of those that a start copies; with `thorough`, of
 * all. */
int manifest_verify(const char *folder, const Manifest *manifest, bool thorough, Error *error);

/* The topmost layer of `role`, or NULL. */
const Layer *manifest_layer(const Manifest *manifest, LayerRole role);

/* The bytes that the layers occupy on the host. */
int64_t manifest_disk_usage(const char *folder, const Manifest *manifest);
