#include "picture.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>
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
    CHUNK_SIZE = 64 * 1024,
    BAND_ROWS = 32, /* few enough to stay in the CPU's cache between copying and packing */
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

static int crop_frame(Frame *frame, const Region *region, Error *error)
{
    /* The guest may have changed its screen's size. */
    if (region->x + region->width > frame->width || region->y + region->height > frame->height)
        return error_set(error, EINVAL, "the region is not within the screen, which is now %dx%d", frame->width,
                         frame->height);
    size_t row_size = (size_t)region->width * PIXEL_BYTES;
    for (size_t y = 0; y < (size_t)region->height; y++) {
        size_t first_pixel = ((size_t)region->y + y) * (size_t)frame->width + (size_t)region->x;
        memmove(frame->pixels + y * row_size, frame->pixels + first_pixel * PIXEL_BYTES, row_size);
    }
    frame->width = region->width;
    frame->height = region->height;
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

static void write_packed(png_structp png, struct isal_zstream *packer, uint8_t chunk[CHUNK_SIZE])
{
    do {
        packer->next_out = chunk;
        packer->avail_out = CHUNK_SIZE;
        isal_deflate(packer);
        if (packer->avail_out < CHUNK_SIZE)
            png_write_chunk(png, (png_const_bytep) "IDAT", chunk, CHUNK_SIZE - packer->avail_out);
    } while (packer->avail_out == 0 && packer->internal_state.state != ZSTATE_END);
}

/* A PNG's rows, unfiltered: flat colours and repeated glyphs pack best as they are. ISA-L does it several times as fast
 * as the zlib that libpng would use. */
static void write_rows(png_structp png, const Frame *frame)
{
    AUTO_FREE struct isal_zstream *packer = NEW(struct isal_zstream);
    AUTO_FREE uint8_t *work = memory_resize(NULL, ISAL_DEF_LVL1_DEFAULT, 1);
    AUTO_FREE uint8_t *chunk = memory_resize(NULL, CHUNK_SIZE, 1);
    isal_deflate_init(packer);
    packer->gzip_flag = IGZIP_ZLIB;
    packer->level = 1;
    packer->level_buf = work;
    packer->level_buf_size = ISAL_DEF_LVL1_DEFAULT;

    size_t row_size = (size_t)frame->width * PIXEL_BYTES;
    AUTO_FREE uint8_t *band = memory_resize(NULL, BAND_ROWS, row_size + 1);
    for (int top = 0; top < frame->height; top += BAND_ROWS) {
        uint8_t *end = band;
        for (int y = top; y < MIN(top + BAND_ROWS, frame->height); y++) {
            *end++ = PNG_FILTER_VALUE_NONE;
            end = mempcpy(end, frame->pixels + (size_t)y * row_size, row_size);
        }
        packer->next_in = band;
        packer->avail_in = (uint32_t)(end - band);
        packer->end_of_stream = top + BAND_ROWS >= frame->height;
        write_packed(png, packer, chunk);
    }
}

/* libpng can fail here only for want of memory, and then it aborts as we would. */
static int encode_png(const Frame *frame, FILE *out)
{
    png_structp png = memory_checked(png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL));
    png_infop info = memory_checked(png_create_info_struct(png));
    png_init_io(png, out);
    png_set_IHDR(png, info, (png_uint_32)frame->width, (png_uint_32)frame->height, CHAR_BIT, PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    write_rows(png, frame);
    png_write_chunk(png, (png_const_bytep) "IEND", NULL, 0);
    png_destroy_write_struct(&png, &info);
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

int picture_encode(int fd, const Shot *shot, Picture *picture, Error *error)
{
    __attribute__((cleanup(frame_free))) Frame frame = {0};
    int result = read_frame(fd, &frame, error);
    if (result == 0 && shot->region.width > 0)
        result = crop_frame(&frame, &shot->region, error);
    if (result == 0 && shot->width != 0 && shot->width != frame.width)
        result = scale_frame(&frame, shot->width, error);
    if (result != 0)
        return result;

    FILE *out = memory_checked(open_memstream(&picture->bytes, &picture->size));
    result = shot->format == PICTURE_PNG ? encode_png(&frame, out) : encode_jpeg(&frame, out, error);
    fclose(out);
    return result;
}
