#include "layer.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <deskd/memory.h>

#include "files.h"
#include "room.h"

enum {
    CHUNK_BYTES = 64 * LAYER_BLOCK_BYTES,
    CACHE_SIZE = 256,
    CACHE_MIN_BYTES = 1 << 20, /* smaller files are read in no time */
};

typedef enum EntryStatus {
    ENTRY_FREE,
    ENTRY_READING,
    ENTRY_KNOWN,
} EntryStatus;

/* The checksum of a large file that this process has read, so that eight copies do not read a layer eight times. A file
 * counts as the same while its inode, size and time of change are. */
typedef struct Entry {
    EntryStatus status;
    struct stat file;
    char checksum[CHECKSUM_SIZE];
    uint64_t used_at;
} Entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stored = PTHREAD_COND_INITIALIZER;
static Entry entries[CACHE_SIZE];
static uint64_t uses;

static Entry *cache_find(const struct stat *file)
{
    for (Entry *entry = entries; entry < entries + CACHE_SIZE; entry++)
        if (entry->status != ENTRY_FREE && entry->file.st_dev == file->st_dev && entry->file.st_ino == file->st_ino &&
            entry->file.st_size == file->st_size && entry->file.st_mtim.tv_sec == file->st_mtim.tv_sec &&
            entry->file.st_mtim.tv_nsec == file->st_mtim.tv_nsec)
            return entry;
    return NULL;
}

static void cache_reserve(const struct stat *file)
{
    Entry *oldest = NULL;
    for (Entry *entry = entries; entry < entries + CACHE_SIZE; entry++)
        if (entry->status != ENTRY_READING && (!oldest || entry->used_at < oldest->used_at))
            oldest = entry;
    if (oldest)
        *oldest = (Entry){.status = ENTRY_READING, .file = *file, .used_at = ++uses};
}

/* Gives a file's checksum and returns true, waiting if another thread is reading it. After false, the caller reads the
 * file and must call cache_put. */
static bool cache_get(const struct stat *file, char checksum[CHECKSUM_SIZE])
{
    if (file->st_size < CACHE_MIN_BYTES)
        return false;
    pthread_mutex_lock(&lock);
    Entry *entry;
    while ((entry = cache_find(file)) && entry->status == ENTRY_READING)
        pthread_cond_wait(&stored, &lock);
    if (entry) {
        entry->used_at = ++uses;
        text_format(checksum, CHECKSUM_SIZE, "%s", entry->checksum);
    } else {
        cache_reserve(file);
    }
    pthread_mutex_unlock(&lock);
    return entry != NULL;
}

/* `checksum` is NULL if the file could not be read. */
static void cache_put(const struct stat *file, const char *checksum)
{
    pthread_mutex_lock(&lock);
    Entry *entry = cache_find(file);
    if (entry) {
        entry->status = checksum ? ENTRY_KNOWN : ENTRY_FREE;
        TEXT_COPY(entry->checksum, checksum ? checksum : "");
    }
    pthread_cond_broadcast(&stored);
    pthread_mutex_unlock(&lock);
}

const char *layer_role_name(LayerRole role)
{
    static const char *const names[LAYER_ROLE_COUNT] = {
        [LAYER_MEMORY] = "memory",     [LAYER_PAGES] = "pages",
        [LAYER_DISK] = "disk",         [LAYER_OVERLAY] = "overlay",
        [LAYER_DEVICES] = "devices",   [LAYER_KERNEL] = "kernel",
        [LAYER_INITRD] = "initrd",     [LAYER_FROZEN] = "frozen",
        [LAYER_FIRMWARE] = "firmware", [LAYER_BOOT_ROM] = "linuxboot_dma.bin",
        [LAYER_NETWORK] = "network",   [LAYER_VIDEO_ROM] = "vgabios-virtio.bin",
        [LAYER_PATCH] = "patch",
    };
    return names[role];
}

bool layer_is_copied(LayerRole role)
{
    return role == LAYER_PAGES || role == LAYER_OVERLAY || role == LAYER_DEVICES || role == LAYER_NETWORK;
}

static void format_hash(XXH128_hash_t hash, char checksum[CHECKSUM_SIZE])
{
    text_format(checksum, CHECKSUM_SIZE, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

void checksum_bytes(const void *bytes, size_t size, char checksum[CHECKSUM_SIZE])
{
    format_hash(XXH3_128bits(bytes, size), checksum);
}

bool block_is_zeros(const char *bytes, size_t size)
{
    static const char zeros[LAYER_BLOCK_BYTES];
    return memcmp(bytes, zeros, size) == 0;
}

LayerSum *layer_sum_begin(void)
{
    LayerSum *sum = memory_checked(XXH3_createState());
    XXH3_128bits_reset(sum);
    return sum;
}

/* Hashes each block that is not all zeros, after its offset. So holes cost nothing, and a backup that fills or makes
 * them changes nothing. */
void layer_sum_add(LayerSum *sum, const char *bytes, int64_t size, int64_t offset)
{
    for (int64_t at = 0; at < size; at += LAYER_BLOCK_BYTES) {
        size_t length = (size_t)MIN(LAYER_BLOCK_BYTES, size - at);
        if (block_is_zeros(bytes + at, length))
            continue;
        int64_t position = offset + at;
        XXH3_128bits_update(sum, &position, sizeof(position));
        XXH3_128bits_update(sum, bytes + at, length);
    }
}

void layer_sum_end(LayerSum *sum, char checksum[CHECKSUM_SIZE])
{
    format_hash(XXH3_128bits_digest(sum), checksum);
    XXH3_freeState(sum);
}

static int hash_file(LayerSum *sum, int fd, int64_t size)
{
    AUTO_FREE char *chunk = memory_zeroed(1, CHUNK_BYTES);
    int64_t offset = 0;
    int64_t length;
    while ((length = file_next_data(fd, &offset)) > 0) {
        int64_t end = MIN(roundup(offset + length, LAYER_BLOCK_BYTES), size);
        if (end <= offset)
            return 0;
        for (offset -= offset % LAYER_BLOCK_BYTES; offset < end; offset += length) {
            length = MIN(CHUNK_BYTES, end - offset);
            if (file_read_at(fd, chunk, (size_t)length, offset) < 0)
                return -1;
            layer_sum_add(sum, chunk, length, offset);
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

bool layer_equals(const Layer *a, const Layer *b)
{
    return *a->checksum && text_equal(a->checksum, b->checksum) && a->size == b->size && text_equal(a->file, b->file);
}

int layer_copy(int from, const char *folder, LayerRole role, int64_t reserve_mib, Error *error)
{
    AUTO_CLOSE int to = file_create(folder, layer_role_name(role), error);
    return to < 0 ? to : room_copy(from, to, reserve_mib, error);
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
    if (!contents || cache_get(&status, layer->checksum))
        return 0;

    LayerSum *sum = layer_sum_begin();
    int result = 0;
    if (hash_file(sum, fd, layer->size) < 0)
        result = error_from_errno(error, "cannot read %s/%s", folder, layer->file);
    layer_sum_end(sum, layer->checksum);
    cache_put(&status, result == 0 ? layer->checksum : NULL);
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

char *base_overlay_name(unsigned level, char name[NAME_SIZE])
{
    return text_format(name, NAME_SIZE, "overlay-%u", level);
}

char *base_patch_name(unsigned level, char name[NAME_SIZE])
{
    return text_format(name, NAME_SIZE, "%s-%u", layer_role_name(LAYER_PATCH), level);
}

size_t base_list(Base base, Layer layers[BASE_MAX_LAYERS])
{
    size_t count = 0;
    if (base.own_memory)
        layers[count++] = layer_named(LAYER_MEMORY);
    for (unsigned level = 0; level < base.patch_count; level++) {
        layers[count] = (Layer){.role = LAYER_PATCH};
        base_patch_name(level, layers[count++].file);
    }
    for (unsigned level = 0; level < base.frozen_count; level++) {
        layers[count] = (Layer){.role = LAYER_FROZEN};
        base_overlay_name(level, layers[count++].file);
    }
    return count;
}

int base_link(Base base, const char *from, const char *to, Error *error)
{
    Layer layers[BASE_MAX_LAYERS];
    for (size_t i = 0, count = base_list(base, layers); i < count; i++)
        if (file_link(from, to, layers[i].file, error) < 0)
            return -error->code;
    return 0;
}

Base base_at_launch(Base base)
{
    return (Base){base.own_memory, base.frozen_count, 0};
}

int base_identify(Base base, const char *image_id, const char *folder, char name[CHECKSUM_SIZE], Error *error)
{
    Layer layers[BASE_MAX_LAYERS];
    size_t count = base_list(base_at_launch(base), layers);
    text_format(name, CHECKSUM_SIZE, "%s", image_id);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *path = text_new("%s/%s", folder, layers[i].file);
        struct stat status;
        if (stat(path, &status) < 0)
            return error_from_errno(error, "cannot inspect %s", path);
        char chain[3 * NAME_SIZE] = "";
        TEXT_FORMAT(chain, "%s %s %ju", name, layers[i].file, (uintmax_t)status.st_ino);
        checksum_bytes(chain, sizeof(chain), name);
    }
    return 0;
}

unsigned stack_layers_to_keep(const Stack *stack, int64_t max_bytes)
{
    int64_t total = stack->new_bytes;
    for (unsigned level = 0; level < stack->count; level++)
        total += stack->bytes[level];
    if (total > max_bytes)
        return 0;
    if (stack->count < STACK_MAX)
        return stack->count;
    /* It stops at a layer that is larger than all above it, so a byte is written again only when its layer doubles. */
    unsigned kept = stack->count - 1;
    for (int64_t merged = stack->new_bytes + stack->bytes[kept]; kept > 0 && stack->bytes[kept - 1] <= merged;)
        merged += stack->bytes[--kept];
    return kept;
}
