#include <deskd/timestamp.h>

#include <ctype.h>
#include <time.h>

#include <deskd/text.h>

char *timestamp_format(int64_t ms, char text[TIMESTAMP_SIZE])
{
    time_t seconds = ms / SECOND_MS;
    struct tm parts;
    size_t length = strftime(text, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    text_format(text + length, TIMESTAMP_SIZE - length, ".%03dZ", (int)(ms % SECOND_MS));
    return text;
}

/* Reads what follows the date. Returns the text after it, or NULL. */
static const char *parse_time_of_day(const char *text, struct tm *parts, int64_t *fraction_ms)
{
    if (toupper((unsigned char)*text) != 'T' || !(text = strptime(text + 1, "%H:%M:%S", parts)))
        return NULL;
    if (*text == '.')
        for (int64_t worth = 100; isdigit((unsigned char)*++text); worth /= 10)
            *fraction_ms += (*text - '0') * worth;
    return *text == 'z' ? text + 1 : strptime(text, "%z", parts);
}

bool timestamp_parse(const char *text, int64_t *ms)
{
    struct tm parts = {0};
    int64_t fraction_ms = 0;
    text = strptime(text, "%Y-%m-%d", &parts);
    if (text && *text)
        text = parse_time_of_day(text, &parts, &fraction_ms);
    if (!text || *text || parts.tm_year < 70)
        return false;

    long offset = parts.tm_gmtoff;
    int day = parts.tm_mday;
    *ms = (timegm(&parts) - offset) * SECOND_MS + fraction_ms;
    /* timegm carries 30 February over into March. */
    return parts.tm_mday == day && *ms >= 0;
}
