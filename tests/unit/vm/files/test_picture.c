#include "vm/files/picture.h"

#include <fcntl.h>
#include <png.h>
#include <turbojpeg.h>

#include "fixture.h"

TestSuite(picture, .init = enter_scratch, .fini = leave_scratch);

#define PIXELS "AbcAbcXyzXyzAbcAbcXyzXyz"

static Error error;
static Picture picture;
static Region region;

static int encode(const char *dump, PictureFormat format, int width)
{
    write_text("dump", dump);
    AUTO_CLOSE int fd = open("dump", O_RDONLY);
    return picture_encode(fd, &(Shot){format, width, region}, &picture, &error);
}

static void assert_png(unsigned width, unsigned height, const char *pixels)
{
    png_image image = {.version = PNG_IMAGE_VERSION};
    cr_assert(png_image_begin_read_from_memory(&image, picture.bytes, picture.size));
    cr_assert(image.width == width && image.height == height);
    char decoded[sizeof(PIXELS)] = "";
    cr_assert(png_image_finish_read(&image, NULL, decoded, 0, NULL));
    cr_assert_str_eq(decoded, pixels);
}

Test(picture, a_png_has_the_very_pixels)
{
    ASSERT_OK(encode("P6\n4 2\n255\n" PIXELS, PICTURE_PNG, 0));
    assert_png(4, 2, PIXELS);
}

Test(picture, scaling_keeps_proportions_and_colours)
{
    ASSERT_OK(encode("P6\n4 2\n255\n" PIXELS, PICTURE_PNG, 2));
    assert_png(2, 1, "AbcXyz");
}

Test(picture, a_region_is_cut_out_unless_it_is_off_the_screen)
{
    region = (Region){.x = 1, .y = 1, .width = 2, .height = 1};
    ASSERT_OK(encode("P6\n4 2\n255\n" PIXELS, PICTURE_PNG, 0));
    assert_png(2, 1, "AbcXyz");
    region.height = 2;
    ASSERT_FAILS(encode("P6\n4 2\n255\n" PIXELS, PICTURE_PNG, 0), EINVAL, "4x2");
}

Test(picture, a_jpeg_can_be_scaled_up)
{
    ASSERT_OK(encode("P6\n4 2\n255\n" PIXELS, PICTURE_JPEG, 64));
    tjhandle decoder = tjInitDecompress();
    int width = 0;
    int height = 0;
    tjDecompressHeader(decoder, (unsigned char *)picture.bytes, picture.size, &width, &height);
    tjDestroy(decoder);
    cr_assert(width == 64 && height == 32);
}

Test(picture, a_short_huge_or_foreign_dump_is_refused)
{
    ASSERT_FAILS(encode("P6\n4 3\n255\n" PIXELS, PICTURE_PNG, 0), ENODATA, "cannot read");
    ASSERT_FAILS(encode("P6\n99999 99999\n255\n", PICTURE_PNG, 0), EINVAL, "limit");
    ASSERT_FAILS(encode("P6\n1 8\n255\n" PIXELS, PICTURE_PNG, 4096), EINVAL, "limit");
    ASSERT_FAILS(encode("GIF89a", PICTURE_PNG, 0), EIO, "not a PPM");
}
