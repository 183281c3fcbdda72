/* Milliseconds since the Unix epoch, and their RFC 3339 form. Always UTC, whatever TZ says. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define NEVER_MS INT64_MAX

enum {
    TIMESTAMP_SIZE = 32
};

/* Only CLOCK_REALTIME counts from the epoch. The supervisor has a logical clock in its place. */
static inline int64_t clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

/* Writes "2026-01-31T09:30:00.000Z" and returns `text`. */
char *timestamp_format(int64_t ms, char text[TIMESTAMP_SIZE]);

/* Reads an RFC 3339 time with any offset, or a date alone as its midnight in UTC. */
bool timestamp_parse(const char *text, int64_t *ms);
