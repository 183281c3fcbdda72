#include "vm/files/folder_use.h"

#include <fcntl.h>

#include "fixture.h"

TestSuite(folder_use, .init = enter_scratch, .fini = leave_scratch);

static Error error;

static int64_t make(const char *folder, const char *name, int64_t size)
{
    AUTO_CLOSE int fd = file_create(folder, name, &error);
    cr_assert_eq(posix_fallocate(fd, 0, size), 0);
    return size;
}

Test(folder_use, a_layer_is_split_among_the_folders_that_share_it_unless_another_keeps_it)
{
    FolderUse uses[] = {{.name = "a"}, {.name = "b"}, {.name = "gone"}};
    ASSERT_OK(folder_make("a", 0700, &error));
    ASSERT_OK(folder_make("b", 0700, &error));
    int64_t own = make("a", "own", 1 << 20);
    int64_t shared = make("a", "layer", 4 << 20);
    cr_assert_eq(link("a/layer", "b/layer"), 0);
    cr_assert_eq(link("a/layer", "snapshot"), 0);

    folder_use_measure_all(".", uses, ARRAY_LENGTH(uses));
    cr_assert(uses[0].bytes == own && uses[1].bytes == 0);
    cr_assert(uses[0].whole_bytes == own + shared && uses[1].whole_bytes == shared);

    unlink("snapshot");
    folder_use_measure_all(".", uses, ARRAY_LENGTH(uses));
    cr_assert(uses[0].bytes == own + shared / 2 && uses[1].bytes == shared / 2 && uses[2].bytes == 0);
}
