#include <criterion/criterion.h>
#include <stdbool.h>
#include <string.h>

#include "../../../src/session/call.h"

static bool is_parsed(const char *text, size_t limit)
{
    json_auto_t *entries = listing_parse(text, strlen(text), limit);
    return entries != NULL;
}

Test(listing, more_values_than_the_limit_needs_are_not_parsed)
{
    cr_assert(is_parsed("[{},{},{},{}]", 1));
    cr_assert_not(is_parsed("[{},{},{},{},{}]", 1));
    cr_assert(is_parsed("[{},{},{},{},{}]", 2));
    cr_assert_not(is_parsed("[[[[[[[[[]]]]]]]]]", 1));
    cr_assert_not(is_parsed("[\"\\\\\",0,0,0,0,0,0,0,0]", 1));
}

Test(listing, punctuation_in_a_name_is_not_counted)
{
    cr_assert(is_parsed("[{\"name\":\"\\\"[{,[{,[{,[{,\"}]", 1));
}
