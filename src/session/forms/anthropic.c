/* Anthropic's computer-use form: a tool's input, or a whole tool_use block. Qwen's computer_use arguments have the same
 * actions, a few more, and other fields for keys, scrolls and waits. */
#include "draft.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/text.h>
#include <deskd/timestamp.h>

enum {
    /* Qwen writes both -5 and -500 for "pixels". Below this it means clicks of the wheel. */
    QWEN_PIXELS_MIN = 50
};

static bool read_point(Draft *draft, const char *name, Point *point)
{
    json_t *pair = field_json(draft->fields, name);
    if (!pair)
        return false;
    if (json_array_size(pair) != 2)
        field_refuse(draft->fields, name, "must be [x, y]");
    *point = draft_read_point(draft, name, json_array_get(pair, 0), name, json_array_get(pair, 1));
    return true;
}

static void move_if_told(Draft *draft)
{
    Point point;
    if (read_point(draft, "coordinate", &point))
        draft_move(draft, point);
}

/* The keys to hold during an action. Older tools call the field "key". */
static Chord read_held(Draft *draft)
{
    return draft_read_keys(draft, field_json(draft->fields, "key")    ? "key"
                                  : field_json(draft->fields, "keys") ? "keys"
                                                                      : "text");
}

static void click(Draft *draft, Button button, int count)
{
    Chord held = read_held(draft);
    move_if_told(draft);
    draft_press(draft, &held);
    draft_click(draft, button, count);
    draft_release(draft, &held);
}

static void read_click(Draft *draft, const Form *form)
{
    click(draft, form->button, form->count);
}

/* The form's button is for a distance above 0. */
static void read_pixels(Draft *draft, const Form *form)
{
    int64_t limit = WHEEL_CLICKS_MAX * PIXELS_PER_WHEEL_CLICK;
    field_require(draft->fields, "pixels");
    int pixels = (int)field_integer(draft->fields, "pixels", -limit, limit, 0);
    Button opposite = form->button == BUTTON_WHEEL_UP ? BUTTON_WHEEL_DOWN : BUTTON_WHEEL_LEFT;
    int distance = abs(pixels);
    click(draft, pixels > 0 ? form->button : opposite,
          distance < QWEN_PIXELS_MIN ? distance : (distance + PIXELS_PER_WHEEL_CLICK / 2) / PIXELS_PER_WHEEL_CLICK);
}

static void read_scroll(Draft *draft, const Form *form)
{
    if (field_json(draft->fields, "pixels")) {
        read_pixels(draft, form);
        return;
    }
    Button wheel = draft_read_direction(draft, "scroll_direction");
    field_require(draft->fields, "scroll_amount");
    click(draft, wheel, (int)field_integer(draft->fields, "scroll_amount", 0, WHEEL_CLICKS_MAX, 0));
}

static void read_half_click(Draft *draft, const Form *form)
{
    move_if_told(draft);
    draft_add(draft, GUEST_BUTTON, BUTTON_LEFT, form->count);
}

static void read_move(Draft *draft, const Form *form)
{
    field_require(draft->fields, "coordinate");
    move_if_told(draft);
}

static void read_drag(Draft *draft, const Form *form)
{
    Point from = {0};
    Point to = {0};
    bool has_start = read_point(draft, "start_coordinate", &from);
    field_require(draft->fields, "coordinate");
    read_point(draft, "coordinate", &to);
    DRAFT_IGNORE(draft, "duration");
    Chord held = read_held(draft);
    draft_press(draft, &held);
    if (has_start)
        draft_move(draft, from);
    draft_drag(draft, &to, 1);
    draft_release(draft, &held);
}

/* As in xdotool, spaces separate chords that follow one another. */
static void read_key(Draft *draft, const Form *form)
{
    if (field_json(draft->fields, "keys")) {
        draft_tap_keys(draft, "keys");
        return;
    }
    field_require(draft->fields, "text");
    const char *all = field_text(draft->fields, "text", KEYS_SIZE, "");
    if (text_equal(all, " "))
        all = "space";
    for (int64_t left = field_integer(draft->fields, "repeat", 1, REPEAT_MAX, 1); left > 0; left--) {
        const char *text = all;
        do {
            Chord chord = draft_read_chord(draft, "text", &text);
            draft_tap(draft, &chord);
        } while (*text);
    }
}

static void read_hold_key(Draft *draft, const Form *form)
{
    Chord held = read_held(draft);
    if (held.count == 0)
        field_refuse(draft->fields, "text", "is required");
    field_require(draft->fields, "duration");
    draft_press(draft, &held);
    draft_add(draft, GUEST_PAUSE, (int)field_wait_ms(draft->fields, "duration", ACTION_DURATION_MAX_S * SECOND_MS, 0),
              0);
    draft_release(draft, &held);
}

static void read_wait(Draft *draft, const Form *form)
{
    const char *name = field_json(draft->fields, "time") ? "time" : "duration";
    field_require(draft->fields, name);
    draft_wait_for(draft, name, 0);
}

static void read_cursor_position(Draft *draft, const Form *form)
{
    draft_action(draft)->kind = ACTION_LOCATE;
    draft_action(draft)->units = draft_units(draft);
}

/* The region is enlarged to fit the size of a screenshot. */
static void read_zoom(Draft *draft, const Form *form)
{
    Point units = draft_units(draft);
    Point picture = draft->scale.picture;
    Point screen = draft->scale.screen;
    double x0 = 0;
    double y0 = 0;
    double x1 = 0;
    double y1 = 0;
    if (json_unpack(field_json(draft->fields, "region"), "[FFFF!]", &x0, &y0, &x1, &y1) < 0 || x0 < 0 || y0 < 0 ||
        x1 < x0 + 1 || y1 < y0 + 1 || x1 > units.x || y1 > units.y) {
        field_refuse(draft->fields, "region", "must be [left, top, right, bottom], within [0, 0, %d, %d]", units.x,
                     units.y);
        return;
    }
    Region region = {.x = (int)x0 * screen.x / units.x, .y = (int)y0 * screen.y / units.y};
    region.width = MAX(1, (int)x1 * screen.x / units.x - region.x);
    region.height = MAX(1, (int)y1 * screen.y / units.y - region.y);
    form_screenshot(draft, form);
    draft_action(draft)->shot.region = region;
    draft_action(draft)->shot.width = MAX(1, MIN(picture.x, picture.y * region.width / region.height));
}

/* Qwen's last word is for the caller. */
static void read_ending(Draft *draft, const Form *form)
{
    DRAFT_IGNORE(draft, "status", "text");
    draft_wait(draft, 0);
}

static const Form forms[] = {
    {"screenshot", .read = form_screenshot},
    {"zoom", .read = read_zoom},
    {"type", .read = form_type},
    {"key", .read = read_key},
    {"hold_key", .read = read_hold_key},
    {"wait", .read = read_wait},
    {"cursor_position", .read = read_cursor_position},
    {"mouse_move", .read = read_move},
    {"left_click", read_click, BUTTON_LEFT, .count = 1},
    {"right_click", read_click, BUTTON_RIGHT, .count = 1},
    {"middle_click", read_click, BUTTON_MIDDLE, .count = 1},
    {"double_click", read_click, BUTTON_LEFT, .count = 2},
    {"triple_click", read_click, BUTTON_LEFT, .count = 3},
    {"left_click_drag", .read = read_drag},
    {"left_mouse_down", read_half_click, .count = 1},
    {"left_mouse_up", read_half_click, .count = 0},
    {"scroll", read_scroll, .button = BUTTON_WHEEL_UP},
    {"hscroll", read_pixels, .button = BUTTON_WHEEL_RIGHT},
    {"terminate", .read = read_ending},
    {"answer", .read = read_ending},
    {0},
};

void anthropic_read_input(Draft *draft, const Form *unused)
{
    const Form *form = draft_find_form(draft, "action", forms);
    if (form)
        form->read(draft, form);
}

/* In a block from the single tool the input names the action; in one from the toolset the block's name does. The
 * browser's toolset has members of the same names, whose coordinates count from the page's corner. */
void anthropic_read_block(Draft *draft)
{
    static const char *const toolsets[] = {"computer", NULL};
    static const Form input_form = {.read = anthropic_read_input};
    DRAFT_IGNORE(draft, "type", "id", "caller", "cache_control");
    field_word(draft->fields, "toolset_name", toolsets, 0);
    json_t *input = field_json(draft->fields, "input");
    const char *tool = field_text(draft->fields, "name", KEYS_SIZE, "computer");
    bool names_action = json_object_get(input, "action");
    if (names_action && !strcasestr(tool, "computer"))
        field_refuse(draft->fields, "name", "must be that of a computer tool, not \"%s\"", tool);
    bool is_input = names_action || text_equal(tool, "computer");
    draft_read_object(draft, "input", input, is_input ? &input_form : draft_find_form(draft, "name", forms));
}
