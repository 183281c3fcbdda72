/* Strings in fixed buffers and on the heap. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For char arrays, whose size the compiler knows. */
#define TEXT_COPY(array, text) text_format(array, sizeof(array), "%s", text)
#define TEXT_FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)

/* snprintf that never cuts a UTF-8 sequence in two. Returns `buffer`. */
__attribute__((format(printf, 3, 4))) char *text_format(char *buffer, size_t size, const char *format, ...);
__attribute__((format(printf, 3, 0))) char *text_vformat(char *buffer, size_t size, const char *format, va_list list);

/* A formatted string for the caller to free. */
__attribute__((format(printf, 1, 2), returns_nonnull)) char *text_new(const char *format, ...);

/* `size` bytes as valid UTF-8, with U+FFFD in place of what is not. NULs are kept, so `*length` gives the length of
 * the result, which the caller frees. */
char *text_from_bytes(const void *bytes, size_t size, size_t *length);

bool text_equal(const char *a, const char *b);

/* Where `text` is in `words`, which ends with NULL; -1 if it is not. */
int text_index(const char *const *words, const char *text);

/* Reads a whole string as a decimal integer within [min, max]. */
bool text_to_integer(const char *text, int64_t min, int64_t max, int64_t *value);

/* Whether `text` can name a workspace or an image: a lower-case letter or digit, then up to 62 of those or "._-". */
bool text_is_name(const char *text);
enum {
    NAME_SIZE = 64
};
