#include <criterion/criterion.h>
#include <sodium.h>

#include <deskd/id.h>
#include <deskd/memory.h>

Test(id, new_ones_differ_and_are_of_their_own_kind_only)
{
    char first[ID_SIZE];
    char second[ID_SIZE];
    cr_assert_geq(sodium_init(), 0);
    id_new(ID_DESKTOP, first);
    id_new(ID_DESKTOP, second);
    cr_assert_str_neq(first, second);
    cr_assert(id_is(ID_DESKTOP, first));
    cr_assert_not(id_is(ID_STATE, first));
}

Test(id, near_misses_are_not_ids)
{
    const char *texts[] = {
        "", "d", "d-", "d-0123456789a", "d-0123456789abc", "d-0123456789AB", "d_0123456789ab", "d-0123456789ab/",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        cr_expect_not(id_is(ID_DESKTOP, texts[i]), "%s", texts[i]);
}
