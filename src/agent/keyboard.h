/* From keysyms to keys. A keysym that no key has is put on one of a block of keys that keyboards rarely have.
 *
 * A program looks a key up when it gets round to the event, not when the key was pressed. So the block may be changed
 * only once the program has caught up, and is never changed back. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <xcb/xcb.h>

/* Start with all zeros but the connection. The map is read when it is first needed. */
typedef struct Keyboard {
    xcb_connection_t *connection;
    xcb_get_keyboard_mapping_reply_t *map;
    uint64_t tried; /* a bit for each key of the block; those that programs hold are in `shortcuts` */
    uint64_t shortcuts;
} Keyboard;

void keyboard_clear(Keyboard *keyboard);

/* Presses or releases the key, with Shift if it needs that. Returns false if no key has the keysym. */
bool keyboard_send(Keyboard *keyboard, xcb_keysym_t keysym, bool down);
/* Types up to `limit` characters, stopping at one that no key has, and returns what is left of `text`. */
const char *keyboard_type(Keyboard *keyboard, const char *text, size_t limit);
/* Whether a key has the first character of `text`. */
bool keyboard_can_type(Keyboard *keyboard, const char *text);

/* These change the block, to hold a keysym or as much as possible of what `text` needs. */
void keyboard_provide(Keyboard *keyboard, xcb_keysym_t keysym);
void keyboard_provide_text(Keyboard *keyboard, const char *text);
