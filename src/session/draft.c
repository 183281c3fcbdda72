#include "draft.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <unistr.h>
#include <xkbcommon/xkbcommon.h>

#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    DRAG_MOTIONS = 3,
    DRAG_MOTION_MS = 10,
};

/* Centre to centre, so that there and back again gives the same pixel. */
static int rescale(int position, int from, int to)
{
    return (int)((2 * (int64_t)position + 1) * to / (2 * (int64_t)from));
}

Scale scale_new(Point screen, int width)
{
    if (width == 0)
        return (Scale){screen, screen, 0};
    return (Scale){screen, {width, MAX(1, (screen.y * width + screen.x / 2) / screen.x)}, width};
}

Point scale_to_picture(const Scale *scale, Point on_screen)
{
    return (Point){rescale(on_screen.x, scale->screen.x, scale->picture.x),
                   rescale(on_screen.y, scale->screen.y, scale->picture.y)};
}

static int read_position(Draft *draft, const char *name, const json_t *value, int in_picture, int on_screen)
{
    double position = json_number_value(value);
    if (json_is_number(value) && position >= 0 && position < in_picture)
        return rescale((int)position, in_picture, on_screen);
    field_refuse(draft->fields, name, "must be on the screen, where x is 0 to %d and y is 0 to %d",
                 draft->scale->picture.x - 1, draft->scale->picture.y - 1);
    return 0;
}

int draft_read_x(Draft *draft, const char *name, const json_t *value)
{
    return read_position(draft, name, value, draft->scale->picture.x, draft->scale->screen.x);
}

int draft_read_y(Draft *draft, const char *name, const json_t *value)
{
    return read_position(draft, name, value, draft->scale->picture.y, draft->scale->screen.y);
}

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

void draft_add(Draft *draft, GuestStepKind kind, int value, int extra)
{
    Action *action = draft->action;
    action->steps = memory_grow(action->steps, action->step_count, sizeof(GuestStep));
    action->steps[action->step_count++] = (GuestStep){.kind = kind, .value = value, .extra = extra};
    if (kind == GUEST_MOVE)
        *draft->pointer = (Point){value, extra};
}

void draft_press(Draft *draft, const Chord *chord)
{
    for (size_t i = 0; i < chord->count; i++)
        draft_add(draft, GUEST_KEY, (int)chord->keysyms[i], true);
}

void draft_release(Draft *draft, const Chord *chord)
{
    for (size_t i = chord->count; i-- > 0;)
        draft_add(draft, GUEST_KEY, (int)chord->keysyms[i], false);
    draft->action->may_move_focus |= chord->count > 0;
}

void draft_click(Draft *draft, Button button, int count)
{
    for (int i = 0; i < count; i++) {
        draft_add(draft, GUEST_BUTTON, (int)button, true);
        draft_add(draft, GUEST_BUTTON, (int)button, false);
    }
    draft->action->may_move_focus = true;
}

static void let_program_follow(Draft *draft)
{
    draft_add(draft, GUEST_SETTLE, STILL_FOR_INPUT_MS, SETTLE_DEFAULT_MS);
}

static int pixel_toward(int from, int to)
{
    return from + (to > from) - (to < from);
}

/* Programs begin a drag only after some motion with the button down, and drop motions that come faster than they work.
 * A target accepts a drop only once it has answered a motion into it and another within it. Each is waited for. */
void draft_drag(Draft *draft, const Point *path, size_t count)
{
    draft_add(draft, GUEST_BUTTON, BUTTON_LEFT, true);
    let_program_follow(draft);

    /* A long path has motion enough of its own. */
    int motions = MAX(1, DRAG_MOTIONS / (int)count);
    for (size_t leg = 0; leg < count; leg++) {
        Point to = path[leg];
        Point start = *draft->pointer;
        if (leg == count - 1)
            to = (Point){pixel_toward(to.x, start.x), pixel_toward(to.y, start.y)};
        for (int i = 1; i <= motions; i++) {
            draft_add(draft, GUEST_MOVE, start.x + (to.x - start.x) * i / motions,
                      start.y + (to.y - start.y) * i / motions);
            if (leg < DRAG_MOTIONS || leg == count - 1)
                let_program_follow(draft);
            else
                draft_add(draft, GUEST_PAUSE, DRAG_MOTION_MS, 0);
        }
    }
    draft_add(draft, GUEST_MOVE, path[count - 1].x, path[count - 1].y);
    let_program_follow(draft);
    draft_add(draft, GUEST_BUTTON, BUTTON_LEFT, false);
    draft->action->may_move_focus = true;
}
