/* Files built into a program. src/base/embed makes a table of them, which ends with a NULL name. */
#pragma once

typedef struct Embedded {
    const char *name; /* without its folder */
    const char *start;
    const char *end;
} Embedded;
