#include <criterion/criterion.h>

#include <deskd/index.h>

Test(index, a_group_keeps_the_order_of_adding_and_leaves_nothing_behind)
{
    Index index = {0};
    IndexEntry entries[4] = {0};
    const char *names[] = {"a", "b", "a", "a"};
    for (int i = 0; i < 4; i++)
        index_add(&index, names[i], &entries[i], &entries[i]);
    index_remove(&entries[2]);
    index_remove(&entries[2]);
    cr_assert_eq(index_count(&index, "a"), 2);
    cr_assert_eq(index_first(&index, "a"), &entries[0]);
    cr_assert_eq(index_next(&entries[0]), &entries[3]);
    cr_assert_null(index_next(&entries[3]));
    cr_assert_null(index_first(&index, "c"));

    index_add(&index, "a", &entries[1], &entries[1]);
    cr_assert_eq(index_count(&index, "b"), 0);
    cr_assert_eq(index_next(&entries[3]), &entries[1]);
    for (int i = 0; i < 4; i++)
        index_remove(&entries[i]);
    cr_assert_null(index.root);
}
