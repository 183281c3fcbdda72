#include "vm/files/room.h"

#include <fcntl.h>

#include "fixture.h"

TestSuite(room, .init = enter_scratch, .fini = leave_scratch);

static Error error;

/* Other programs use the disk meanwhile, so these go by large parts of it. */
static int64_t tenths_of_free(int tenths)
{
    return room_free_bytes(".") / 10 * tenths;
}

Test(room, two_writes_that_each_fit_are_not_both_allowed)
{
    AUTO_CLOSE int first = file_create(".", "first", &error);
    AUTO_CLOSE int second = file_create(".", "second", &error);
    AUTO_BOOKING Booking one = {0};
    AUTO_BOOKING Booking other = {0};
    int64_t most = tenths_of_free(7);
    ASSERT_OK(room_book(&one, first, most, 0, &error));
    cr_assert_lt(room_free_bytes("."), most);
    ASSERT_FAILS(room_book(&other, second, most, 0, &error), ENOSPC, "too little to write");

    ASSERT_OK(room_book(&one, first, most, 0, &error));
    room_release(&one);
    ASSERT_OK(room_book(&other, second, most, 0, &error));
}

Test(room, even_the_smallest_write_leaves_the_reserve)
{
    AUTO_CLOSE int fd = file_create(".", "small", &error);
    AUTO_BOOKING Booking booking = {0};
    ASSERT_OK(room_book(&booking, fd, 1, tenths_of_free(5) >> 20, &error));
    ASSERT_FAILS(room_book(&booking, fd, 1, tenths_of_free(20) >> 20, &error), ENOSPC, "and leave");
}

static int64_t make(const char *folder, const char *name, int64_t size)
{
    AUTO_CLOSE int fd = file_create(folder, name, &error);
    cr_assert_eq(posix_fallocate(fd, 0, size), 0);
    return size;
}

Test(room, a_layer_is_split_among_the_folders_that_share_it_unless_another_keeps_it)
{
    FolderUse uses[] = {{.name = "a"}, {.name = "b"}, {.name = "gone"}};
    ASSERT_OK(folder_make("a", 0700, &error));
    ASSERT_OK(folder_make("b", 0700, &error));
    int64_t own = make("a", "own", 1 << 20);
    int64_t shared = make("a", "layer", 4 << 20);
    cr_assert_eq(link("a/layer", "b/layer"), 0);
    cr_assert_eq(link("a/layer", "snapshot"), 0);

    room_measure_folders(".", uses, ARRAY_LENGTH(uses));
    cr_assert(uses[0].bytes == own && uses[1].bytes == 0);
    cr_assert(uses[0].whole_bytes == own + shared && uses[1].whole_bytes == shared);

    unlink("snapshot");
    room_measure_folders(".", uses, ARRAY_LENGTH(uses));
    cr_assert(uses[0].bytes == own + shared / 2 && uses[1].bytes == shared / 2 && uses[2].bytes == 0);
}
