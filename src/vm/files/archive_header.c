#include "archive_header.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include <deskd/memory.h>

#define LAYER_BYTES_MAX (INT64_C(4) << 40)
#define YEAR_10000_MS INT64_C(253402300800000)

enum {
    VCPUS_MAX = 255,
    SCREEN_SIDE_MAX = 4096,
};

static const char *const archive_kinds[] = {
    [ARCHIVE_OF_BUILT] = "built", [ARCHIVE_OF_PUBLISHED] = "published", [ARCHIVE_OF_STATE] = "state", NULL};
static const char *const part_names[] = {[MANIFEST_IMAGE] = "build", [MANIFEST_SNAPSHOT] = "snapshot"};

MemberName archive_member_name(const ArchivePart *part, const Layer *layer)
{
    MemberName name;
    TEXT_FORMAT(name.text, "%s/%s", part_names[part->manifest.kind], layer->file);
    return name;
}

static json_t *part_to_json(const ArchivePart *part)
{
    json_t *data_bytes = part->is_included ? json_array() : NULL;
    for (size_t i = 0; data_bytes && i < part->manifest.layer_count; i++)
        json_array_append_new(data_bytes, json_integer(part->data_bytes[i]));
    return memory_checked(
        json_pack("{so so*}", "manifest", manifest_to_json(&part->manifest), "data_bytes", data_bytes));
}

json_t *archive_header_to_json(const ArchiveHeader *header)
{
    const ArchiveRecord *record = &header->record;
    const ArchivePart *snapshot = &header->parts[MANIFEST_SNAPSHOT];
    /* A build may have names of several owners, and its own manifest tells only of the first. */
    ArchivePart build = header->parts[MANIFEST_IMAGE];
    TEXT_COPY(build.manifest.image.workspace, record->built_for);
    json_t *json = memory_checked(
        json_pack("{si ss ss ss ss ss so so so*}", "format", ARCHIVE_FORMAT, "kind", archive_kinds[record->kind], "id",
                  record->id, "image", record->image, "image_id", record->image_id, "name", record->name, "labels",
                  json_loads(record->labels, 0, NULL), part_names[MANIFEST_IMAGE], part_to_json(&build),
                  part_names[MANIFEST_SNAPSHOT], snapshot->is_included ? part_to_json(snapshot) : NULL));
    char checksum[CHECKSUM_SIZE];
    checksum_json(json, checksum);
    json_object_set_new(json, "checksum", json_string(checksum));
    return json;
}

static int error_bad_member(const char *name, Error *error)
{
    return error_set(error, EBADMSG, "its header has a bad \"%s\"", name);
}

/* As the API would take them. */
static bool read_labels(json_t *json, char labels[LABELS_SIZE])
{
    const char *name;
    json_t *value;
    json_object_foreach (json, name, value)
        if (!*name || strlen(name) >= NAME_SIZE || strpbrk(name, "=,") || !json_is_string(value))
            return false;
    return json_is_object(json) && json_dumpb(json, labels, LABELS_SIZE, JSON_COMPACT | JSON_SORT_KEYS) < LABELS_SIZE;
}

static int read_record(json_t *json, ArchiveRecord *record, Error *error)
{
    const char *kind, *id, *image, *image_id, *name;
    json_t *labels;
    json_error_t fault;
    if (json_unpack_ex(json, &fault, 0, "{ss ss ss ss ss so}", "kind", &kind, "id", &id, "image", &image, "image_id",
                       &image_id, "name", &name, "labels", &labels) < 0)
        return error_set(error, EBADMSG, "its header is incomplete: %s", fault.text);
    int index = text_index(archive_kinds, kind);
    const char *bad = index < 0                                                                       ? "kind"
                      : !id_is(ID_IMAGE, image_id)                                                    ? "image_id"
                      : !(index == ARCHIVE_OF_STATE ? id_is(ID_STATE, id) : text_equal(id, image_id)) ? "id"
                      : !text_is_name(image)                                                          ? "image"
                      : strlen(name) >= sizeof(record->name)                                          ? "name"
                      : !read_labels(labels, record->labels)                                          ? "labels"
                                                                                                      : NULL;
    if (bad)
        return error_bad_member(bad, error);
    record->kind = (ArchiveKind)index;
    TEXT_COPY(record->id, id);
    TEXT_COPY(record->image, image);
    TEXT_COPY(record->image_id, image_id);
    TEXT_COPY(record->name, name);
    return 0;
}

static int read_part(json_t *header, ManifestKind kind, ArchivePart *part, Error *error)
{
    json_t *json = json_object_get(header, part_names[kind]);
    json_t *manifest = json_object_get(json, "manifest");
    if (!json_is_object(manifest))
        return error_bad_member(part_names[kind], error);
    if (manifest_from_json(manifest, kind, &part->manifest, error) < 0)
        return error_set(error, error->code, "its %s cannot be used: %s", part_names[kind], error->message);

    json_t *data_bytes = json_object_get(json, "data_bytes");
    part->is_included = data_bytes || kind == MANIFEST_SNAPSHOT;
    for (size_t i = 0; i < part->manifest.layer_count; i++) {
        const Layer *layer = &part->manifest.layers[i];
        const json_t *count = json_array_get(data_bytes, i);
        part->data_bytes[i] = json_integer_value(count);
        if (layer->size > LAYER_BYTES_MAX)
            return error_bad_member("size", error);
        if (strlen(layer->checksum) != CHECKSUM_SIZE - 1)
            return error_bad_member("checksum", error);
        if (part->is_included &&
            (!json_is_integer(count) || part->data_bytes[i] < 0 || part->data_bytes[i] > layer->size))
            return error_bad_member("data_bytes", error);
    }
    return 0;
}

/* XML can carry any such text, once it is escaped. */
static bool is_plain(const char *text)
{
    while (*text && (!iscntrl((unsigned char)*text) || strchr("\t\n\r", *text)))
        text++;
    return !*text;
}

static bool is_within(int64_t value, int64_t max)
{
    return value >= 1 && value <= max;
}

/* Its text goes into paths, libvirt's XML and QEMU's options. Returns the member that is bad, or NULL. */
static const char *judge_build(const Manifest *build)
{
    const Image *image = &build->image;
    const Shape *shape = &image->shape;
    if (!text_is_name(image->name))
        return "name";
    if (*image->workspace && !text_is_name(image->workspace))
        return "workspace";
    if (!text_is_name(build->platform.machine_type))
        return "machine_type";
    if (!is_plain(build->kernel_arguments))
        return "kernel_arguments";
    if (!is_plain(build->recipe) || !is_plain(image->family))
        return "recipe";
    if (!is_within(shape->vcpus, VCPUS_MAX))
        return "vcpus";
    if (!is_within(shape->memory_mib, LAYER_BYTES_MAX >> 20) ||
        shape->memory_mib << 20 != manifest_layer(build, LAYER_MEMORY)->size)
        return "memory_mib";
    if (!is_within(shape->screen_width, SCREEN_SIDE_MAX) || !is_within(shape->screen_height, SCREEN_SIDE_MAX))
        return "screen";
    return is_within(image->created_at_ms, YEAR_10000_MS - 1) ? NULL : "created_at_ms";
}

static bool lies_on(const Manifest *snapshot, const Manifest *build)
{
    const Layer *memory = manifest_layer(snapshot, LAYER_MEMORY);
    return text_equal(snapshot->image.id, build->image.id) && snapshot->hardware == build->hardware &&
           text_equal(snapshot->platform.machine_type, build->platform.machine_type) &&
           (!memory || memory->size == manifest_layer(build, LAYER_MEMORY)->size);
}

int archive_header_from_json(json_t *json, ArchiveHeader *header, Error *error)
{
    *header = (ArchiveHeader){0};
    json_int_t format = json_integer_value(json_object_get(json, "format"));
    if (format > ARCHIVE_FORMAT)
        return error_set(error, ENOEXEC, "it has format %lld, from a newer deskd; this one reads up to %d", format,
                         ARCHIVE_FORMAT);
    if (format < 1)
        return error_bad_member("format", error);
    char checksum[CHECKSUM_SIZE];
    checksum_json(json, checksum);
    const char *told = json_string_value(json_object_get(json, "checksum"));
    if (!told || !text_equal(told, checksum))
        return error_set(error, EBADMSG, "its header is damaged: the checksum differs");

    const ArchiveRecord *record = &header->record;
    const Manifest *build = &header->parts[MANIFEST_IMAGE].manifest;
    ArchivePart *snapshot = &header->parts[MANIFEST_SNAPSHOT];
    if (read_record(json, &header->record, error) < 0 ||
        read_part(json, MANIFEST_IMAGE, &header->parts[MANIFEST_IMAGE], error) < 0 ||
        (record->kind != ARCHIVE_OF_BUILT && read_part(json, MANIFEST_SNAPSHOT, snapshot, error) < 0))
        return -error->code;
    const char *bad = judge_build(build);
    if (bad)
        return error_bad_member(bad, error);
    if (record->kind != ARCHIVE_OF_STATE &&
        text_equal(record->id, build->image.id) != (record->kind == ARCHIVE_OF_BUILT))
        return error_bad_member("id", error);
    if (snapshot->is_included && !lies_on(&snapshot->manifest, build))
        return error_set(error, EBADMSG, "its snapshot was not made on its build");
    TEXT_COPY(header->record.built_for, build->image.workspace);
    return 0;
}
