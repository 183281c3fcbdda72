#include "layer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <deskd/memory.h>

#include "files.h"
#include "memo.h"

enum {
    BLOCK_BYTES = 4096,
    CHUNK_BYTES = 64 * BLOCK_BYTES,
};

const char *layer_role_name(LayerRole role)
{
    static const char *const names[LAYER_ROLE_COUNT] = {
        [LAYER_MEMORY] = "memory",   [LAYER_PAGES] = "pages",   [LAYER_DISK] = "disk",     [LAYER_OVERLAY] = "overlay",
        [LAYER_DEVICES] = "devices", [LAYER_KERNEL] = "kernel", [LAYER_INITRD] = "initrd", [LAYER_FROZEN] = "frozen",
    };
    return names[role];
}

static void format_hash(XXH128_hash_t hash, char checksum[CHECKSUM_SIZE])
{
    text_format(checksum, CHECKSUM_SIZE, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

void checksum_bytes(const void *bytes, size_t size, char checksum[CHECKSUM_SIZE])
{
    format_hash(XXH3_128bits(bytes, size), checksum);
}

/* Hashes each block that is not all zeros, after its offset. So holes cost nothing, and a backup that fills or makes
 * them changes nothing. */
static void hash_blocks(XXH3_state_t *state, const char *bytes, int64_t size, int64_t offset)
{
    static const char zeros[BLOCK_BYTES];
    for (int64_t at = 0; at < size; at += BLOCK_BYTES) {
        size_t length = (size_t)MIN(BLOCK_BYTES, size - at);
        if (memcmp(bytes + at, zeros, length) == 0)
            continue;
        int64_t position = offset + at;
        XXH3_128bits_update(state, &position, sizeof(position));
        XXH3_128bits_update(state, bytes + at, length);
    }
}

static int hash_file(XXH3_state_t *state, int fd, int64_t size)
{
    AUTO_FREE char *chunk = memory_zeroed(1, CHUNK_BYTES);
    int64_t offset = 0;
    int64_t length;
    while ((length = file_next_data(fd, &offset)) > 0) {
        int64_t end = MIN(roundup(offset + length, BLOCK_BYTES), size);
        if (end <= offset)
            return 0;
        for (offset -= offset % BLOCK_BYTES; offset < end; offset += length) {
            length = MIN(CHUNK_BYTES, end - offset);
            if (file_read_at(fd, chunk, (size_t)length, offset) < 0)
                return -1;
            hash_blocks(state, chunk, length, offset);
        }
    }
    return (int)length;
}

Layer layer_named(LayerRole role)
{
    Layer layer = {.role = role};
    TEXT_COPY(layer.file, layer_role_name(role));
    return layer;
}

int layer_describe(const char *folder, Layer *layer, bool contents, Error *error)
{
    AUTO_CLOSE int fd = file_open(folder, layer->file, error);
    if (fd < 0)
        return fd;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_from_errno(error, "cannot inspect %s/%s", folder, layer->file);
    layer->size = status.st_size;
    if (!contents || memo_recall(&status, layer->checksum))
        return 0;

    XXH3_state_t *state = memory_checked(XXH3_createState());
    XXH3_128bits_reset(state);
    int result = 0;
    if (hash_file(state, fd, layer->size) < 0)
        result = error_from_errno(error, "cannot read %s/%s", folder, layer->file);
    format_hash(XXH3_128bits_digest(state), layer->checksum);
    XXH3_freeState(state);
    memo_store(&status, result == 0 ? layer->checksum : NULL);
    return result;
}

int layer_verify(const char *folder, const Layer *layer, bool contents, Error *error)
{
    Layer found = *layer;
    int result = layer_describe(folder, &found, contents && layer->checksum[0], error);
    if (result == -ENOENT)
        return error_set(error, ENOEXEC, "its file \"%s\" is missing", layer->file);
    if (result < 0)
        return result;
    if (found.size != layer->size)
        return error_set(error, ENOEXEC, "its file \"%s\" has %" PRId64 " bytes instead of %" PRId64, layer->file,
                         found.size, layer->size);
    if (!text_equal(found.checksum, layer->checksum))
        return error_set(error, ENOEXEC, "its file \"%s\" is damaged: the checksum differs", layer->file);
    return 0;
}
