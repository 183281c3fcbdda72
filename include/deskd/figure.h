/* Numbers as messages show them. Use the result in place: printf("%s", figure_count(n).text). */
#pragma once

#include <stdint.h>

typedef struct Figure {
    char text[32];
} Figure;

Figure figure_count(int64_t count);  /* 86,400 */
Figure figure_money(int64_t micros); /* 5.00, 0.00048 */
Figure figure_span(int64_t ms);      /* 2:00:00, rounded up */
