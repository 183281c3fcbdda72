/* Keys by name. */
#include "draft.h"

#include <ctype.h>
#include <string.h>
#include <unistr.h>
#include <xkbcommon/xkbcommon.h>

#include <deskd/memory.h>
#include <deskd/text.h>

/* The names of keys as models and people spell them, in lower case and without separators. X's own need be here only if
 * they have a separator, or if X means another key by them. */
static const struct {
    const char *name;
    uint32_t keysym;
} aliases[] = {
    {"alt", XKB_KEY_Alt_L},
    {"altgr", XKB_KEY_ISO_Level3_Shift},
    {"altleft", XKB_KEY_Alt_L},
    {"altright", XKB_KEY_Alt_R},
    {"apps", XKB_KEY_Menu},
    {"arrowdown", XKB_KEY_Down},
    {"arrowleft", XKB_KEY_Left},
    {"arrowright", XKB_KEY_Right},
    {"arrowup", XKB_KEY_Up},
    {"backquote", XKB_KEY_grave},
    {"backspace", XKB_KEY_BackSpace},
    {"backtick", XKB_KEY_grave},
    {"caps", XKB_KEY_Caps_Lock},
    {"capslock", XKB_KEY_Caps_Lock},
    {"cmd", XKB_KEY_Super_L},
    {"command", XKB_KEY_Super_L},
    {"contextmenu", XKB_KEY_Menu},
    {"control", XKB_KEY_Control_L},
    {"controlleft", XKB_KEY_Control_L},
    {"controlright", XKB_KEY_Control_R},
    {"ctrl", XKB_KEY_Control_L},
    {"ctrlleft", XKB_KEY_Control_L},
    {"ctrlright", XKB_KEY_Control_R},
    {"dash", XKB_KEY_minus},
    {"del", XKB_KEY_Delete},
    {"dot", XKB_KEY_period},
    {"enter", XKB_KEY_Return},
    {"equals", XKB_KEY_equal},
    {"esc", XKB_KEY_Escape},
    {"ins", XKB_KEY_Insert},
    {"meta", XKB_KEY_Super_L},
    {"metal", XKB_KEY_Super_L},
    {"metaleft", XKB_KEY_Super_L},
    {"metaright", XKB_KEY_Super_R},
    {"numlock", XKB_KEY_Num_Lock},
    {"option", XKB_KEY_Alt_L},
    {"pagedown", XKB_KEY_Next},
    {"pageup", XKB_KEY_Prior},
    {"pgdn", XKB_KEY_Next},
    {"pgup", XKB_KEY_Prior},
    {"printscreen", XKB_KEY_Print},
    {"prtsc", XKB_KEY_Print},
    {"prtscr", XKB_KEY_Print},
    {"quote", XKB_KEY_apostrophe},
    {"scrolllock", XKB_KEY_Scroll_Lock},
    {"shift", XKB_KEY_Shift_L},
    {"shiftleft", XKB_KEY_Shift_L},
    {"shiftright", XKB_KEY_Shift_R},
    {"spacebar", XKB_KEY_space},
    {"super", XKB_KEY_Super_L},
    {"volumedown", XKB_KEY_XF86AudioLowerVolume},
    {"volumemute", XKB_KEY_XF86AudioMute},
    {"volumeup", XKB_KEY_XF86AudioRaiseVolume},
    {"win", XKB_KEY_Super_L},
    {"windows", XKB_KEY_Super_L},
    {"winleft", XKB_KEY_Super_L},
    {"winright", XKB_KEY_Super_R},
};

static uint32_t from_alias(const char *name)
{
    char plain[NAME_SIZE] = "";
    for (size_t length = 0; *name && length < sizeof(plain) - 1; name++)
        if (!strchr("_- ", *name))
            plain[length++] = (char)tolower((unsigned char)*name);
    for (size_t i = 0; i < ARRAY_LENGTH(aliases); i++)
        if (text_equal(plain, aliases[i].name))
            return aliases[i].keysym;
    return 0;
}

/* The X keysym for a common name in any case ("Enter", "CMD", "page down"), an X name ("KP_0") or one character;
 * 0 if it is none of those. With `unshifted`, a capital letter names its key, not itself. */
static uint32_t key_from_name(const char *name, bool unshifted)
{
    ucs4_t character = 0;
    int length = u8_strmbtouc(&character, (const uint8_t *)name);
    if (length > 0 && !name[length]) {
        uint32_t keysym = character == '\n' ? XKB_KEY_Return : xkb_utf32_to_keysym(character);
        return unshifted ? xkb_keysym_to_lower(keysym) : keysym;
    }

    uint32_t keysym = from_alias(name);
    if (!keysym)
        keysym = xkb_keysym_from_name(name, XKB_KEYSYM_NO_FLAGS);
    return keysym ? keysym : xkb_keysym_from_name(name, XKB_KEYSYM_CASE_INSENSITIVE);
}

void draft_read_key(Draft *draft, const char *name, const char *key, bool unshifted, Chord *chord)
{
    uint32_t keysym = key_from_name(key, unshifted);
    if (!keysym || keysym > INT32_MAX)
        field_refuse(draft->fields, name, "has the unknown key \"%.64s\". Keys are named like Enter, ctrl, F5 or a",
                     key);
    else if (chord->count == CHORD_KEYS_MAX)
        field_refuse(draft->fields, name, "may hold at most %d keys at once", CHORD_KEYS_MAX);
    else
        chord->keysyms[chord->count++] = keysym;
}

Chord draft_read_chord(Draft *draft, const char *name, const char **text)
{
    Chord chord = {0};
    for (bool more = true; more;) {
        const char *key = *text + strspn(*text, " ");
        size_t length = *key ? 1 + strcspn(key + 1, "+ ") : 0;
        *text = key + length + strspn(key + length, " ");
        more = **text == '+';
        *text += more;
        char word[KEYS_SIZE];
        draft_read_key(draft, name, TEXT_FORMAT(word, "%.*s", (int)length, key), more || chord.count > 0, &chord);
    }
    return chord;
}

Chord draft_read_keys(Draft *draft, const char *name)
{
    json_t *keys = field_json(draft->fields, name);
    Chord chord = {0};
    if (json_is_string(keys)) {
        const char *text = field_text(draft->fields, name, KEYS_SIZE, "");
        chord = *text ? draft_read_chord(draft, name, &text) : chord;
        if (*text)
            field_refuse(draft->fields, name, "must be keys joined by \"+\", such as ctrl+shift");
        return chord;
    }
    if (keys && !json_is_array(keys))
        field_refuse(draft->fields, name, "must be a list of the names of keys");
    size_t index;
    json_t *key;
    json_array_foreach (keys, index, key) {
        const char *text = json_plain_text(key);
        if (!text)
            field_refuse(draft->fields, name, "must be a list of the names of keys");
        else if (json_array_size(keys) == 1 && *text && strchr(text + 1, '+'))
            chord = draft_read_chord(draft, name, &text);
        else
            draft_read_key(draft, name, text, true, &chord);
    }
    return chord;
}

void draft_tap_keys(Draft *draft, const char *name)
{
    Chord chord = draft_read_keys(draft, name);
    if (chord.count == 0)
        field_refuse(draft->fields, name, "must name at least one key");
    draft_tap(draft, &chord);
}

void draft_tap_named(Draft *draft, const char *keys)
{
    Chord chord = draft_read_chord(draft, "", &keys);
    draft_tap(draft, &chord);
}
