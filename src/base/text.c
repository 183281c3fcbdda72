#include <deskd/text.h>

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

#include <deskd/memory.h>

char *text_vformat(char *buffer, size_t size, const char *format, va_list list)
{
    if (vsnprintf(buffer, size, format, list) >= (int)size) {
        const char *cut = (const char *)u8_check((const uint8_t *)buffer, size - 1);
        if (cut)
            buffer[cut - buffer] = '\0';
    }
    return buffer;
}

char *text_format(char *buffer, size_t size, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    text_vformat(buffer, size, format, list);
    va_end(list);
    return buffer;
}

char *text_new(const char *format, ...)
{
    char *text;
    va_list list;
    va_start(list, format);
    int length = vasprintf(&text, format, list);
    va_end(list);
    return memory_checked(length < 0 ? NULL : text);
}

char *text_from_bytes(const void *bytes, size_t size, size_t *length)
{
    const uint8_t *input = bytes;
    uint8_t *text = memory_zeroed(size + 1, 3); /* U+FFFD takes three bytes */
    *length = 0;
    for (size_t at = 0; at < size;) {
        ucs4_t character;
        at += (size_t)u8_mbtouc(&character, input + at, size - at);
        *length += (size_t)u8_uctomb(text + *length, character, 4);
    }
    return (char *)text;
}

bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

int text_index(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (text_equal(words[i], text))
            return i;
    return -1;
}

bool text_to_integer(const char *text, int64_t min, int64_t max, int64_t *value)
{
    if (!isdigit((unsigned char)text[text[0] == '-']))
        return false;
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || *end || parsed < min || parsed > max)
        return false;
    *value = parsed;
    return true;
}

bool text_is_name(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789._-");
    return isalnum((unsigned char)text[0]) && text[length] == '\0' && length < NAME_SIZE;
}
