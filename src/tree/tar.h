/* POSIX's ustar header, with GNU's long names and large sizes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    TAR_BLOCK = 512,
    TAR_DEPTH_MAX = 256,
    TAR_TEXT_MAX = 128 * 1024, /* more than any path of that depth */
    TAR_BINARY_NUMBER = 0x80,  /* in a number's first byte: the rest is big-endian, not octal */
};

enum {
    TAR_FILE = '0',
    TAR_HARD_LINK = '1',
    TAR_LINK = '2',
    TAR_FOLDER = '5',
    /* The data of these three is about the next entry. */
    TAR_LONG_NAME = 'L',
    TAR_LONG_LINK = 'K',
    TAR_PAX = 'x',
    TAR_PAX_GLOBAL = 'g',
    /* Names what was left out, with the reason as its link. It is GNU's volume label, which tar does not extract.
     * Right after a file of the same name, it says that the file's data is not to be used. */
    TAR_LEFT_OUT = 'V',
};

#define TAR_SPECIAL_REASON "it is a pipe, a socket or a device"
#define TAR_DEPTH_REASON "it is too many folders deep"

typedef struct TarHeader {
    char name[100];
    char mode[8];
    char uid[8];
    char gid[8];
    char size[12];
    char modified_at[12];
    char checksum[8];
    char type;
    char link[100];
    char magic[8];
    char owners_and_device[80];
    char prefix[155];
    char padding[12];
} TarHeader;

_Static_assert(sizeof(TarHeader) == TAR_BLOCK, "a header is one block");

static inline int64_t tar_checksum(const TarHeader *header)
{
    int64_t sum = 0;
    for (size_t i = 0; i < TAR_BLOCK; i++)
        sum += i - offsetof(TarHeader, checksum) < sizeof(header->checksum) ? ' ' : ((const uint8_t *)header)[i];
    return sum;
}

static inline size_t tar_padding(int64_t size)
{
    return (size_t)(-size & (TAR_BLOCK - 1));
}
