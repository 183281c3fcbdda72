#include "vm/files/layer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "fixture.h"

TestSuite(base, .init = enter_scratch, .fini = leave_scratch);

static const Base large = {.own_memory = true, .frozen_count = 2, .patch_count = 1};
static Error error;

static Manifest seal_large(const char *folder, Base base, bool durable)
{
    static const char *const files[] = {"memory", "patch-0", "overlay-0", "overlay-1", "pages", "overlay", "devices"};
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
    cr_assert_not(is_same_base(large, "state", (Base){true, 1, 1}, "state"));
    cr_assert_not(is_same_base(large, "state", (Base){false, 2, 1}, "state"));
    cr_assert(is_same_base(large, "state", (Base){true, 2, 0}, "state"), "a patch can be added after the launch");

    folder_remove("state");
    AUTO_FREE char *kept = read_text("machine/overlay-1");
    cr_assert_str_eq(kept, "contents");
}

Test(base, a_saved_state_checks_its_shared_layers_and_the_moment_of_a_fork_their_sizes)
{
    Manifest saved = seal_large("saved", large, true);
    cr_assert(saved.base.own_memory && saved.base.frozen_count == 2 && saved.base.patch_count == 1);
    AUTO_FREE char *text = read_text("saved/" MANIFEST_FILE);
    cr_assert(strstr(text, "\"format\": 3"), "a deskd that knows no patches must refuse it");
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

Test(base, layers_are_merged_only_when_there_are_too_many_or_they_are_too_large)
{
    cr_assert_eq(stack_layers_to_keep(&(Stack){{6}, 1, 4}, 10), 1);
    cr_assert_eq(stack_layers_to_keep(&(Stack){{6}, 1, 4}, 9), 0);
    cr_assert_eq(stack_layers_to_keep(&(Stack){{1, 1, 1, 1, 1, 1, 1}, STACK_MAX - 1, 1}, 100), STACK_MAX - 1);
    cr_assert_eq(stack_layers_to_keep(&(Stack){{50, 8, 1, 1, 1, 1, 1, 1}, STACK_MAX, 1}, 100), 2);
}

Test(base, a_long_line_of_layers_is_written_again_only_a_few_times)
{
    Stack stack = {.new_bytes = 1};
    int64_t written = 0;
    for (int generation = 0; generation < 1000; generation++) {
        unsigned kept = stack_layers_to_keep(&stack, INT64_MAX);
        cr_assert_lt(kept, STACK_MAX);
        int64_t merged = stack.new_bytes;
        while (stack.count > kept)
            merged += stack.bytes[--stack.count];
        written += stack.bytes[stack.count++] = merged;
    }
    cr_assert_lt(written, 10000);
}
