#include "listing.h"

#include <stdbool.h>

enum {
    ENTRY_VALUES_MAX = 8
};

json_t *listing_parse(const char *text, size_t size, int limit)
{
    /* They are counted first, since each costs the parser far more than its few bytes. */
    int values = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"')
            is_quoted = !is_quoted;
        else if (is_quoted)
            i += text[i] == '\\';
        else
            values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    }
    return values <= limit * ENTRY_VALUES_MAX ? json_loadb(text, size, 0, NULL) : NULL;
}
