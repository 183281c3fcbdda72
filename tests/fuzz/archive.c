/* An archive's tar, or its header if the input starts with '{'. The input is compressed here and a header is given its
 * true checksums, or nothing behind those would be reached. */
#include "fuzz.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include <deskd/memory.h>

#include "vm/files/archive_reader.h"
#include "vm/files/files.h"

static void mend_checksum(json_t *json)
{
    char checksum[CHECKSUM_SIZE];
    if (!json_is_object(json))
        return;
    checksum_json(json, checksum);
    json_object_set_new(json, "checksum", json_string(checksum));
}

static void read_header(const uint8_t *bytes, size_t size)
{
    json_auto_t *json = json_loadb((const char *)bytes, size, 0, NULL);
    mend_checksum(json_object_get(json_object_get(json, "build"), "manifest"));
    mend_checksum(json_object_get(json_object_get(json, "snapshot"), "manifest"));
    mend_checksum(json);
    ArchiveHeader header;
    Error error;
    if (archive_header_from_json(json, &header, &error) < 0) {
        assert(error.code == EBADMSG || error.code == ENOEXEC);
        return;
    }
    json_auto_t *again = archive_header_to_json(&header);
    assert(archive_header_from_json(again, &header, &error) == 0);
}

static int read_members(ArchiveReader *reader, Error *error)
{
    ArchiveHeader header;
    if (archive_reader_header(reader, &header, error) < 0)
        return -error->code;
    for (const ArchivePart *part = header.parts; part < header.parts + ARRAY_LENGTH(header.parts); part++) {
        for (size_t i = 0; part->is_included && i < part->manifest.layer_count; i++) {
            AUTO_CLOSE int to = memfd_create("layer", MFD_CLOEXEC);
            int result = archive_reader_layer(reader, part, i, to, error);
            assert(lseek(to, 0, SEEK_END) <= part->manifest.layers[i].size);
            if (result < 0)
                return result;
        }
    }
    return archive_reader_end(reader, error);
}

static void read_tar(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *packed = memory_zeroed(1, ZSTD_compressBound(size));
    AUTO_CLOSE int fd = memfd_create("archive", MFD_CLOEXEC);
    if (file_write_at(fd, packed, ZSTD_compress(packed, ZSTD_compressBound(size), bytes, size, 1), 0) < 0)
        abort();
    ArchiveReader *reader = archive_reader_new(fd);
    Error error;
    assert(read_members(reader, &error) == 0 || error.code == EBADMSG || error.code == ENOEXEC);
    archive_reader_free(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size > 0 && bytes[0] == '{')
        read_header(bytes, size);
    else
        read_tar(bytes, size);
    return 0;
}
