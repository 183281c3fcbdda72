#include "quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>

static const struct {
    int64_t seconds;
    const char *const names[6];
} TIME_UNITS[] = {
    {604800, {"w", "wk", "wks", "week", "weeks"}},  {86400, {"d", "day", "days"}},
    {3600, {"h", "hr", "hrs", "hour", "hours"}},    {60, {"m", "min", "mins", "minute", "minutes"}},
    {1, {"s", "sec", "secs", "second", "seconds"}},
};
static const char SIZE_UNITS[] = "KMGT";

#define DIGITS "0123456789"

typedef struct Decimal {
    int64_t whole;
    const char *decimals;
    size_t places;
} Decimal;

/* Adds count x worth to `total`, unless that overflows. */
static bool accumulate(int64_t *total, int64_t count, int64_t worth)
{
    int64_t product;
    return !__builtin_mul_overflow(count, worth, &product) && !__builtin_add_overflow(*total, product, total);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* Reads a number and the spaces around it, and moves `text` past them. A comma only ever groups thousands, so it stops
 * at the one in "0,075" or "1,5". */
static bool take_decimal(const char **text, Decimal *number)
{
    const char *start = skip_spaces(*text);
    const char *end = start + strspn(start, DIGITS);
    bool may_be_grouped = end > start && end - start <= 3 && *start != '0';
    while (may_be_grouped && *end == ',' && strspn(end + 1, DIGITS) == 3)
        end += 4;

    *number = (Decimal){.decimals = end + 1, .places = *end == '.' ? strspn(end + 1, DIGITS) : 0};
    for (const char *at = start; at < end; at++) {
        if (*at == ',')
            continue;
        int64_t next = *at - '0';
        if (!accumulate(&next, number->whole, 10))
            return false;
        number->whole = next;
    }
    *text = skip_spaces(number->places > 0 ? number->decimals + number->places : end);
    return end > start || number->places > 0;
}

/* Fails on an overflow, and if it leaves a fraction that may not be dropped. */
static bool multiply(const Decimal *number, int64_t worth, bool drops_fraction, int64_t *product)
{
    *product = 0;
    for (size_t i = number->places; i-- > 0;) {
        *product += (number->decimals[i] - '0') * worth;
        if (*product % 10 != 0 && !drops_fraction)
            return false;
        *product /= 10;
    }
    return accumulate(product, number->whole, worth);
}

/* Reads letters, perhaps none, and the spaces after them. The word is in lower case. */
static char *take_word(const char **text)
{
    int length = 0;
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    char *word = text_new("%.*s", length, *text);
    for (char *at = word; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    *text = skip_spaces(*text + length);
    return word;
}

bool quantity_is_endless(const char *text)
{
    static const char *const words[] = {"never", "none", "forever", "unlimited", "no limit"};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

bool count_parse(const char *text, int64_t *count)
{
    Decimal number;
    return take_decimal(&text, &number) && !*text && number.places == 0 && multiply(&number, 1, false, count);
}

bool duration_parse(const char *text, int64_t *seconds)
{
    const size_t count = ARRAY_LENGTH(TIME_UNITS);
    size_t largest = 0; /* that may still come */
    *seconds = 0;
    do {
        Decimal number;
        if (!take_decimal(&text, &number))
            return false;
        AUTO_FREE char *name = take_word(&text);
        size_t unit = *name || largest > 0 ? largest : count - 1;
        while (*name && unit < count && text_index(TIME_UNITS[unit].names, name) < 0)
            unit++;
        int64_t part;
        if (unit == count || !multiply(&number, TIME_UNITS[unit].seconds, false, &part) ||
            !accumulate(seconds, part, 1))
            return false;
        if (!*name)
            return !*text && (largest == 0 || part < TIME_UNITS[largest - 1].seconds);
        largest = unit + 1;
    } while (isdigit((unsigned char)*text));
    return !*text;
}

char *duration_format(int64_t seconds)
{
    char text[48] = "0s";
    size_t length = 0;
    for (size_t i = 1; i < ARRAY_LENGTH(TIME_UNITS); i++) { /* not in weeks */
        int64_t count = seconds / TIME_UNITS[i].seconds;
        seconds %= TIME_UNITS[i].seconds;
        if (count > 0)
            length += strlen(
                text_format(text + length, sizeof(text) - length, "%" PRId64 "%s", count, TIME_UNITS[i].names[0]));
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
    Decimal number;
    text = skip_spaces(text);
    text += *text == '$';
    return take_decimal(&text, &number) && !*text && multiply(&number, per_dollar(unit), false, amount);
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
    Decimal number;
    if (!take_decimal(&text, &number))
        return false;
    AUTO_FREE char *name = take_word(&text);
    const char *unit = *name ? strchr(SIZE_UNITS, toupper((unsigned char)*name)) : NULL;
    static const char *const after_prefix[] = {"", "b", "i", "ib", NULL};
    static const char *const alone[] = {"", "b", "byte", "bytes", NULL};
    if (*text || (unit ? text_index(after_prefix, name + 1) : text_index(alone, name)) < 0)
        return false;
    /* 1.1 GiB is no whole number of bytes, but a tiny size must not become 0. */
    int64_t worth = unit ? INT64_C(1) << 10 * (unit - SIZE_UNITS + 1) : 1;
    return multiply(&number, worth, false, bytes) || (unit && multiply(&number, worth, true, bytes) && *bytes > 0);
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
