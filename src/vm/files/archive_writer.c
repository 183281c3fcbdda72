/* libarchive makes the tar. libzstd is called directly, since libarchive's filter adds no checksum to the frame. */
#include "archive_writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

#include <deskd/memory.h>

#include "files.h"

enum {
    CHUNK_BYTES = 256 * 1024,
    ZSTD_LEVEL = 1,
};

typedef struct Writer {
    int fd;
    ZSTD_CCtx *zstd;
    struct archive *tar;
    char plain[CHUNK_BYTES];
    char packed[CHUNK_BYTES];
} Writer;

typedef struct Extent {
    int64_t start;
    int64_t end;
} Extent;

/* Where a file is not holes, in whole blocks. */
typedef struct Extents {
    Extent list[ARCHIVE_EXTENTS_MAX];
    size_t count;
    int64_t bytes;
} Extents;

static bool compress(Writer *writer, const void *bytes, size_t size, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = {bytes, size, 0};
    for (size_t left = 1; directive == ZSTD_e_end ? left > 0 : in.pos < in.size;) {
        ZSTD_outBuffer out = {writer->packed, CHUNK_BYTES, 0};
        left = ZSTD_compressStream2(writer->zstd, &out, &in, directive);
        if (ZSTD_isError(left)) {
            archive_set_error(writer->tar, EIO, "%s", ZSTD_getErrorName(left));
            return false;
        }
        for (size_t sent = 0; sent < out.pos;) {
            ssize_t count = write(writer->fd, writer->packed + sent, out.pos - sent);
            if (count < 0 && errno != EINTR) {
                archive_set_error(writer->tar, errno, "%s", strerror(errno));
                return false;
            }
            sent += (size_t)MAX(count, 0);
        }
    }
    return true;
}

static la_ssize_t take_tar(struct archive *tar, void *writer, const void *bytes, size_t size)
{
    return compress(writer, bytes, size, ZSTD_e_continue) ? (la_ssize_t)size : -1;
}

static int error_from_tar(const Writer *writer, Error *error)
{
    const char *text = archive_error_string(writer->tar);
    return error_set(error, MAX(archive_errno(writer->tar), EIO), "cannot write the archive: %s", text ? text : "");
}

/* Passes over holes of less than `gap` bytes. Returns 1 if that still leaves too many extents, or -1 with errno set. */
static int try_extents(int fd, int64_t size, int64_t gap, Extents *extents)
{
    extents->count = 0;
    extents->bytes = 0;
    int64_t length = 0;
    for (int64_t offset = 0; offset < size && (length = file_next_data(fd, &offset)) > 0 && offset < size;) {
        int64_t start = offset - offset % LAYER_BLOCK_BYTES;
        offset = MIN(roundup(offset + length, LAYER_BLOCK_BYTES), size);
        if (extents->count == 0 || start - extents->list[extents->count - 1].end >= gap) {
            if (extents->count == ARCHIVE_EXTENTS_MAX)
                return 1;
            extents->list[extents->count++] = (Extent){start, start};
        }
        Extent *last = &extents->list[extents->count - 1];
        extents->bytes += offset - last->end;
        last->end = offset;
    }
    return length < 0 ? -1 : 0;
}

/* Returns the layer's descriptor. */
static int open_layer(const char *folder, const Layer *layer, Extents *extents, Error *error)
{
    AUTO_CLOSE int fd = file_open(folder, layer->file, error);
    if (fd < 0)
        return fd;
    int result = 1;
    for (int64_t gap = LAYER_BLOCK_BYTES; result > 0; gap *= 4)
        result = try_extents(fd, layer->size, gap, extents);
    return result < 0 ? error_from_errno(error, "cannot read %s/%s", folder, layer->file) : take_fd(&fd);
}

/* `extents` is NULL for a member without holes. */
static bool begin_member(const Writer *writer, const char *name, int64_t size, const Extents *extents)
{
    struct archive_entry *entry = memory_checked(archive_entry_new());
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, size);
    for (size_t i = 0; extents && i < extents->count; i++)
        archive_entry_sparse_add_entry(entry, extents->list[i].start, extents->list[i].end - extents->list[i].start);
    if (extents && extents->count == 0)
        archive_entry_sparse_add_entry(entry, size, 0);
    int result = archive_write_header(writer->tar, entry);
    archive_entry_free(entry);
    return result == ARCHIVE_OK;
}

/* libarchive must be given the holes too, and does not look at their bytes. */
static int write_hole(const Writer *writer, int64_t size, Error *error)
{
    for (; size > 0; size -= CHUNK_BYTES)
        if (archive_write_data(writer->tar, writer->plain, (size_t)MIN(size, CHUNK_BYTES)) < 0)
            return error_from_tar(writer, error);
    return 0;
}

static int write_extents(Writer *writer, int fd, const Layer *layer, const Extents *extents, LayerSum *sum,
                         Error *error)
{
    int64_t offset = 0;
    for (const Extent *extent = extents->list; extent < extents->list + extents->count; extent++) {
        if (write_hole(writer, extent->start - offset, error) < 0)
            return -error->code;
        for (offset = extent->start; offset < extent->end;) {
            int64_t size = MIN(CHUNK_BYTES, extent->end - offset);
            if (file_read_at(fd, writer->plain, (size_t)size, offset) < 0)
                return error_from_errno(error, "cannot read its file \"%s\"", layer->file);
            layer_sum_add(sum, writer->plain, size, offset);
            if (archive_write_data(writer->tar, writer->plain, (size_t)size) != size)
                return error_from_tar(writer, error);
            offset += size;
        }
    }
    return write_hole(writer, layer->size - offset, error);
}

static int write_layer(Writer *writer, const char *folder, const ArchivePart *part, size_t index, Extents *extents,
                       Error *error)
{
    const Layer *layer = &part->manifest.layers[index];
    AUTO_CLOSE int fd = open_layer(folder, layer, extents, error);
    if (fd < 0)
        return fd;
    if (extents->bytes > part->data_bytes[index])
        return error_set(error, EIO, "its file \"%s\" has changed since the header was written", layer->file);
    if (!begin_member(writer, archive_member_name(part, layer).text, layer->size, extents))
        return error_from_tar(writer, error);
    LayerSum *sum = layer_sum_begin();
    int result = write_extents(writer, fd, layer, extents, sum, error);
    char checksum[CHECKSUM_SIZE];
    layer_sum_end(sum, checksum);
    if (result == 0 && !text_equal(checksum, layer->checksum))
        return error_set(error, ENOEXEC, "its file \"%s\" is damaged: the checksum differs", layer->file);
    return result;
}

static int write_members(Writer *writer, ArchiveHeader *header, const char *const folders[2], Error *error)
{
    AUTO_FREE Extents *extents = NEW(Extents);
    for (size_t kind = 0; kind < ARRAY_LENGTH(header->parts); kind++) {
        ArchivePart *part = &header->parts[kind];
        for (size_t i = 0; part->is_included && i < part->manifest.layer_count; i++) {
            AUTO_CLOSE int fd = open_layer(folders[kind], &part->manifest.layers[i], extents, error);
            if (fd < 0)
                return fd;
            part->data_bytes[i] = extents->bytes;
        }
    }
    json_auto_t *json = archive_header_to_json(header);
    AUTO_FREE ArchiveHeader *read_back = NEW(ArchiveHeader);
    if (archive_header_from_json(json, read_back, error) < 0)
        return error_set(error, ENOEXEC, "no host would import its archive, because %s", error->message);
    AUTO_FREE char *text = memory_checked(json_dumps(json, JSON_INDENT(2)));
    if (!begin_member(writer, ARCHIVE_HEADER_FILE, (int64_t)strlen(text), NULL) ||
        archive_write_data(writer->tar, text, strlen(text)) < 0)
        return error_from_tar(writer, error);

    for (size_t kind = 0; kind < ARRAY_LENGTH(header->parts); kind++) {
        const ArchivePart *part = &header->parts[kind];
        for (size_t i = 0; part->is_included && i < part->manifest.layer_count; i++)
            if (write_layer(writer, folders[kind], part, i, extents, error) < 0)
                return -error->code;
    }
    if (archive_write_close(writer->tar) != ARCHIVE_OK || !compress(writer, NULL, 0, ZSTD_e_end))
        return error_from_tar(writer, error);
    return 0;
}

int archive_write(ArchiveHeader *header, const char *const folders[2], int fd, Error *error)
{
    AUTO_FREE Writer *writer = NEW(Writer);
    writer->fd = fd;
    writer->zstd = memory_checked(ZSTD_createCCtx());
    writer->tar = memory_checked(archive_write_new());
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, true);
    archive_write_set_format_pax_restricted(writer->tar);
    archive_write_set_bytes_per_block(writer->tar, 0);
    int result = archive_write_open(writer->tar, writer, NULL, take_tar, NULL) == ARCHIVE_OK
                     ? write_members(writer, header, folders, error)
                     : error_from_tar(writer, error);
    /* Closing fills the rest of a member with zeros. With nowhere to write them, it gives up at once. */
    writer->fd = -1;
    archive_write_free(writer->tar);
    ZSTD_freeCCtx(writer->zstd);
    return result;
}
