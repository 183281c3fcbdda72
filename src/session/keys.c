#include "keys.h"

#include <ctype.h>
#include <string.h>
#include <unistr.h>
#include <xkbcommon/xkbcommon.h>

#include <deskd/memory.h>
#include <deskd/text.h>

/* Names in lower case and without separators. X's own need be here only if they have a separator, or if X means
 * another key by them. */
static const struct {
    const char *name;
    uint32_t keysym;
} aliases[] = {
    {"alt", XKB_KEY_Alt_L},
    {"altgr", XKB_KEY_ISO_Level3_Shift},
    {"altleft", XKB_KEY_Alt_L},
    {"altright", XKB_KEY_Alt_R},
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
    {"quote", XKB_KEY_apostrophe},
    {"scrolllock", XKB_KEY_Scroll_Lock},
    {"shift", XKB_KEY_Shift_L},
    {"shiftleft", XKB_KEY_Shift_L},
    {"shiftright", XKB_KEY_Shift_R},
    {"spacebar", XKB_KEY_space},
    {"super", XKB_KEY_Super_L},
    {"win", XKB_KEY_Super_L},
    {"windows", XKB_KEY_Super_L},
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

uint32_t key_from_name(const char *name, bool unshifted)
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
