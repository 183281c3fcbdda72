#include "manifest.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/memory.h>

#include "files.h"

enum {
    MANIFEST_MAX_BYTES = 64 * 1024,
    NEWEST_FORMAT = 3,
};

static const char *const kind_names[] = {[MANIFEST_IMAGE] = "image", [MANIFEST_SNAPSHOT] = "snapshot"};

/* The oldest that can say it. A deskd that reads only format 1 may know nothing of the hardware description, and take
 * any for version 1. */
static int format_for(const Manifest *manifest)
{
    return manifest->base.patch_count > 0 ? 3 : hardware_version(manifest->hardware) > 1 ? 2 : 1;
}

static bool is_firmware(LayerRole role)
{
    return role == LAYER_FIRMWARE || role == LAYER_BOOT_ROM || role == LAYER_VIDEO_ROM;
}

bool manifest_needs(const Manifest *manifest, LayerRole role)
{
    if (role == LAYER_NETWORK)
        return manifest->kind == MANIFEST_SNAPSHOT && hardware_has(manifest->hardware, PART_NETWORK);
    if (manifest->kind == MANIFEST_SNAPSHOT)
        return layer_is_copied(role);
    if (role == LAYER_KERNEL || role == LAYER_INITRD)
        return hardware_has(manifest->hardware, PART_DIRECT_KERNEL);
    if (role == LAYER_FIRMWARE)
        return !hardware_has(manifest->hardware, PART_SEABIOS);
    if (is_firmware(role))
        return hardware_has(manifest->hardware, PART_OWN_SEABIOS) &&
               hardware_boot(manifest->hardware) == (role == LAYER_BOOT_ROM ? BOOT_KERNEL : BOOT_BIOS);
    return role != LAYER_PAGES && role != LAYER_FROZEN && role != LAYER_PATCH;
}

/* Fills in the roles and files that the manifest must have, in order. */
static void list_layers(Manifest *manifest)
{
    manifest->layer_count = base_list(manifest->base, manifest->layers);
    for (LayerRole role = 0; role < LAYER_ROLE_COUNT; role++)
        if (manifest_needs(manifest, role))
            manifest->layers[manifest->layer_count++] = layer_named(role);
}

const Layer *manifest_layer(const Manifest *manifest, LayerRole role)
{
    for (size_t i = manifest->layer_count; i > 0; i--)
        if (manifest->layers[i - 1].role == role)
            return &manifest->layers[i - 1];
    return NULL;
}

void manifest_fingerprint(const Manifest *manifest, char fingerprint[FINGERPRINT_SIZE])
{
    char text[ID_SIZE + MANIFEST_MAX_LAYERS * (NAME_SIZE + CHECKSUM_SIZE)];
    TEXT_COPY(text, manifest->image.id);
    for (const Layer *layer = manifest->layers; layer < manifest->layers + manifest->layer_count; layer++)
        text_format(text + strlen(text), sizeof(text) - strlen(text), " %s %s", layer->file, layer->checksum);
    id_fingerprint(text, fingerprint);
}

int64_t manifest_disk_usage(const char *folder, const Manifest *manifest)
{
    int64_t total = 0;
    for (size_t i = 0; i < manifest->layer_count; i++) {
        AUTO_FREE char *path = text_new("%s/%s", folder, manifest->layers[i].file);
        struct stat status;
        if (stat(path, &status) == 0)
            total += status.st_blocks * S_BLKSIZE;
    }
    return total;
}

void checksum_json(json_t *json, char checksum[CHECKSUM_SIZE])
{
    json_auto_t *rest = json_copy(json);
    json_object_del(rest, "checksum");
    AUTO_FREE char *text = memory_checked(json_dumps(rest, JSON_COMPACT | JSON_SORT_KEYS));
    checksum_bytes(text, strlen(text), checksum);
}

static json_t *layers_to_json(const Manifest *manifest)
{
    json_t *list = json_array();
    for (size_t i = 0; i < manifest->layer_count; i++) {
        const Layer *layer = &manifest->layers[i];
        json_array_append_new(list,
                              json_pack("{ss ss sI ss}", "role", layer_role_name(layer->role), "file", layer->file,
                                        "size", (json_int_t)layer->size, "checksum", layer->checksum));
    }
    return list;
}

static json_t *build_to_json(const Manifest *manifest)
{
    const Image *image = &manifest->image;
    return json_pack("{ss ss* ss ss ss sI sI sI sI sI sI}", "name", image->name, "workspace",
                     *image->workspace ? image->workspace : NULL, "family", image->family, "recipe", manifest->recipe,
                     "kernel_arguments", manifest->kernel_arguments, "vcpus", (json_int_t)image->shape.vcpus,
                     "memory_mib", (json_int_t)image->shape.memory_mib, "screen_width",
                     (json_int_t)image->shape.screen_width, "screen_height", (json_int_t)image->shape.screen_height,
                     "size_bytes", (json_int_t)image->size_bytes, "created_at_ms", (json_int_t)image->created_at_ms);
}

static json_t *cpuid_to_json(const Platform *platform)
{
    json_t *words = json_array();
    for (size_t i = 0; i < CPUID_WORD_COUNT; i++)
        json_array_append_new(words, json_integer(platform->cpuid[i]));
    return words;
}

json_t *manifest_to_json(const Manifest *manifest)
{
    const Platform *platform = &manifest->platform;
    json_auto_t *json = json_pack("{si ss ss ss ss ss so so}", "format", format_for(manifest), "kind",
                                  kind_names[manifest->kind], "image_id", manifest->image.id, "machine_type",
                                  platform->machine_type, "accel", platform->accel, "cpu", platform->cpu, "hardware",
                                  hardware_to_json(manifest->hardware), "layers", layers_to_json(manifest));
    if (!json || (manifest->kind == MANIFEST_IMAGE && json_object_set_new(json, "build", build_to_json(manifest)) < 0))
        return NULL;
    if (platform_uses_kvm(platform))
        json_object_set_new(json, "cpuid", cpuid_to_json(platform));
    char checksum[CHECKSUM_SIZE];
    checksum_json(json, checksum);
    json_object_set_new(json, "checksum", json_string(checksum));
    return json_incref(json);
}

int manifest_write(const char *folder, const Manifest *manifest, Error *error)
{
    json_auto_t *json = manifest_to_json(manifest);
    if (!json)
        return error_set(error, EINVAL, "a manifest's text must be UTF-8");
    AUTO_FREE char *text = memory_checked(json_dumps(json, JSON_INDENT(2)));
    return file_create_text(folder, MANIFEST_FILE, text, 0644, error);
}

int manifest_flush(const char *folder, const Manifest *manifest, Error *error)
{
    static const char *const rest[] = {MANIFEST_FILE, ".", ".."};
    int result = 0;
    for (size_t i = 0; result == 0 && i < manifest->layer_count; i++)
        result = file_sync(folder, manifest->layers[i].file, error);
    for (size_t i = 0; result == 0 && i < ARRAY_LENGTH(rest); i++)
        result = file_sync(folder, rest[i], error);
    return result;
}

int manifest_seal(const char *folder, Manifest *manifest, bool durable, Error *error)
{
    list_layers(manifest);
    for (Layer *layer = manifest->layers; layer < manifest->layers + manifest->layer_count; layer++)
        if (layer_describe(folder, layer, durable || manifest_needs(manifest, layer->role), error) < 0)
            return -error->code;

    if (manifest->kind == MANIFEST_IMAGE)
        manifest->image.size_bytes = manifest_disk_usage(folder, manifest);
    int result = manifest_write(folder, manifest, error);
    return result == 0 && durable ? manifest_flush(folder, manifest, error) : result;
}

static bool get_text(const json_t *object, const char *key, char *buffer, size_t size)
{
    const char *text = json_string_value(json_object_get(object, key));
    if (!text || strlen(text) >= size)
        return false;
    text_format(buffer, size, "%s", text);
    return true;
}

#define GET_TEXT(object, key, array) get_text(object, key, array, sizeof(array))

static bool get_count(const json_t *object, const char *key, int64_t *count)
{
    const json_t *value = json_object_get(object, key);
    *count = json_integer_value(value);
    return json_is_integer(value) && *count >= 0;
}

static bool has_text(const json_t *object, const char *key, const char *expected)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && text_equal(text, expected);
}

static unsigned count_layers(const json_t *list, LayerRole role)
{
    unsigned count = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        count += has_text(json_array_get(list, i), "role", layer_role_name(role));
    return count;
}

/* The list must be exactly the expected one: a layer that a start would pass over would corrupt the guest. */
static bool layers_from_json(const json_t *list, Manifest *manifest)
{
    if (manifest->kind == MANIFEST_SNAPSHOT)
        manifest->base = (Base){count_layers(list, LAYER_MEMORY) > 0, count_layers(list, LAYER_FROZEN),
                                count_layers(list, LAYER_PATCH)};
    if (manifest->base.frozen_count > STACK_MAX || manifest->base.patch_count > STACK_MAX)
        return false;
    list_layers(manifest);
    for (size_t i = 0; i < manifest->layer_count; i++) {
        const json_t *json = json_array_get(list, i);
        Layer *layer = &manifest->layers[i];
        if (!has_text(json, "role", layer_role_name(layer->role)) || !has_text(json, "file", layer->file) ||
            !get_count(json, "size", &layer->size) || !GET_TEXT(json, "checksum", layer->checksum))
            return false;
    }
    return json_array_size(list) == manifest->layer_count;
}

static bool build_from_json(const json_t *json, Manifest *manifest)
{
    Image *image = &manifest->image;
    GET_TEXT(json, "family", image->family);
    GET_TEXT(json, "workspace", image->workspace);
    return GET_TEXT(json, "name", image->name) && GET_TEXT(json, "recipe", manifest->recipe) &&
           GET_TEXT(json, "kernel_arguments", manifest->kernel_arguments) &&
           get_count(json, "vcpus", &image->shape.vcpus) && get_count(json, "memory_mib", &image->shape.memory_mib) &&
           get_count(json, "screen_width", &image->shape.screen_width) &&
           get_count(json, "screen_height", &image->shape.screen_height) &&
           get_count(json, "size_bytes", &image->size_bytes) && get_count(json, "created_at_ms", &image->created_at_ms);
}

static bool members_from_json(const json_t *json, Manifest *manifest)
{
    /* A word that the manifest lacks reads as 0, which asks nothing of the host. */
    for (size_t i = 0; i < CPUID_WORD_COUNT; i++)
        manifest->platform.cpuid[i] = (uint32_t)json_integer_value(json_array_get(json_object_get(json, "cpuid"), i));
    return has_text(json, "kind", kind_names[manifest->kind]) && GET_TEXT(json, "image_id", manifest->image.id) &&
           id_is(ID_IMAGE, manifest->image.id) && GET_TEXT(json, "machine_type", manifest->platform.machine_type) &&
           GET_TEXT(json, "accel", manifest->platform.accel) && GET_TEXT(json, "cpu", manifest->platform.cpu) &&
           (manifest->kind != MANIFEST_IMAGE || build_from_json(json_object_get(json, "build"), manifest));
}

int manifest_read(const char *folder, ManifestKind kind, Manifest *manifest, Error *error)
{
    AUTO_CLOSE int fd = file_open(folder, MANIFEST_FILE, error);
    if (fd < 0)
        return fd == -ENOENT ? error_set(error, ENOEXEC, "%s/" MANIFEST_FILE " is missing", folder) : fd;
    AUTO_FREE char *text = memory_zeroed(1, MANIFEST_MAX_BYTES);
    ssize_t size = read(fd, text, MANIFEST_MAX_BYTES);
    if (size < 0)
        return error_from_errno(error, "cannot read %s/" MANIFEST_FILE, folder);

    json_error_t fault;
    json_auto_t *json = json_loadb(text, (size_t)size, JSON_REJECT_DUPLICATES, &fault);
    if (!json)
        return error_set(error, ENOEXEC, "its manifest is damaged at line %d: %s", fault.line, fault.text);
    return manifest_from_json(json, kind, manifest, error);
}

int manifest_from_json(json_t *json, ManifestKind kind, Manifest *manifest, Error *error)
{
    json_int_t format = json_integer_value(json_object_get(json, "format"));
    if (format > NEWEST_FORMAT)
        return error_set(error, ENOEXEC, "it has format %lld, from a newer deskd; this one reads up to %d", format,
                         NEWEST_FORMAT);
    char checksum[CHECKSUM_SIZE];
    checksum_json(json, checksum);
    if (!has_text(json, "checksum", checksum))
        return error_set(error, ENOEXEC, "its manifest is damaged: the checksum differs");

    *manifest = (Manifest){.kind = kind};
    bool whole = format >= 1 && members_from_json(json, manifest);
    const json_t *hardware = json_object_get(json, "hardware");
    manifest->hardware = hardware_first(&manifest->platform);
    if (hardware && hardware_from_json(hardware, &manifest->hardware, error) < 0)
        return -ENOEXEC;
    manifest->image.has_network = hardware_has(manifest->hardware, PART_NETWORK);
    if (!whole || !layers_from_json(json_object_get(json, "layers"), manifest))
        return error_set(error, ENOEXEC, "its manifest does not describe a whole %s", kind_names[kind]);
    return 0;
}

int manifest_verify(const char *folder, const Manifest *manifest, bool thorough, Error *error)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < manifest->layer_count; i++) {
        const Layer *layer = &manifest->layers[i];
        result =
            layer_verify(folder, layer, thorough || layer_is_copied(layer->role) || is_firmware(layer->role), error);
    }
    return result;
}
