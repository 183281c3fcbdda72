#include <criterion/criterion.h>
#include <time.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

static void live_in_tokyo(void)
{
    setenv("TZ", "JST-9", true);
    tzset();
}

TestSuite(timestamp, .init = live_in_tokyo);

Test(timestamp, every_spelling_gives_the_same_moment_in_utc)
{
    const char *forms[][2] = {
        {"2024-02-29", "2024-02-29T00:00:00.000Z"},
        {"2024-02-29t23:59:59z", "2024-02-29T23:59:59.000Z"},
        {"2024-02-29T23:59:59.5Z", "2024-02-29T23:59:59.500Z"},
        {"2024-02-29T23:59:59.123987654Z", "2024-02-29T23:59:59.123Z"},
        {"2024-03-01T05:00:00+05:30", "2024-02-29T23:30:00.000Z"},
        {"2024-12-31T20:00:00.007-08:00", "2025-01-01T04:00:00.007Z"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(forms); i++) {
        int64_t ms;
        char text[TIMESTAMP_SIZE];
        cr_assert(timestamp_parse(forms[i][0], &ms), "%s", forms[i][0]);
        cr_expect_str_eq(timestamp_format(ms, text), forms[i][1]);
    }
}

Test(timestamp, what_is_ambiguous_or_impossible_is_refused)
{
    const char *wrong[] = {
        "",           "2023-02-29",  "2024-13-01",          "01/02/2024",           "24-01-02",
        "1969-12-31", "2024-01-02T", "2024-01-02T03:04:05", "2024-01-02T24:00:00Z", "2024-01-02T03:04:05Z!",
    };
    int64_t ms;
    for (size_t i = 0; i < ARRAY_LENGTH(wrong); i++)
        cr_expect_not(timestamp_parse(wrong[i], &ms), "%s", wrong[i]);
}

Test(timestamp, two_centuries_of_moments_read_back)
{
    for (int64_t ms = 0; ms < 73000 * DAY_MS; ms += 37 * DAY_MS + 12345677) {
        int64_t read;
        char text[TIMESTAMP_SIZE];
        cr_assert(timestamp_parse(timestamp_format(ms, text), &read) && read == ms, "%s", text);
    }
}
