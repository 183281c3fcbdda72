#include <criterion/criterion.h>
#include <fcntl.h>

#include <deskd/memory.h>

Test(memory, an_array_grown_one_item_at_a_time_keeps_them_all)
{
    AUTO_FREE size_t *items = NULL;
    for (size_t count = 0; count < 1000; count++) {
        items = memory_grow(items, count, sizeof(*items));
        items[count] = count;
    }
    for (size_t i = 0; i < 1000; i++)
        cr_assert_eq(items[i], i);
}

Test(memory, a_descriptor_closes_with_its_scope_unless_taken)
{
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    {
        AUTO_CLOSE int dropped = ends[0];
        AUTO_CLOSE int kept = ends[1];
        cr_assert_neq(dropped, take_fd(&kept));
    }
    cr_assert_eq(fcntl(ends[0], F_GETFD), -1);
    cr_assert_eq(close(ends[1]), 0);
}
