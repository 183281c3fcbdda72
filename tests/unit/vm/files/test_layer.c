#include "vm/files/layer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "fixture.h"

TestSuite(base, .init = enter_scratch, .fini = leave_scratch);

static const Base large = {.own_memory = true, .frozen_count = 2};
static Error error;

static Manifest seal_large(const char *folder, Base base, bool durable)
{
    static const char *const files[] = {"memory", "overlay-0", "overlay-1", "pages", "overlay", "devices"};
    ASSERT_OK(folder_make(folder, 0700, &error));
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        AUTO_FREE char *path = text_new("%s/%s", folder, files[i]);
        write_text(path, "contents");
    }
    Manifest manifest = sample_manifest(MANIFEST_SNAPSHOT);
    manifest.base = base;
    ASSERT_OK(manifest_seal(folder, &manifest, durable, &error));
    ASSERT_OK(manifest_read(folder, MANIFEST_SNAPSHOT, &manifest, &error));
    return manifest;
}

static bool is_same_base(Base a, const char *folder_a, Base b, const char *folder_b)
{
    char names[2][CHECKSUM_SIZE];
    ASSERT_OK(base_identify(a, "i-0123456789ab", folder_a, names[0], &error));
    ASSERT_OK(base_identify(b, "i-0123456789ab", folder_b, names[1], &error));
    return text_equal(names[0], names[1]);
}

Test(base, only_the_very_same_files_are_the_same_base)
{
    seal_large("state", large, false);
    seal_large("twin", large, false);
    ASSERT_OK(folder_make("machine", 0700, &error));
    ASSERT_OK(base_link(large, "state", "machine", &error));
    cr_assert(is_same_base(large, "state", large, "machine"));
    cr_assert(is_same_base((Base){0}, "state", (Base){0}, "twin"));
    cr_assert_not(is_same_base(large, "state", large, "twin"));
    cr_assert_not(is_same_base(large, "state", (Base){true, 1}, "state"));
    cr_assert_not(is_same_base(large, "state", (Base){false, 2}, "state"));

    folder_remove("state");
    AUTO_FREE char *kept = read_text("machine/overlay-1");
    cr_assert_str_eq(kept, "contents");
}

Test(base, a_saved_state_checks_its_shared_layers_and_the_moment_of_a_fork_their_sizes)
{
    Manifest saved = seal_large("saved", large, true);
    cr_assert(saved.base.own_memory && saved.base.frozen_count == 2);
    write_text("saved/overlay-1", "Contents");
    ASSERT_FAILS(manifest_verify("saved", &saved, true, &error), ENOEXEC, "\"overlay-1\" is damaged");

    Manifest moment = seal_large("moment", large, false);
    ASSERT_OK(manifest_verify("moment", &moment, true, &error));
    write_text("moment/memory", "content");
    ASSERT_FAILS(manifest_verify("moment", &moment, true, &error), ENOEXEC, "\"memory\" has 7 bytes");
}

Test(base, a_large_layer_is_read_again_once_it_has_changed)
{
    AUTO_CLOSE int fd = file_create(".", "memory", &error);
    cr_assert_eq(file_write_at(fd, "guest", 5, 4 << 20), 0);
    cr_assert_eq(futimens(fd, (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}}), 0);
    Layer layer = layer_named(LAYER_MEMORY);
    ASSERT_OK(layer_describe(".", &layer, true, &error));
    ASSERT_OK(layer_verify(".", &layer, true, &error));
    cr_assert_eq(file_write_at(fd, "G", 1, 4 << 20), 0);
    ASSERT_FAILS(layer_verify(".", &layer, true, &error), ENOEXEC, "damaged");
}

Test(base, frozen_overlays_stay_within_the_size_of_the_disk)
{
    write_text("overlay-0", "123456");
    write_text("overlay-1", "7890");
    cr_assert(base_can_freeze((Base){.frozen_count = 1}, ".", 10));
    cr_assert_not(base_can_freeze((Base){.frozen_count = 1}, ".", 9));

    char name[NAME_SIZE];
    for (unsigned level = 2; level <= BASE_MAX_FROZEN; level++)
        write_text(base_overlay_name(level, name), "1");
    cr_assert(base_can_freeze((Base){.frozen_count = BASE_MAX_FROZEN - 1}, ".", 100));
    cr_assert_not(base_can_freeze((Base){.frozen_count = BASE_MAX_FROZEN}, ".", 100));
}
