#include "keyboard.h"

#include <X11/keysym.h>
#include <unistr.h>

#include <deskd/memory.h>

#include "display.h"

enum {
    FIRST_KEY = 8,
    LAST_KEY = 255,
    FIRST_BORROWED = 208, /* media keys, past the last modifier */
    BORROWED_KEYS = LAST_KEY - FIRST_BORROWED + 1,
    LEVELS = 2, /* plain and shifted */
    UNICODE_KEYSYMS = 0x01000000,
    MEDIA_KEYSYMS = 0x10000000,
};

typedef struct Key {
    unsigned code; /* 0 if there is none */
    bool shifted;
} Key;

void keyboard_clear(Keyboard *keyboard)
{
    free(keyboard->map);
    keyboard->map = NULL;
}

static bool read_map(Keyboard *keyboard)
{
    xcb_connection_t *connection = keyboard->connection;
    if (!keyboard->map)
        keyboard->map = xcb_get_keyboard_mapping_reply(
            connection, xcb_get_keyboard_mapping(connection, FIRST_KEY, LAST_KEY - FIRST_KEY + 1), NULL);
    return keyboard->map && keyboard->map->keysyms_per_keycode >= LEVELS;
}

static const xcb_keysym_t *levels_of(const Keyboard *keyboard, unsigned code)
{
    return xcb_get_keyboard_mapping_keysyms(keyboard->map) +
           (size_t)(code - FIRST_KEY) * keyboard->map->keysyms_per_keycode;
}

/* Of a key in the block. A shortcut is tied to the key, whatever its keysym becomes, and the server refuses a second
 * program the same one. That does not show those made with XInput 2, as GNOME's are. */
static bool is_shortcut(Keyboard *keyboard, unsigned code)
{
    uint64_t bit = UINT64_C(1) << (code - FIRST_BORROWED);
    if (!(keyboard->tried & bit)) {
        xcb_connection_t *connection = keyboard->connection;
        xcb_window_t root = display_root(connection);
        xcb_void_cookie_t asked = xcb_grab_key_checked(connection, false, root, 0, (xcb_keycode_t)code,
                                                       XCB_GRAB_MODE_ASYNC, XCB_GRAB_MODE_ASYNC);
        xcb_ungrab_key(connection, (xcb_keycode_t)code, root, 0);
        AUTO_FREE xcb_generic_error_t *refusal = xcb_request_check(connection, asked);
        keyboard->tried |= bit;
        keyboard->shortcuts |= refusal ? bit : 0;
    }
    return keyboard->shortcuts & bit;
}

static Key find(Keyboard *keyboard, xcb_keysym_t keysym)
{
    if (!read_map(keyboard))
        return (Key){0};

    /* On function and keypad keys, the second level is reached by something other than Shift. */
    bool may_shift = keysym <= XK_ISO_Left_Tab;
    for (unsigned code = FIRST_KEY; code <= LAST_KEY; code++) {
        const xcb_keysym_t *levels = levels_of(keyboard, code);
        if (levels[0] != keysym && !(may_shift && levels[1] == keysym))
            continue;
        if (code < FIRST_BORROWED || keysym >= MEDIA_KEYSYMS || !is_shortcut(keyboard, code))
            return (Key){code, levels[0] != keysym};
    }
    return (Key){0};
}

bool keyboard_send(Keyboard *keyboard, xcb_keysym_t keysym, bool down)
{
    Key key = find(keyboard, keysym);
    if (!key.code)
        return false;
    if (key.shifted && down)
        display_fake(keyboard->connection, XCB_KEY_PRESS, find(keyboard, XK_Shift_L).code);
    display_fake(keyboard->connection, down ? XCB_KEY_PRESS : XCB_KEY_RELEASE, key.code);
    if (key.shifted && !down)
        display_fake(keyboard->connection, XCB_KEY_RELEASE, find(keyboard, XK_Shift_L).code);
    return true;
}

static bool tap(Keyboard *keyboard, xcb_keysym_t keysym)
{
    return keyboard_send(keyboard, keysym, true) && keyboard_send(keyboard, keysym, false);
}

/* Reads one character, or a CRLF, from text that is valid UTF-8, and returns what follows it. */
static const char *next_keysym(const char *text, xcb_keysym_t *keysym)
{
    ucs4_t character = 0;
    text += text[0] == '\r' && text[1] == '\n';
    text += u8_strmbtouc(&character, (const uint8_t *)text);
    if (character == '\n')
        *keysym = XK_Return;
    else if (character == 0x7f)
        *keysym = XK_Delete;
    else if (character < ' ')
        *keysym = 0xff00 | character; /* BackSpace, Tab, Return, Escape */
    else
        *keysym = character <= 0xff ? character : UNICODE_KEYSYMS | character;
    return text;
}

bool keyboard_can_type(Keyboard *keyboard, const char *text)
{
    xcb_keysym_t keysym = 0;
    next_keysym(text, &keysym);
    return find(keyboard, keysym).code != 0;
}

static bool has_caps_lock(xcb_connection_t *connection)
{
    AUTO_FREE xcb_query_pointer_reply_t *state =
        xcb_query_pointer_reply(connection, xcb_query_pointer(connection, display_root(connection)), NULL);
    return state && state->mask & XCB_MOD_MASK_LOCK;
}

const char *keyboard_type(Keyboard *keyboard, const char *text, size_t limit)
{
    bool was_locked = has_caps_lock(keyboard->connection);
    if (was_locked)
        tap(keyboard, XK_Caps_Lock);
    for (; *text && limit > 0; limit--) {
        xcb_keysym_t keysym = 0;
        const char *rest = next_keysym(text, &keysym);
        if (!tap(keyboard, keysym))
            break;
        text = rest;
    }
    if (was_locked)
        tap(keyboard, XK_Caps_Lock);
    return text;
}

/* As many as fit. In one request, since every program reloads its map after each. */
static void borrow(Keyboard *keyboard, const xcb_keysym_t *keysyms, size_t count)
{
    if (!read_map(keyboard))
        return;
    xcb_keysym_t levels[BORROWED_KEYS][LEVELS];
    uint8_t keys = 0;
    for (size_t placed = 0; placed < count && keys < BORROWED_KEYS; keys++) {
        unsigned code = FIRST_BORROWED + keys;
        bool stays = is_shortcut(keyboard, code);
        /* The same on both levels, or the server would take a capital for the shifted form of a small letter. */
        for (size_t level = 0; level < LEVELS; level++)
            levels[keys][level] = stays ? levels_of(keyboard, code)[level] : keysyms[placed];
        placed += !stays;
    }
    xcb_change_keyboard_mapping(keyboard->connection, keys, FIRST_BORROWED, LEVELS, levels[0]);
    keyboard_clear(keyboard);
}

void keyboard_provide(Keyboard *keyboard, xcb_keysym_t keysym)
{
    borrow(keyboard, &keysym, 1);
}

void keyboard_provide_text(Keyboard *keyboard, const char *text)
{
    xcb_keysym_t wanted[BORROWED_KEYS];
    size_t count = 0;
    while (*text && count < BORROWED_KEYS) {
        text = next_keysym(text, &wanted[count]);
        size_t first = 0;
        while (wanted[first] != wanted[count])
            first++;
        unsigned code = find(keyboard, wanted[count]).code;
        if (first == count && (!code || code >= FIRST_BORROWED))
            count++;
    }
    borrow(keyboard, wanted, count);
}
