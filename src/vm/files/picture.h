/* Turns QEMU's screen dump into a PNG or a JPEG. */
#pragma once

#include <deskd/hypervisor.h>

enum {
    PICTURE_MAX_SIDE = 8192
};

typedef struct Picture {
    char *bytes; /* for the caller to free */
    size_t size;
} Picture;

/* Encodes the binary PPM in `fd` as `shot` asks. The guest chooses the size, so it is bounded. */
int picture_encode(int fd, const Shot *shot, Picture *picture, Error *error);
