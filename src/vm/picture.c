#include "picture.h"

#include <errno.h>
#include <libyuv/scale_rgb.h>
#include <png.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <turbojpeg.h>

#include <deskd/memory.h>

#include "files.h"

enum {
    PIXEL_BYTES = 3,
    JPEG_QUALITY = 85,
};

typedef struct Frame {
    uint8_t *pixels; /* red, green, blue */
    int width;
    int height;
} Frame;

static void frame_free(Frame *frame)
{
    free(frame->pixels);
}

static size_t frame_size(const Frame *frame)
{
    return (size_t)frame->width * (size_t)frame->height * PIXEL_BYTES;
}

static int frame_allocate(Frame *frame, long width, long height, Error *error)
{
    if (width < 1 || height < 1 || width > PICTURE_MAX_SIDE || height > PICTURE_MAX_SIDE)
        return error_set(error, EINVAL, "a screenshot of %ldx%ld is outside the limit of 1 to %d pixels a side", width,
                         height, PICTURE_MAX_SIDE);
    *frame = (Frame){.width = (int)width, .height = (int)height};
    frame->pixels = memory_resize(NULL, frame_size(frame), 1);
    return 0;
}

/* QEMU's header is "P6\nWIDTH HEIGHT\n255\n". */
static int read_frame(int fd, Frame *frame, Error *error)
{
    static const char last_line[] = "\n255\n";
    char header[32] = "";
    char *end = header;
    if (pread(fd, header, sizeof(header) - 1, 0) < 0 || strncmp(header, "P6\n", 3) != 0)
        return error_set(error, EIO, "QEMU's screen dump is not a PPM");
    long width = strtol(header + 3, &end, 10);
    long height = strtol(end, &end, 10);
    if (strncmp(end, last_line, strlen(last_line)) != 0)
        return error_set(error, EIO, "QEMU's screen dump is not a PPM");
    if (frame_allocate(frame, width, height, error) < 0)
        return -error->code;
    if (file_read_at(fd, frame->pixels, frame_size(frame), end - header + (int64_t)strlen(last_line)) < 0)
        return error_from_errno(error, "cannot read QEMU's screen dump");
    return 0;
}

static int scale_frame(Frame *frame, int width, Error *error)
{
    Frame scaled;
    long height = ((long)frame->height * width + frame->width / 2) / frame->width;
    if (frame_allocate(&scaled, width, MAX(height, 1), error) < 0)
        return -error->code;
    int failed = RGBScale(frame->pixels, frame->width * PIXEL_BYTES, frame->width, frame->height, scaled.pixels,
                          scaled.width * PIXEL_BYTES, scaled.width, scaled.height, kFilterBox);
    frame_free(frame);
    *frame = scaled;
    return failed ? error_set(error, EIO, "cannot scale the screenshot") : 0;
}

static int encode_png(const Frame *frame, FILE *out, Error *error)
{
    png_image image = {
        .version = PNG_IMAGE_VERSION,
        .width = (png_uint_32)frame->width,
        .height = (png_uint_32)frame->height,
        .format = PNG_FORMAT_RGB,
        .flags = PNG_IMAGE_FLAG_FAST,
    };
    if (!png_image_write_to_stdio(&image, out, false, frame->pixels, 0, NULL))
        return error_set(error, EIO, "cannot encode a PNG: %s", image.message);
    return 0;
}

static int encode_jpeg(const Frame *frame, FILE *out, Error *error)
{
    tjhandle encoder = memory_checked(tjInitCompress());
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    int result = 0;
    /* Full colour resolution keeps small coloured text readable. */
    if (tjCompress2(encoder, frame->pixels, frame->width, 0, frame->height, TJPF_RGB, &bytes, &size, TJSAMP_444,
                    JPEG_QUALITY, 0) < 0)
        result = error_set(error, EIO, "cannot encode a JPEG: %s", tjGetErrorStr2(encoder));
    else
        fwrite(bytes, 1, size, out);
    tjFree(bytes);
    tjDestroy(encoder);
    return result;
}

int picture_encode(int fd, PictureFormat format, int width, Picture *picture, Error *error)
{
    __attribute__((cleanup(frame_free))) Frame frame = {0};
    int result = read_frame(fd, &frame, error);
    if (result == 0 && width != 0 && width != frame.width)
        result = scale_frame(&frame, width, error);
    if (result != 0)
        return result;

    FILE *out = memory_checked(open_memstream(&picture->bytes, &picture->size));
    result = format == PICTURE_PNG ? encode_png(&frame, out, error) : encode_jpeg(&frame, out, error);
    fclose(out);
    return result;
}
