/* OpenAI's computer-use form: the `action`, or one of the `actions`, of a computer_call. */
#include "forms.h"

#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    PATH_POINTS_MAX = 1000,
    PIXELS_PER_WHEEL_CLICK = 100,
    WAIT_MS = 2000, /* its wait names no time */
};

/* Its models write every key in capitals. */
static Chord read_keys(Draft *draft)
{
    json_t *keys = field_json(draft->fields, "keys");
    Chord chord = {0};
    if (keys && !json_is_array(keys))
        field_refuse(draft->fields, "keys", "must be a list of the names of keys");
    size_t index;
    json_t *key;
    json_array_foreach (keys, index, key) {
        if (json_plain_text(key))
            draft_read_key(draft, "keys", json_plain_text(key), true, &chord);
        else
            field_refuse(draft->fields, "keys", "must be a list of the names of keys");
    }
    return chord;
}

static void read_move(Draft *draft)
{
    int x = draft_read_x(draft, "x", field_json(draft->fields, "x"));
    int y = draft_read_y(draft, "y", field_json(draft->fields, "y"));
    draft_add(draft, GUEST_MOVE, x, y);
}

static void read_click(Draft *draft)
{
    static const char *const names[] = {"left", "right", "wheel", "middle", "back", "forward", NULL};
    static const Button buttons[] = {BUTTON_LEFT,   BUTTON_RIGHT, BUTTON_MIDDLE,
                                     BUTTON_MIDDLE, BUTTON_BACK,  BUTTON_FORWARD};
    read_move(draft);
    draft_click(draft, buttons[field_word(draft->fields, "button", names, 0)], 1);
}

static void read_double_click(Draft *draft)
{
    read_move(draft);
    draft_click(draft, BUTTON_LEFT, 2);
}

static void read_drag(Draft *draft)
{
    json_t *list = field_json(draft->fields, "path");
    size_t count = json_array_size(list);
    if (count < 2 || count > PATH_POINTS_MAX) {
        field_refuse(draft->fields, "path", "must be a list of 2 to %d points, each {x, y}", PATH_POINTS_MAX);
        return;
    }
    AUTO_FREE Point *path = memory_zeroed(count, sizeof(Point));
    for (size_t i = 0; i < count; i++) {
        path[i].x = draft_read_x(draft, "path", json_object_get(json_array_get(list, i), "x"));
        path[i].y = draft_read_y(draft, "path", json_object_get(json_array_get(list, i), "y"));
    }
    draft_add(draft, GUEST_MOVE, path->x, path->y);
    draft_drag(draft, path + 1, count - 1);
}

static void turn_wheel(Draft *draft, const char *name, Button backward, Button forward)
{
    int64_t limit = WHEEL_CLICKS_MAX * PIXELS_PER_WHEEL_CLICK;
    int pixels = (int)field_integer(draft->fields, name, -limit, limit, 0);
    int clicks = (abs(pixels) + PIXELS_PER_WHEEL_CLICK / 2) / PIXELS_PER_WHEEL_CLICK;
    if (pixels != 0)
        draft_click(draft, pixels < 0 ? backward : forward, MAX(1, clicks));
}

static void read_scroll(Draft *draft)
{
    read_move(draft);
    turn_wheel(draft, "scroll_y", BUTTON_WHEEL_UP, BUTTON_WHEEL_DOWN);
    turn_wheel(draft, "scroll_x", BUTTON_WHEEL_LEFT, BUTTON_WHEEL_RIGHT);
}

static void read_keypress(Draft *draft)
{
    if (json_array_size(field_json(draft->fields, "keys")) == 0)
        field_refuse(draft->fields, "keys", "must name at least one key");
}

static void read_wait(Draft *draft)
{
    draft->action->kind = ACTION_WAIT;
    draft->action->wait_ms = WAIT_MS;
}

static const struct {
    const char *name;
    void (*read)(Draft *draft);
    bool holds_keys;
} forms[] = {
    {"click", read_click, true},   {"double_click", read_double_click, true},
    {"drag", read_drag, true},     {"move", read_move, true},
    {"scroll", read_scroll, true}, {"keypress", read_keypress, true},
    {"type", draft_type, false},   {"screenshot", draft_screenshot, false},
    {"wait", read_wait, false},
};

void openai_read(Draft *draft)
{
    const char *names[ARRAY_LENGTH(forms) + 1] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(forms); i++)
        names[i] = forms[i].name;
    field_require(draft->fields, "type");
    int index = field_word(draft->fields, "type", names, -1);
    if (index < 0)
        return;

    Chord held = forms[index].holds_keys ? read_keys(draft) : (Chord){0};
    draft_press(draft, &held);
    forms[index].read(draft);
    draft_release(draft, &held);
}

bool openai_needs_screen(const json_t *item)
{
    static const char *const types[] = {"click", "double_click", "drag", "move", "scroll", NULL};
    const char *type = json_string_value(json_object_get(item, "type"));
    return type && text_index(types, type) >= 0;
}
