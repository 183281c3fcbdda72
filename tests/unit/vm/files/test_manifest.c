#include <fcntl.h>
#include <sys/stat.h>

#include "fixture.h"

TestSuite(manifest, .init = enter_scratch, .fini = leave_scratch);

static Error error;
static Manifest found;

static Manifest seal(ManifestKind kind)
{
    Manifest manifest = sample_manifest(kind);
    seal_sample(".", &manifest);
    return manifest;
}

static void replace_in_manifest(const char *old, const char *new)
{
    AUTO_FREE char *text = read_text(MANIFEST_FILE);
    const char *at = memory_checked(strstr(text, old));
    AUTO_FREE char *changed = text_new("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    write_text(MANIFEST_FILE, changed);
}

Test(manifest, an_image_reads_back_as_written)
{
    Manifest written = seal(MANIFEST_IMAGE);
    ASSERT_OK(manifest_read(".", MANIFEST_IMAGE, &found, &error));
    cr_assert_arr_eq(&found.image, &written.image, sizeof(Image));
    cr_assert_arr_eq(&found.platform, &written.platform, sizeof(Platform));
    cr_assert_str_eq(found.recipe, "f00d");
    cr_assert_str_eq(found.kernel_arguments, "root=/dev/vda rw");
    cr_assert_eq(manifest_layer(&found, LAYER_MEMORY)->size, 8);
    ASSERT_OK(manifest_verify(".", &found, true, &error));
}

Test(manifest, a_snapshot_in_the_first_format_stays_readable)
{
    ASSERT_OK(manifest_read(GOLDEN_DIR "/snapshot-1", MANIFEST_SNAPSHOT, &found, &error));
    ASSERT_OK(manifest_verify(GOLDEN_DIR "/snapshot-1", &found, true, &error));
    cr_assert_str_eq(found.image.id, "i-0123456789ab");
}

Test(manifest, every_truncation_is_refused)
{
    seal(MANIFEST_SNAPSHOT);
    AUTO_FREE char *text = read_text(MANIFEST_FILE);
    for (off_t size = (off_t)strlen(text) - 1; size >= 0; size--) {
        cr_assert_eq(truncate(MANIFEST_FILE, size), 0);
        ASSERT_FAILS(manifest_read(".", MANIFEST_SNAPSHOT, &found, &error), ENOEXEC, "damaged");
    }
    unlink(MANIFEST_FILE);
    ASSERT_FAILS(manifest_read(".", MANIFEST_SNAPSHOT, &found, &error), ENOEXEC, "missing");
}

Test(manifest, a_flipped_bit_in_any_byte_is_refused)
{
    seal(MANIFEST_SNAPSHOT);
    AUTO_FREE char *text = read_text(MANIFEST_FILE);
    AUTO_CLOSE int fd = open(MANIFEST_FILE, O_WRONLY);
    for (int64_t i = 0; text[i]; i++) {
        cr_assert_eq(file_write_at(fd, &(char){(char)(text[i] ^ 1)}, 1, i), 0);
        cr_assert_eq(manifest_read(".", MANIFEST_SNAPSHOT, &found, &error), -ENOEXEC);
        cr_assert_eq(file_write_at(fd, &text[i], 1, i), 0);
    }
}

Test(manifest, a_newer_format_is_named_as_such)
{
    seal(MANIFEST_SNAPSHOT);
    replace_in_manifest("\"format\": 1", "\"format\": 4");
    ASSERT_FAILS(manifest_read(".", MANIFEST_SNAPSHOT, &found, &error), ENOEXEC, "format 4, from a newer deskd");
}

Test(manifest, a_snapshot_is_not_an_image)
{
    seal(MANIFEST_SNAPSHOT);
    ASSERT_FAILS(manifest_read(".", MANIFEST_IMAGE, &found, &error), ENOEXEC, "whole image");
}

Test(manifest, a_changed_short_or_missing_layer_is_refused_by_name)
{
    Manifest manifest = seal(MANIFEST_SNAPSHOT);
    write_text("devices", "Contents");
    ASSERT_FAILS(manifest_verify(".", &manifest, false, &error), ENOEXEC, "\"devices\" is damaged");
    write_text("devices", "content");
    ASSERT_FAILS(manifest_verify(".", &manifest, false, &error), ENOEXEC, "7 bytes instead of 8");
    unlink("devices");
    ASSERT_FAILS(manifest_verify(".", &manifest, false, &error), ENOEXEC, "\"devices\" is missing");
}

Test(manifest, only_a_thorough_check_reads_the_large_layers)
{
    Manifest manifest = seal(MANIFEST_IMAGE);
    write_text("memory", "Contents");
    ASSERT_OK(manifest_verify(".", &manifest, false, &error));
    ASSERT_FAILS(manifest_verify(".", &manifest, true, &error), ENOEXEC, "\"memory\" is damaged");
}

Test(manifest, another_accelerator_or_cpu_is_refused_with_both_names)
{
    Platform made = {.accel = "kvm", .cpu = "AuthenticAMD-a00f1"};
    ASSERT_OK(platform_check(&made, &made, &error));
    ASSERT_FAILS(platform_check(&made, &(Platform){.accel = "tcg"}, &error), ENOEXEC, "kvm and this host uses tcg");
    ASSERT_FAILS(platform_check(&made, &(Platform){.accel = "kvm", .cpu = "GenuineIntel-806f"}, &error), ENOEXEC,
                 "AuthenticAMD-a00f1 and this host has GenuineIntel-806f");
}

Test(manifest, a_copy_keeps_holes_and_filling_them_keeps_the_checksum)
{
    static const char zeros[64 * 1024];
    AUTO_CLOSE int original = file_create(".", "disk", &error);
    cr_assert_eq(file_write_at(original, "first", 5, 1 << 20), 0);
    cr_assert_eq(file_write_at(original, "second", 6, 8 << 20), 0);
    cr_assert_eq(ftruncate(original, 64 << 20), 0);
    Layer layer = layer_named(LAYER_DISK);
    ASSERT_OK(layer_describe(".", &layer, true, &error));

    ASSERT_OK(folder_make("copy", 0700, &error));
    AUTO_CLOSE int copy = file_create("copy", "disk", &error);
    ASSERT_OK(file_copy(original, copy, &error));
    struct stat status;
    cr_assert_eq(fstat(copy, &status), 0);
    cr_assert_lt(status.st_blocks * S_BLKSIZE, 8 << 20);
    cr_assert_eq(file_write_at(copy, zeros, sizeof(zeros), 0), 0);
    ASSERT_OK(layer_verify("copy", &layer, true, &error));
}
