/* The names of keys, as models and people spell them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The X keysym for a common name in any case ("Enter", "CMD", "page down"), an X name ("KP_0") or one character;
 * 0 if it is none of those. With `unshifted`, a capital letter names its key, not itself. */
uint32_t key_from_name(const char *name, bool unshifted);
