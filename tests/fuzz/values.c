/* Changing bytes at random seldom leaves JSON valid. So half of all mutations put an awkward value in the place of a
 * whole one, after a ':', '=', '[' or ','. */
#include "fuzz.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <deskd/memory.h>

#define TEN(text) text text text text text text text text text text

/* clang-format off */
static const char *const values[] = {
    "0", "1", "-1", "2", "8", "60", "1000", "1001", "86400", "2147483647", "2147483648", "-2147483649", "4294967296",
    "1000000000", "1000000000000", "1000000000000000", "-1000000000000000", "9007199254740993", "9223372036854775807",
    "-9223372036854775808", "0.0005", "0.5", "-0.0", "1e15", "1e308", "-1e308", "1e-320", "true", "false", "null",
    "[]", "{}", "[0]", "[[]]", "[null]", "[{}]", "[1,1]", "{\"\":\"\"}", "\"\"", "\" \"", "\"\\u0000\"", "\"\\n\"",
    "\"\\ud83d\\ude00\"", "\"%s%n\"", "\"'\"", "\"../a\"", "\"default\"", "\"$d\"", "\"$s\"", "\"$r\"", "\"$k\"",
    "\"0001-01-01T00:00:00Z\"", "\"9999-12-31T23:59:59.999Z\"", "0001-01-01", "9999-12-31", "%00", "%ff",
    "\"" TEN("aaaaaa") "aaa\"", "\"" TEN("aaaaaa") "aaaa\"", "\"" TEN(TEN("\xe2\x82\xac")) "\"",
    "\"" TEN(TEN("\\u0001")) "\"",
};
/* clang-format on */

static bool is_one_of(const char *set, uint8_t byte)
{
    return byte && strchr(set, byte);
}

static size_t end_of_value(const uint8_t *bytes, size_t size, size_t at)
{
    for (int depth = 0; at < size && bytes[at] != '\n' && (depth > 0 || !is_one_of(",&]}", bytes[at])); at++)
        depth += is_one_of("[{", bytes[at]) - is_one_of("]}", bytes[at]);
    return at;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed)
{
    size_t start = (size_t)rand_r(&seed) % (size + 1);
    while (start < size && !is_one_of(":=[,", bytes[start]))
        start++;
    const char *value = values[(size_t)rand_r(&seed) % ARRAY_LENGTH(values)];
    size_t length = strlen(value);
    if (start++ == size || size + length > max_size || rand_r(&seed) % 2)
        return LLVMFuzzerMutate(bytes, size, max_size);

    size_t end = end_of_value(bytes, size, start);
    memmove(bytes + start + length, bytes + end, size - end);
    for (size_t i = 0; i < length; i++)
        bytes[start + i] = (uint8_t)value[i];
    return start + length + size - end;
}
