#include <criterion/criterion.h>

#include <deskd/memory.h>

#include "values/value.h"

static void expect_stored(ValueType type, const char *first, const char *second, const char *expected)
{
    json_auto_t *object = json_object();
    Error error;
    cr_assert_eq(value_store(object, "x", type, first, &error), 0);
    cr_assert_eq(value_store(object, "x", type, second, &error), 0);
    AUTO_FREE char *text = json_dumps(json_object_get(object, "x"), JSON_COMPACT | JSON_ENCODE_ANY);
    cr_expect_str_eq(text, expected, "got %s", text);
}

Test(value, repeated_options_add_up)
{
    expect_stored(VALUE_PAIRS, "a=1=2", "b=", "{\"a\":\"1=2\",\"b\":\"\"}");
    expect_stored(VALUE_LIST, "a b", "", "[\"a b\",\"\"]");
    expect_stored(VALUE_WORDS, "day,image", "label:job", "\"day,image,label:job\"");
}

Test(value, the_last_of_a_single_option_holds)
{
    expect_stored(VALUE_DURATION, "1m", "2m", "120");
    expect_stored(VALUE_LIFETIME, "1m", "Never", "null");
}

Test(value, times_are_sent_in_utc)
{
    expect_stored(VALUE_TIME, "2026-01-31", "2026-01-31T09:00:00+09:00", "\"2026-01-31T00:00:00.000Z\"");
}

Test(value, a_bad_one_is_quoted_and_changes_nothing)
{
    json_auto_t *object = json_object();
    Error error;
    cr_expect_lt(value_store(object, "x", VALUE_PAIRS, "=1", &error), 0);
    cr_expect_str_eq(error.message, "\"=1\" is not of the form NAME=VALUE");
    cr_expect_lt(value_store(object, "x", VALUE_LIST, "\xff", &error), 0);
    cr_expect_str_eq(error.message, "\"\xff\" is not UTF-8 text");
    cr_expect_eq(json_object_size(object), 0);
}
