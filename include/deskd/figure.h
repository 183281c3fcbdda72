/* Numbers as messages show them, in the units that people use. Use the result in place:
 * printf("%s", figure_count(n).text). */
#pragma once

#include <stdint.h>

typedef struct Figure {
    char text[64];
} Figure;

/* What kind of number something is, which decides how people type and read it. */
typedef enum Measure {
    MEASURE_COUNT,
    MEASURE_SECONDS, /* a length of time */
    MEASURE_BYTES,
    MEASURE_MICROS, /* money */
    MEASURE_NANOS,
} Measure;

Figure figure_count(int64_t count);      /* 86,400 */
Figure figure_money(int64_t micros);     /* $1,500.00, $0.00048 */
Figure figure_duration(int64_t seconds); /* 1 h 30 min, 30 days */
Figure figure_bytes(int64_t bytes);      /* 8 GiB, 1.25 MiB. The only one that is not exact */
Figure figure_of(Measure measure, int64_t value);

/* A time to wait, rounded up so that waiting that long is enough: 250 ms, 40 s, 2 h 5 min. */
Figure figure_wait(int64_t ms);
