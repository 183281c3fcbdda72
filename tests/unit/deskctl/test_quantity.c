#include <criterion/criterion.h>
#include <jansson.h>

#include <deskd/memory.h>

#include "values/quantity.h"

enum {
    REFUSED = -1
};

static int64_t seconds(const char *text)
{
    int64_t value;
    return duration_parse(text, &value) ? value : REFUSED;
}

static int64_t money(const char *text, int unit)
{
    int64_t value;
    return money_parse(text, unit, &value) ? value : REFUSED;
}

static bool micros_parse(const char *text, int64_t *amount)
{
    return money_parse(text, MICROS, amount);
}

static bool nanos_parse(const char *text, int64_t *amount)
{
    return money_parse(text, NANOS, amount);
}

static void expect_readings(json_t *readings, bool (*parse)(const char *text, int64_t *value))
{
    const char *text;
    json_t *expected;
    cr_assert_gt(json_object_size(readings), 0);
    json_object_foreach (readings, text, expected) {
        int64_t value;
        cr_expect_eq(parse(text, &value) ? value : REFUSED,
                     json_is_null(expected) ? REFUSED : json_integer_value(expected), "\"%s\"", text);
    }
}

static void expect_text(char *actual, const char *expected)
{
    cr_expect_str_eq(actual, expected, "got %s, expected %s", actual, expected);
    free(actual);
}

Test(quantity, typed_text_is_read_as_the_console_reads_it)
{
    json_auto_t *typed = json_load_file(QUANTITIES, 0, NULL);
    expect_readings(json_object_get(typed, "count"), count_parse);
    expect_readings(json_object_get(typed, "duration"), duration_parse);
    expect_readings(json_object_get(typed, "micros"), micros_parse);
    expect_readings(json_object_get(typed, "nanos"), nanos_parse);
    expect_readings(json_object_get(typed, "size"), size_parse);
    size_t i;
    json_t *word;
    json_array_foreach (json_object_get(typed, "endless"), i, word)
        cr_expect(quantity_is_endless(json_string_value(word)), "%s", json_string_value(word));
}

Test(duration, is_shown_without_empty_units)
{
    expect_text(duration_format(0), "0s");
    expect_text(duration_format(-3), "0s");
    expect_text(duration_format(5400), "1h30m");
    expect_text(duration_format(86401), "1d1s");
}

Test(money, a_tiny_sum_is_never_shown_as_nothing)
{
    expect_text(money_format(5000000, MICROS, CENTS), "$5.00");
    expect_text(money_format(80, MICROS, CENTS), "$0.00008");
    expect_text(money_format(80, MICROS, MICROS), "$0.000080");
    expect_text(money_format(1, NANOS, CENTS), "$0.000000001");
    expect_text(money_format(-250000, MICROS, CENTS), "-$0.25");
    expect_text(money_format(INT64_MIN, MICROS, CENTS), "-$9223372036854.775808");
}

Test(quantity, durations_and_money_read_back_as_they_are_shown)
{
    for (int64_t value = INT64_MAX; value > 0; value -= value / 7 + 1) {
        AUTO_FREE char *duration = duration_format(value);
        AUTO_FREE char *sum = money_format(value, MICROS, CENTS);
        cr_assert_eq(seconds(duration), value, "%s", duration);
        cr_assert_eq(money(sum, MICROS), value, "%s", sum);
    }
}

Test(size, is_shown_in_powers_of_1024)
{
    expect_text(size_format(1023), "1023B");
    expect_text(size_format(1536), "1.5K");
    expect_text(size_format(INT64_C(4) << 30), "4G");
}
