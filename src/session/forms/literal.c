#include "literal.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <unistr.h>

#include <deskd/byte_queue.h>
#include <deskd/memory.h>

enum {
    DEPTH_MAX = 2
};

const char *literal_skip_space(const char *text)
{
    for (text += strspn(text, " \t\r\n"); *text == '#'; text += strspn(text, " \t\r\n"))
        text += strcspn(text, "\n");
    return text;
}

static json_t *read_number(const char **text)
{
    char *end = NULL;
    size_t length = strspn(*text, "+-.0123456789eE");
    double number = strtod(*text, &end);
    if (length == 0 || end != *text + length)
        return NULL;
    *text = end;
    return json_real(number);
}

/* `*text` is just past the backslash. */
static bool read_escape(const char **text, ByteQueue *bytes)
{
    static const char letters[] = "\\'\"abfnrtv0";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v\0";
    char letter = **text;
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (known)
        byte_queue_append(bytes, &meanings[known - letters], 1);
    else if (!digits && letter != '\n')
        byte_queue_append(bytes, "\\", 1);
    *text += known || digits || letter == '\n';
    if (!digits)
        return true;

    char hex[9] = "";
    for (size_t i = 0; i < digits; i++)
        if (!isxdigit((unsigned char)(hex[i] = *(*text)++)))
            return false;
    uint8_t encoded[4];
    int size = u8_uctomb(encoded, (ucs4_t)strtoul(hex, NULL, 16), sizeof(encoded));
    if (size > 0)
        byte_queue_append(bytes, encoded, (size_t)size);
    return size > 0;
}

/* A line break may stand in any string, since models write them so. */
static json_t *read_string(const char **text)
{
    bool is_raw = **text == 'r';
    const char *opening = *text + is_raw;
    size_t quotes = opening[1] == opening[0] && opening[2] == opening[0] ? 3 : 1;
    __attribute__((cleanup(byte_queue_clear))) ByteQueue bytes = {0};
    const char *at = opening + quotes;
    while (strncmp(at, opening, quotes) != 0) {
        if (!*at)
            return NULL;
        size_t size = *at == '\\' && at[1] && is_raw ? 2 : *at != '\\';
        byte_queue_append(&bytes, at, size);
        at += size ? size : 1;
        if (!size && !read_escape(&at, &bytes))
            return NULL;
    }
    *text = at + quotes;
    return json_stringn(bytes.size ? (const char *)byte_queue_front(&bytes) : "", bytes.size);
}

static json_t *read_value(const char **text, int depth);

/* Stops at `closing`, which may be the text's end. */
static json_t *read_list(const char **text, char closing, int depth)
{
    json_auto_t *list = json_array();
    while (*(*text = literal_skip_space(*text)) != closing) {
        if (json_array_append_new(list, read_value(text, depth)) < 0)
            return NULL;
        *text = literal_skip_space(*text);
        if (**text != ',' && **text != closing)
            return NULL;
        *text += **text == ',';
    }
    *text += closing != '\0';
    return json_incref(list);
}

static bool take_word(const char **text, const char *word)
{
    bool is_there = strncmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static json_t *read_value(const char **text, int depth)
{
    char first = **text;
    char quote = (*text)[first == 'r'];
    if (quote == '"' || quote == '\'')
        return read_string(text);
    if (depth < DEPTH_MAX && (take_word(text, "[") || take_word(text, "(")))
        return read_list(text, first == '[' ? ']' : ')', depth + 1);
    return take_word(text, "True")    ? json_true()
           : take_word(text, "False") ? json_false()
           : take_word(text, "None")  ? json_null()
                                      : read_number(text);
}

json_t *literal_read(const char **text)
{
    return read_value(text, 0);
}

json_t *literal_parse(const char *text)
{
    json_auto_t *list = read_list(&text, '\0', 0);
    json_t *only = json_array_get(list, 0);
    if (json_array_size(list) > 1)
        return json_incref(list);
    return json_is_number(only) || json_is_array(only) ? json_incref(only) : NULL;
}
