#include "vm/files/room.h"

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
