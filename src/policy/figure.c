#include <deskd/figure.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

Figure figure_money(int64_t micros)
{
    Figure figure;
    TEXT_FORMAT(figure.text, "%s%lld.%06lld", micros < 0 ? "-" : "", llabs(micros / 1000000), llabs(micros % 1000000));
    char *cents_end = strchr(figure.text, '.') + 2;
    for (char *last = cents_end + 4; last > cents_end && *last == '0'; last--)
        *last = '\0';
    return figure;
}

Figure figure_span(int64_t ms)
{
    int64_t seconds = (ms + SECOND_MS - 1) / SECOND_MS;
    Figure figure;
    TEXT_FORMAT(figure.text, "%" PRId64 ":%02d:%02d", seconds / 3600, (int)(seconds / 60 % 60), (int)(seconds % 60));
    return figure;
}
