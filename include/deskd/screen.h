/* Pictures of a machine's screen. */
#pragma once

#include <stddef.h>

#include <deskd/error.h>

typedef enum PictureFormat {
    PICTURE_PNG,
    PICTURE_JPEG,
} PictureFormat;

typedef struct Region {
    int x;
    int y;
    int width;
    int height;
} Region;

typedef struct Shot {
    PictureFormat format;
    int width;     /* to scale to; 0 keeps the size */
    Region region; /* all zeros for the whole screen */
} Shot;

/* `bytes` lasts until the callback returns. */
typedef void (*ScreenshotDone)(void *context, const void *bytes, size_t size, const Error *error);
