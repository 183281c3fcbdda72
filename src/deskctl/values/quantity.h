/* Counts, durations, money and sizes as people write them. All arithmetic is on integers, so nothing but a part of a
 * byte is rounded on the way in. The parsers take no negative numbers and refuse what overflows; the caller frees what
 * the formatters return. The console reads the same text in the same way: tests/unit/quantities.json holds both to
 * that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Money is counted in a power of ten of a dollar, named here by its decimal places. */
enum {
    CENTS = 2,
    MICROS = 6,
    NANOS = 9,
};

/* Whether it is one of the words that stand for no end or no limit, such as "never" and "none". */
bool quantity_is_endless(const char *text);

/* Reads "1000" or "1,000". */
bool count_parse(const char *text, int64_t *count);

/* Reads "90", "1h30m", "1.5 h" or "30 days". Units come largest first, and a last number without one is in the next
 * smaller, as in "1h30". */
bool duration_parse(const char *text, int64_t *seconds);
char *duration_format(int64_t seconds);

/* Reads "5", "0.25" or "$5.00" as a count of `unit`. Refuses a sum finer than that. */
bool money_parse(const char *text, int unit, int64_t *amount);

/* Writes at least `min_places` decimals, and as many more as it takes to be exact. */
char *money_format(int64_t amount, int unit, int min_places);

/* Reads "4096", "512M" or "1.5 GiB". Units are powers of 1024. */
bool size_parse(const char *text, int64_t *bytes);
char *size_format(int64_t bytes);

/* "[#######---]  70%". Both are rounded down, so the meter is full only when nothing is left. */
char *meter_format(int64_t used, int64_t max);
