#include <criterion/criterion.h>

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

static int64_t bytes(const char *text)
{
    int64_t value;
    return size_parse(text, &value) ? value : REFUSED;
}

static void expect_text(char *actual, const char *expected)
{
    cr_expect_str_eq(actual, expected, "got %s, expected %s", actual, expected);
    free(actual);
}

Test(duration, is_read_as_people_write_it)
{
    cr_expect_eq(seconds("0"), 0);
    cr_expect_eq(seconds("90"), 90);
    cr_expect_eq(seconds("90s"), 90);
    cr_expect_eq(seconds("2H"), 7200);
    cr_expect_eq(seconds("1h30m"), 5400);
    cr_expect_eq(seconds("1d2h3m4s"), 93784);
}

Test(duration, is_refused_rather_than_guessed)
{
    const char *texts[] = {"",
                           "h",
                           "-1",
                           "-1s",
                           "1h30",
                           "30m1h",
                           "1h1h",
                           "1.5h",
                           "500ms",
                           "1e300",
                           "1 h",
                           "9223372036854775808",
                           "106751991167301d"};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        cr_expect_eq(seconds(texts[i]), REFUSED, "%s", texts[i]);
}

Test(duration, is_shown_without_empty_units)
{
    expect_text(duration_format(0), "0s");
    expect_text(duration_format(-3), "0s");
    expect_text(duration_format(5400), "1h30m");
    expect_text(duration_format(86401), "1d1s");
}

Test(money, is_read_exactly)
{
    cr_expect_eq(money("5", MICROS), 5000000);
    cr_expect_eq(money("$5.00", MICROS), 5000000);
    cr_expect_eq(money(".29", MICROS), 290000);
    cr_expect_eq(money("0.0000010", MICROS), 1);
    cr_expect_eq(money("0.000018", NANOS), 18000);
    cr_expect_eq(money("9223372036854.775807", MICROS), INT64_MAX);
}

Test(money, is_refused_rather_than_rounded)
{
    const char *texts[] = {"", "$", ".", "5.", "-1", "5,00", "1e3", "1.2.3", "0.0000001", "9223372036854.775808"};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        cr_expect_eq(money(texts[i], MICROS), REFUSED, "%s", texts[i]);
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

Test(size, counts_in_powers_of_1024)
{
    cr_expect_eq(bytes("4096"), 4096);
    cr_expect_eq(bytes("512m"), 512 << 20);
    cr_expect_eq(bytes("20GiB"), INT64_C(20) << 30);
    cr_expect_eq(bytes("1X"), REFUSED);
    cr_expect_eq(bytes("8388608T"), REFUSED);
    expect_text(size_format(1023), "1023B");
    expect_text(size_format(1536), "1.5K");
    expect_text(size_format(INT64_C(4) << 30), "4G");
}
