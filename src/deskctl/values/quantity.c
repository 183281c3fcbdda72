#include "quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>

static const char TIME_UNITS[] = "dhms";
static const int64_t TIME_UNIT_SECONDS[] = {86400, 3600, 60, 1};
static const char SIZE_UNITS[] = "KMGT";

/* Adds count x worth to `total`, unless that overflows. */
static bool accumulate(int64_t *total, int64_t count, int64_t worth)
{
    int64_t product;
    return !__builtin_mul_overflow(count, worth, &product) && !__builtin_add_overflow(*total, product, total);
}

/* Reads one or more digits and moves `text` past them. */
static bool take_number(const char **text, int64_t *number)
{
    const char *start = *text;
    for (*number = 0; isdigit((unsigned char)**text); ++*text) {
        int64_t next = **text - '0';
        if (!accumulate(&next, *number, 10))
            return false;
        *number = next;
    }
    return *text > start;
}

bool duration_parse(const char *text, int64_t *seconds)
{
    if (text_to_integer(text, 0, INT64_MAX, seconds))
        return true;

    *seconds = 0;
    const char *allowed = TIME_UNITS;
    do {
        int64_t count;
        if (!take_number(&text, &count) || !*text)
            return false;
        const char *unit = strchr(allowed, tolower((unsigned char)*text++));
        if (!unit || !accumulate(seconds, count, TIME_UNIT_SECONDS[unit - TIME_UNITS]))
            return false;
        allowed = unit + 1;
    } while (*text);
    return true;
}

char *duration_format(int64_t seconds)
{
    char text[48] = "0s";
    size_t length = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(TIME_UNIT_SECONDS); i++) {
        int64_t count = seconds / TIME_UNIT_SECONDS[i];
        seconds %= TIME_UNIT_SECONDS[i];
        if (count > 0)
            length += strlen(text_format(text + length, sizeof(text) - length, "%" PRId64 "%c", count, TIME_UNITS[i]));
    }
    return text_new("%s", text);
}

static int64_t per_dollar(int unit)
{
    int64_t count = 1;
    while (unit-- > 0)
        count *= 10;
    return count;
}

bool money_parse(const char *text, int unit, int64_t *amount)
{
    int64_t worth = per_dollar(unit);
    int64_t dollars = 0;
    *amount = 0;
    text += *text == '$';
    if ((*text != '.' && !take_number(&text, &dollars)) || !accumulate(amount, dollars, worth))
        return false;
    if (*text != '.')
        return *text == '\0';

    const char *decimals = ++text;
    for (; isdigit((unsigned char)*text); text++) {
        worth /= 10;
        if ((worth == 0 && *text != '0') || !accumulate(amount, *text - '0', worth))
            return false;
    }
    return text > decimals && *text == '\0';
}

char *money_format(int64_t amount, int unit, int min_places)
{
    uint64_t magnitude = amount < 0 ? -(uint64_t)amount : (uint64_t)amount;
    uint64_t scale = (uint64_t)per_dollar(unit);
    uint64_t fraction = magnitude % scale;
    int places = unit;
    for (; places > min_places && fraction % 10 == 0; places--)
        fraction /= 10;
    return text_new("%s$%" PRIu64 ".%0*" PRIu64, amount < 0 ? "-" : "", magnitude / scale, places, fraction);
}

bool size_parse(const char *text, int64_t *bytes)
{
    int64_t count;
    if (!take_number(&text, &count))
        return false;
    int64_t worth = 1;
    const char *unit = *text ? strchr(SIZE_UNITS, toupper((unsigned char)*text)) : NULL;
    if (unit) {
        worth <<= 10 * (unit - SIZE_UNITS + 1);
        text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
    }
    text += toupper((unsigned char)*text) == 'B';
    *bytes = 0;
    return *text == '\0' && accumulate(bytes, count, worth);
}

char *size_format(int64_t bytes)
{
    if (bytes < 1024)
        return text_new("%" PRId64 "B", bytes);
    const char *unit = SIZE_UNITS;
    int64_t worth = 1024;
    for (; unit[1] && bytes / worth >= 1024; unit++)
        worth *= 1024;
    return text_new("%.*f%c", bytes % worth == 0 ? 0 : 1, (double)bytes / (double)worth, *unit);
}

char *meter_format(int64_t used, int64_t max)
{
    /* No limit is so large that a hundred times it overflows, but use may be. */
    int64_t percent = max <= 0 ? 100 : MIN(used / max, 1000) * 100 + used % max * 100 / max;
    percent = MAX(percent, 0); /* after a refund */
    int filled = (int)MIN(percent, 100) / 10;
    return text_new("[%.*s%.*s] %3" PRId64 "%%", filled, "##########", 10 - filled, "----------", percent);
}
