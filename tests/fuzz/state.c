/* The files of a state that deskd itself parses: the manifest, if the input starts with '{', or else the pages.
 * A manifest is given its true checksum, or nothing behind that check would be reached. */
#include "fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/mman.h>

#include <deskd/memory.h>

#include "vm/files/files.h"
#include "vm/files/manifest.h"
#include "vm/qemu/pages.h"

enum {
    RAM_PAGES = 64
};

static void check_manifest(const Manifest *manifest)
{
    assert(manifest->layer_count <= MANIFEST_MAX_LAYERS && id_is(ID_IMAGE, manifest->image.id));
    assert(manifest_layer(manifest, LAYER_DEVICES) && manifest_layer(manifest, LAYER_OVERLAY));
    json_auto_t *description = hardware_to_json(manifest->hardware);
    Hardware again;
    Error error;
    assert(hardware_from_json(description, &again, &error) == 0 && again == manifest->hardware);
    for (const Layer *layer = manifest->layers; layer < manifest->layers + manifest->layer_count; layer++)
        assert(layer->size >= 0 && text_is_name(layer->file));
}

static void read_manifest(const uint8_t *bytes, size_t size)
{
    json_auto_t *json = json_loadb((const char *)bytes, size, 0, NULL);
    if (!json)
        return;
    char checksum[CHECKSUM_SIZE];
    json_object_del(json, "checksum");
    AUTO_FREE char *text = memory_checked(json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS));
    checksum_bytes(text, strlen(text), checksum);
    json_object_set_new(json, "checksum", json_string(checksum));
    if (json_dump_file(json, MANIFEST_FILE, 0) < 0)
        abort();

    for (ManifestKind kind = MANIFEST_IMAGE; kind <= MANIFEST_SNAPSHOT; kind++) {
        Manifest manifest;
        Error error;
        if (manifest_read(".", kind, &manifest, &error) == 0)
            check_manifest(&manifest);
        else
            assert(error.code == ENOEXEC);
    }
    unlink(MANIFEST_FILE);
}

/* The file is tried at each length that would suit its runs, since no fuzzer would find that. */
static void load_pages(const uint8_t *bytes, size_t size)
{
    AUTO_RAM Ram ram = RAM_NONE;
    ram.memory_fd = memfd_create("ram", MFD_CLOEXEC);
    ram.page_count = RAM_PAGES;
    AUTO_CLOSE int fd = memfd_create("pages", MFD_CLOEXEC);
    if (file_write_at(fd, bytes, size, 0) < 0)
        abort();

    size_t runs = size < sizeof(uint64_t) ? 0 : (size - sizeof(uint64_t)) / sizeof(PageRun);
    for (size_t pages = 0; pages <= 4; pages++) {
        Error error;
        if (ftruncate(fd, (off_t)(sizeof(uint64_t) + runs * sizeof(PageRun) + pages * PAGE_BYTES)) < 0)
            abort();
        assert(pages_load(&ram, fd, &error) == 0 || error.code == ENOEXEC);
        AUTO_PAGE_SET PageSet patched = {0};
        if (runs < PAGE_BYTES / sizeof(PageRun) && ftruncate(fd, (off_t)(1 + pages) * PAGE_BYTES) == 0)
            assert(patch_list(&ram, fd, &patched, &error) == 0 || error.code == ENOEXEC);
        assert(patched.count == 0 || patched.runs[patched.count - 1].first < RAM_PAGES);
        assert(lseek(ram.memory_fd, 0, SEEK_END) <= RAM_PAGES * PAGE_BYTES);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size > 0 && bytes[0] == '{')
        read_manifest(bytes, size);
    else
        load_pages(bytes, size);
    return 0;
}
