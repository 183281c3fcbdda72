#include <deskd/figure.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

Figure figure_count(int64_t count)
{
    char digits[24];
    size_t length = strlen(TEXT_FORMAT(digits, "%" PRId64, count));
    Figure figure = {{0}};
    char *out = figure.text;
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && digits[i - 1] != '-' && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}

/* With cents, and as many more of its `places` as it takes to be exact. */
static Figure dollars(int64_t amount, int64_t per_dollar, int places)
{
    int64_t fraction = llabs(amount % per_dollar);
    for (; places > 2 && fraction % 10 == 0; places--)
        fraction /= 10;
    Figure figure;
    TEXT_FORMAT(figure.text, "%s$%s.%0*" PRId64, amount < 0 ? "-" : "", figure_count(llabs(amount / per_dollar)).text,
                places, fraction);
    return figure;
}

Figure figure_money(int64_t micros)
{
    return dollars(micros, 1000000, 6);
}

Figure figure_duration(int64_t seconds)
{
    static const struct {
        int64_t seconds;
        const char *one, *many;
    } units[] = {{86400, "day", "days"}, {3600, "h", "h"}, {60, "min", "min"}, {1, "s", "s"}};
    Figure figure = {"0 s"};
    size_t length = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        int64_t count = seconds / units[i].seconds;
        seconds %= units[i].seconds;
        if (count != 0)
            length +=
                strlen(text_format(figure.text + length, sizeof(figure.text) - length, "%s%s %s", length ? " " : "",
                                   figure_count(count).text, count == 1 ? units[i].one : units[i].many));
    }
    return figure;
}

Figure figure_bytes(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t power = 0;
    double amount = (double)bytes;
    for (; amount >= 1024 && power + 1 < ARRAY_LENGTH(units); power++)
        amount /= 1024;
    Figure figure;
    TEXT_FORMAT(figure.text, "%.4g %s", amount, units[power]);
    return figure;
}

Figure figure_of(Measure measure, int64_t value)
{
    switch (measure) {
    case MEASURE_SECONDS:
        return figure_duration(value);
    case MEASURE_BYTES:
        return figure_bytes(value);
    case MEASURE_MICROS:
        return figure_money(value);
    case MEASURE_NANOS:
        return dollars(value, 1000000000, 9);
    default:
        return figure_count(value);
    }
}

Figure figure_wait(int64_t ms)
{
    Figure figure;
    TEXT_FORMAT(figure.text, "%" PRId64 " ms", ms);
    int64_t step_ms = ms > DAY_MS ? HOUR_MS : ms > HOUR_MS ? MINUTE_MS : SECOND_MS;
    return ms < SECOND_MS ? figure : figure_duration(roundup(ms, step_ms) / SECOND_MS);
}
