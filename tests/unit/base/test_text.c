#include <criterion/criterion.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

Test(text, cutting_never_splits_a_character)
{
    const char *fitting[] = {"", "a", "a", "aé", "aé", "aé", "aé", "aé😀"};
    char buffer[ARRAY_LENGTH(fitting)];
    for (size_t size = 1; size <= sizeof(buffer); size++)
        cr_expect_str_eq(text_format(buffer, size, "%s", "aé😀"), fitting[size - 1]);
}

Test(text, bytes_become_valid_utf8_and_keep_their_nuls)
{
    static const char expected[] = "é\0\uFFFD!\uFFFD";
    size_t length;
    AUTO_FREE char *text = text_from_bytes("é\0\xff!\xe2\x82", 7, &length);
    cr_assert_eq(length, sizeof(expected) - 1);
    cr_assert_arr_eq(text, expected, sizeof(expected));
}

Test(text, an_integer_is_the_whole_string_and_within_its_range)
{
    int64_t value;
    cr_assert(text_to_integer("-5", -5, 10, &value) && value == -5);
    cr_assert(text_to_integer("010", -5, 10, &value) && value == 10);
    const char *wrong[] = {"", "-", "-6", "11", " 1", "1 ", "+1", "1.0", "0x1", "--1"};
    for (size_t i = 0; i < ARRAY_LENGTH(wrong); i++)
        cr_expect_not(text_to_integer(wrong[i], -5, 10, &value), "%s", wrong[i]);
    cr_assert_not(text_to_integer("9223372036854775808", 0, INT64_MAX, &value));
    cr_assert_eq(value, 10);
}

Test(text, a_name_is_safe_as_a_file_name)
{
    cr_assert(text_is_name("0a._-"));
    const char *wrong[] = {"", ".", "..", "-a", "A", "a/b", "a b", "a\n", "é"};
    for (size_t i = 0; i < ARRAY_LENGTH(wrong); i++)
        cr_expect_not(text_is_name(wrong[i]), "%s", wrong[i]);

    char name[NAME_SIZE + 1] = "";
    memset(name, 'a', NAME_SIZE);
    cr_assert_not(text_is_name(name));
    cr_assert(text_is_name(name + 1));
}
