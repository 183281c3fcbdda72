/* libarchive parses the tar. libzstd is called directly, to bound its window and what libarchive is given to parse. */
#include "archive_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <deskd/memory.h>

#include "files.h"

enum {
    CHUNK_BYTES = 256 * 1024,
    WINDOW_LOG_MAX = 23,
    /* What may lie between the data of two members, or after the last: tar's headers, a sparse map and padding. */
    FRAMING_BYTES_MAX = 1 << 20,
};

struct ArchiveReader {
    int fd;
    ZSTD_DCtx *zstd;
    struct archive *tar;
    ZSTD_inBuffer in;
    bool frame_has_ended;
    int64_t allowance; /* how many more bytes of tar there may be before the next step */
    Error failure;     /* of the stream under the tar; the code is 0 if there is none */
    char packed[CHUNK_BYTES];
    char plain[CHUNK_BYTES];
    char window[CHUNK_BYTES]; /* an aligned stretch of the current layer */
};

/* The stream */

/* Returns how many bytes wait in `in`, which is 0 only at the end. */
static ssize_t fill(ArchiveReader *reader)
{
    if (reader->in.pos < reader->in.size)
        return (ssize_t)(reader->in.size - reader->in.pos);
    ssize_t size = TEMP_FAILURE_RETRY(read(reader->fd, reader->packed, CHUNK_BYTES));
    if (size < 0)
        return error_from_errno(&reader->failure, "cannot read it");
    reader->in = (ZSTD_inBuffer){reader->packed, (size_t)size, 0};
    return size;
}

/* Returns how many bytes it has put into `plain`, which is 0 only at the end of the frame. */
static la_ssize_t decompress(struct archive *tar, void *context, const void **bytes)
{
    ArchiveReader *reader = context;
    Error *failure = &reader->failure;
    ZSTD_outBuffer out = {reader->plain, CHUNK_BYTES, 0};
    *bytes = reader->plain;
    while (out.pos == 0 && !reader->frame_has_ended) {
        if (failure->code)
            return -1;
        /* zstd leaves the last byte of a frame unread until it has given all of its output. */
        ssize_t waiting = fill(reader);
        if (waiting <= 0)
            return waiting < 0 ? waiting : error_set(failure, EBADMSG, "it is cut short");
        size_t left = ZSTD_decompressStream(reader->zstd, &out, &reader->in);
        if (ZSTD_getErrorCode(left) == ZSTD_error_prefix_unknown)
            return error_set(failure, EBADMSG, "it is not an archive of deskd's, which is compressed with zstd");
        if (ZSTD_isError(left))
            return error_set(failure, EBADMSG, "it is damaged (zstd: %s)", ZSTD_getErrorName(left));
        reader->frame_has_ended = left == 0;
    }
    reader->allowance -= (int64_t)out.pos;
    return reader->allowance < 0 ? error_set(failure, EBADMSG, "it is larger than it says") : (la_ssize_t)out.pos;
}

static int error_from_tar(const ArchiveReader *reader, Error *error)
{
    const char *text = archive_error_string(reader->tar);
    if (reader->failure.code)
        return error_set(error, reader->failure.code, "%s", reader->failure.message);
    return error_set(error, EBADMSG, "it is damaged (tar: %s)", text ? text : "cut short");
}

ArchiveReader *archive_reader_new(int fd)
{
    ArchiveReader *reader = NEW(ArchiveReader);
    reader->fd = fd;
    reader->zstd = memory_checked(ZSTD_createDCtx());
    reader->tar = memory_checked(archive_read_new());
    reader->allowance = FRAMING_BYTES_MAX;
    ZSTD_DCtx_setParameter(reader->zstd, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);
    archive_read_support_format_tar(reader->tar);
    return reader;
}

void archive_reader_free(ArchiveReader *reader)
{
    archive_read_free(reader->tar);
    ZSTD_freeDCtx(reader->zstd);
    free(reader);
}

/* Members */

/* Goes to the next, which must be the file `name`, or with NULL the end. Returns its size. */
static int64_t next_member(ArchiveReader *reader, const char *name, Error *error)
{
    struct archive_entry *entry;
    reader->allowance = FRAMING_BYTES_MAX;
    int result = archive_read_next_header(reader->tar, &entry);
    if (reader->failure.code || (result != ARCHIVE_OK && result != ARCHIVE_EOF))
        return error_from_tar(reader, error);
    if (result == ARCHIVE_EOF)
        return name ? error_set(error, EBADMSG, "it lacks the member \"%s\"", name) : 0;
    const char *found = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "";
    if (!name)
        return error_set(error, EBADMSG, "it has the extra member \"%.200s\"", found);
    if (!text_equal(found, name))
        return error_set(error, EBADMSG, "it has the member \"%.200s\" where \"%s\" belongs", found, name);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) || archive_entry_size(entry) < 0)
        return error_set(error, EBADMSG, "its member \"%s\" is a link or a special file", name);
    return archive_entry_size(entry);
}

int archive_reader_header(ArchiveReader *reader, ArchiveHeader *header, Error *error)
{
    if (archive_read_open(reader->tar, reader, NULL, decompress, NULL) != ARCHIVE_OK)
        return error_from_tar(reader, error);
    int64_t size = next_member(reader, ARCHIVE_HEADER_FILE, error);
    if (size < 0)
        return (int)size;
    if (size > ARCHIVE_HEADER_BYTES_MAX)
        return error_set(error, EBADMSG, "its header has over %d bytes", ARCHIVE_HEADER_BYTES_MAX);
    AUTO_FREE char *text = memory_zeroed(1, (size_t)size + 1);
    if (archive_read_data(reader->tar, text, (size_t)size) != size)
        return error_from_tar(reader, error);
    json_error_t fault;
    json_auto_t *json = json_loadb(text, (size_t)size, JSON_REJECT_DUPLICATES, &fault);
    if (!json)
        return error_set(error, EBADMSG, "its header is damaged at line %d: %s", fault.line, fault.text);
    return archive_header_from_json(json, header, error);
}

int archive_reader_end(ArchiveReader *reader, Error *error)
{
    if (next_member(reader, NULL, error) < 0)
        return -error->code;
    const void *padding;
    while (decompress(reader->tar, reader, &padding) > 0)
        continue;
    if (!reader->failure.code && fill(reader) > 0)
        return error_set(error, EBADMSG, "it has bytes after its end");
    return reader->failure.code ? error_from_tar(reader, error) : 0;
}

/* Layers */

static uint32_t big_endian_at(const char *bytes, size_t offset)
{
    uint32_t word;
    memcpy(&word, bytes + offset, sizeof(word));
    return be32toh(word);
}

/* A qcow2 header can name files for QEMU to open. Returns what is wrong with this first block of one, or NULL. The
 * offsets are those of QEMU's docs/interop/qcow2.txt. */
static const char *judge_qcow2(const char *block)
{
    enum {
        VERSION_AT = 4,
        BACKING_OFFSET_AT = 8,
        ENCRYPTION_AT = 32,
        INCOMPATIBLE_LOW_AT = 76,
        LENGTH_AT = 100,
        SHORTEST_LENGTH = 104,
        EXTERNAL_DATA_BIT = 1 << 2,
        EXTERNAL_DATA_EXTENSION = 0x44415441,
    };
    if (memcmp(block, "QFI\xfb", 4) != 0 || big_endian_at(block, VERSION_AT) != 3)
        return "is not a qcow2 file of version 3";
    if (big_endian_at(block, BACKING_OFFSET_AT) || big_endian_at(block, BACKING_OFFSET_AT + 4))
        return "names a backing file outside the archive";
    if (big_endian_at(block, ENCRYPTION_AT))
        return "is encrypted";
    size_t at = big_endian_at(block, LENGTH_AT);
    for (; at >= SHORTEST_LENGTH && at <= LAYER_BLOCK_BYTES - 8;
         at += 8 + roundup((size_t)big_endian_at(block, at + 4), 8)) {
        if (big_endian_at(block, at) == EXTERNAL_DATA_EXTENSION ||
            big_endian_at(block, INCOMPATIBLE_LOW_AT) & EXTERNAL_DATA_BIT)
            return "names a data file outside the archive";
        if (big_endian_at(block, at) == 0)
            return NULL;
    }
    return "has a damaged qcow2 header";
}

typedef struct Incoming {
    const Layer *layer;
    MemberName name;
    int to;
    LayerSum *sum;
    int64_t window_at;
    int64_t left_bytes; /* of the data that the header told of */
    int64_t counted_to; /* the end of the last block that was taken from those */
} Incoming;

static int write_without_zeros(int fd, const char *bytes, int64_t size, int64_t offset)
{
    for (int64_t start = 0, end; start < size; start = end + LAYER_BLOCK_BYTES) {
        for (end = start; end < size && !block_is_zeros(bytes + end, (size_t)MIN(LAYER_BLOCK_BYTES, size - end));)
            end += LAYER_BLOCK_BYTES;
        if (file_write_at(fd, bytes + start, (size_t)(MIN(end, size) - start), offset + start) < 0)
            return -1;
    }
    return 0;
}

/* The first window is passed on even if the member has nothing there. */
static int pass_window(ArchiveReader *reader, const Incoming *incoming, Error *error)
{
    const Layer *layer = incoming->layer;
    bool is_qcow2 = layer->role == LAYER_OVERLAY || layer->role == LAYER_FROZEN;
    const char *fault = is_qcow2 && incoming->window_at == 0 ? judge_qcow2(reader->window) : NULL;
    if (fault)
        return error_set(error, EBADMSG, "its member \"%s\" %s", incoming->name.text, fault);
    int64_t size = MIN(CHUNK_BYTES, layer->size - incoming->window_at);
    layer_sum_add(incoming->sum, reader->window, size, incoming->window_at);
    if (incoming->to >= 0 && write_without_zeros(incoming->to, reader->window, size, incoming->window_at) < 0)
        return error_from_errno(error, "cannot store its member \"%s\"", incoming->name.text);
    memset(reader->window, 0, CHUNK_BYTES);
    return 0;
}

/* Counts whole blocks, as the writer does, since one byte of data takes a block of the disk. */
static bool count_data(Incoming *incoming, int64_t offset, int64_t size)
{
    if (size > 0) {
        int64_t start = MAX(offset - offset % LAYER_BLOCK_BYTES, incoming->counted_to);
        incoming->counted_to = MIN(roundup(offset + size, LAYER_BLOCK_BYTES), incoming->layer->size);
        incoming->left_bytes -= incoming->counted_to - start;
    }
    return incoming->left_bytes >= 0;
}

static int read_data(ArchiveReader *reader, Incoming *incoming, Error *error)
{
    const void *piece;
    size_t size;
    la_int64_t offset;
    int64_t reached = 0;
    int result;
    while ((result = archive_read_data_block(reader->tar, &piece, &size, &offset)) == ARCHIVE_OK) {
        if (offset < reached)
            return error_set(error, EBADMSG, "its member \"%s\" has a damaged sparse map", incoming->name.text);
        if (offset > incoming->layer->size - (int64_t)size || !count_data(incoming, offset, (int64_t)size))
            return error_set(error, EBADMSG, "its member \"%s\" is larger than it says", incoming->name.text);
        for (reached = offset; reached < offset + (int64_t)size;) {
            if (reached >= incoming->window_at + CHUNK_BYTES) {
                if (pass_window(reader, incoming, error) < 0)
                    return -error->code;
                incoming->window_at = reached - reached % CHUNK_BYTES;
            }
            int64_t count = MIN(offset + (int64_t)size, incoming->window_at + CHUNK_BYTES) - reached;
            memcpy(reader->window + (reached - incoming->window_at), (const char *)piece + (reached - offset),
                   (size_t)count);
            reached += count;
        }
    }
    return result == ARCHIVE_EOF ? pass_window(reader, incoming, error) : error_from_tar(reader, error);
}

int archive_reader_layer(ArchiveReader *reader, const ArchivePart *part, size_t index, int to, Error *error)
{
    const Layer *layer = &part->manifest.layers[index];
    Incoming incoming = {layer, archive_member_name(part, layer), to, .left_bytes = part->data_bytes[index]};
    const char *name = incoming.name.text;
    int64_t size = next_member(reader, name, error);
    if (size < 0)
        return (int)size;
    if (size != layer->size)
        return error_set(error, EBADMSG, "its member \"%s\" is %s than it says: %" PRId64 " bytes instead of %" PRId64,
                         name, size > layer->size ? "larger" : "smaller", size, layer->size);
    if (to >= 0 && ftruncate(to, size) < 0)
        return error_from_errno(error, "cannot store its member \"%s\"", name);

    reader->allowance = incoming.left_bytes + FRAMING_BYTES_MAX;
    incoming.sum = layer_sum_begin();
    int result = read_data(reader, &incoming, error);
    char checksum[CHECKSUM_SIZE];
    layer_sum_end(incoming.sum, checksum);
    if (result == 0 && !text_equal(checksum, layer->checksum))
        return error_set(error, EBADMSG, "its member \"%s\" is damaged: the checksum differs", name);
    return result;
}
