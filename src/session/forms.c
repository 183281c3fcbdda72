/* The vendors' forms of an action. */
#include "draft.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

enum {
    TEXT_SIZE = 64 * 1024 + 1,
    KEYS_SIZE = 256,
    REPEAT_MAX = 100,
    PATH_POINTS_MAX = 1000,
    PIXELS_PER_WHEEL_CLICK = 100,
    OPENAI_WAIT_MS = 2000, /* its wait names no time */
};

typedef struct Form {
    const char *name;
    void (*read)(Draft *draft, const struct Form *form);
    Button button;
    int count;
    bool holds_keys; /* those in OpenAI's field "keys", for as long as it lasts */
} Form;

static void read_type(Draft *draft, const Form *form)
{
    field_require(draft->fields, "text");
    const char *text = field_text(draft->fields, "text", TEXT_SIZE, "");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if ((*at < ' ' && !strchr("\b\t\n\r\033", *at)) || (at[0] == 0xc2 && at[1] < 0xa0))
            field_refuse(draft->fields, "text", "has the control character U+%04X, which no key types", at[*at >= ' ']);
    draft_add(draft, GUEST_TYPE, 0, 0);
    draft->action->steps[draft->action->step_count - 1].text = text;
}

static void read_screenshot(Draft *draft, const Form *form)
{
    draft->action->kind = ACTION_SCREENSHOT;
    draft->action->shot = (Shot){.format = PICTURE_PNG, .width = draft->scale->width};
}

/* Anthropic's computer-use form: a tool's input, or a whole tool_use block. In a block from the single tool the input
 * names the action; in one from the toolset the block's name does. */

static bool read_point(Draft *draft, const char *name, Point *point)
{
    json_t *pair = field_json(draft->fields, name);
    if (!pair)
        return false;
    if (json_array_size(pair) != 2)
        field_refuse(draft->fields, name, "must be [x, y]");
    point->x = draft_read_x(draft, name, json_array_get(pair, 0));
    point->y = draft_read_y(draft, name, json_array_get(pair, 1));
    return true;
}

static void move_if_told(Draft *draft)
{
    Point point;
    if (read_point(draft, "coordinate", &point))
        draft_add(draft, GUEST_MOVE, point.x, point.y);
}

/* Reads "ctrl+shift+t" from `*text` and moves past it. A "+" where a name should start is that key. */
static Chord read_chord(Draft *draft, const char *name, const char **text)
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

/* The keys to hold during an action. Older tools call the field "key". */
static Chord read_held(Draft *draft)
{
    const char *name = field_json(draft->fields, "key") ? "key" : "text";
    const char *text = field_text(draft->fields, name, KEYS_SIZE, "");
    Chord chord = *text ? read_chord(draft, name, &text) : (Chord){0};
    if (*text)
        field_refuse(draft->fields, name, "must be keys joined by \"+\", such as ctrl+shift");
    return chord;
}

static int read_duration_ms(Draft *draft)
{
    field_require(draft->fields, "duration");
    return (int)field_wait_ms(draft->fields, "duration", ACTION_DURATION_MAX_S * SECOND_MS, 0);
}

static void click(Draft *draft, Button button, int count)
{
    Chord held = read_held(draft);
    move_if_told(draft);
    draft_press(draft, &held);
    draft_click(draft, button, count);
    draft_release(draft, &held);
}

static void anthropic_click(Draft *draft, const Form *form)
{
    click(draft, form->button, form->count);
}

static void anthropic_scroll(Draft *draft, const Form *form)
{
    static const char *const directions[] = {"up", "down", "left", "right", NULL};
    field_require(draft->fields, "scroll_direction");
    field_require(draft->fields, "scroll_amount");
    Button button = BUTTON_WHEEL_UP + field_word(draft->fields, "scroll_direction", directions, 0);
    click(draft, button, (int)field_integer(draft->fields, "scroll_amount", 0, WHEEL_CLICKS_MAX, 0));
}

static void anthropic_half_click(Draft *draft, const Form *form)
{
    move_if_told(draft);
    draft_add(draft, GUEST_BUTTON, BUTTON_LEFT, form->count);
}

static void anthropic_move(Draft *draft, const Form *form)
{
    field_require(draft->fields, "coordinate");
    move_if_told(draft);
}

static void anthropic_drag(Draft *draft, const Form *form)
{
    Point from = {0};
    Point to = {0};
    bool has_start = read_point(draft, "start_coordinate", &from);
    field_require(draft->fields, "coordinate");
    read_point(draft, "coordinate", &to);
    Chord held = read_held(draft);
    draft_press(draft, &held);
    if (has_start)
        draft_add(draft, GUEST_MOVE, from.x, from.y);
    draft_drag(draft, &to, 1);
    draft_release(draft, &held);
}

/* As in xdotool, spaces separate chords that follow one another. */
static void anthropic_key(Draft *draft, const Form *form)
{
    field_require(draft->fields, "text");
    const char *all = field_text(draft->fields, "text", KEYS_SIZE, "");
    if (text_equal(all, " "))
        all = "space";
    for (int64_t left = field_integer(draft->fields, "repeat", 1, REPEAT_MAX, 1); left > 0; left--) {
        const char *text = all;
        do {
            Chord chord = read_chord(draft, "text", &text);
            draft_press(draft, &chord);
            draft_release(draft, &chord);
        } while (*text);
    }
}

static void anthropic_hold_key(Draft *draft, const Form *form)
{
    Chord held = read_held(draft);
    if (held.count == 0)
        field_refuse(draft->fields, "text", "is required");
    draft_press(draft, &held);
    draft_add(draft, GUEST_PAUSE, read_duration_ms(draft), 0);
    draft_release(draft, &held);
}

static void anthropic_wait(Draft *draft, const Form *form)
{
    draft->action->kind = ACTION_WAIT;
    draft->action->wait_ms = read_duration_ms(draft);
}

static void anthropic_cursor_position(Draft *draft, const Form *form)
{
    draft->action->kind = ACTION_LOCATE;
}

/* The region is enlarged to fit the size of a screenshot. */
static void anthropic_zoom(Draft *draft, const Form *form)
{
    Point picture = draft->scale->picture;
    Point screen = draft->scale->screen;
    double x0 = 0;
    double y0 = 0;
    double x1 = 0;
    double y1 = 0;
    if (json_unpack(field_json(draft->fields, "region"), "[FFFF!]", &x0, &y0, &x1, &y1) < 0 || x0 < 0 || y0 < 0 ||
        x1 < x0 + 1 || y1 < y0 + 1 || x1 > picture.x || y1 > picture.y) {
        field_refuse(draft->fields, "region", "must be [left, top, right, bottom], within [0, 0, %d, %d]", picture.x,
                     picture.y);
        return;
    }
    Region region = {.x = (int)x0 * screen.x / picture.x, .y = (int)y0 * screen.y / picture.y};
    region.width = MAX(1, (int)x1 * screen.x / picture.x - region.x);
    region.height = MAX(1, (int)y1 * screen.y / picture.y - region.y);
    read_screenshot(draft, form);
    draft->action->shot.region = region;
    draft->action->shot.width = MAX(1, MIN(picture.x, picture.y * region.width / region.height));
}

static const Form anthropic_forms[] = {
    {"screenshot", .read = read_screenshot},
    {"zoom", .read = anthropic_zoom},
    {"type", .read = read_type},
    {"key", .read = anthropic_key},
    {"hold_key", .read = anthropic_hold_key},
    {"wait", .read = anthropic_wait},
    {"cursor_position", .read = anthropic_cursor_position},
    {"mouse_move", .read = anthropic_move},
    {"left_click", anthropic_click, BUTTON_LEFT, .count = 1},
    {"right_click", anthropic_click, BUTTON_RIGHT, .count = 1},
    {"middle_click", anthropic_click, BUTTON_MIDDLE, .count = 1},
    {"double_click", anthropic_click, BUTTON_LEFT, .count = 2},
    {"triple_click", anthropic_click, BUTTON_LEFT, .count = 3},
    {"left_click_drag", .read = anthropic_drag},
    {"left_mouse_down", anthropic_half_click, BUTTON_LEFT, .count = 1},
    {"left_mouse_up", anthropic_half_click, BUTTON_LEFT, .count = 0},
    {"scroll", .read = anthropic_scroll},
    {0},
};

/* OpenAI's computer-use form: the `action`, or one of the `actions`, of a computer_call. */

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

static void openai_move(Draft *draft, const Form *form)
{
    int x = draft_read_x(draft, "x", field_json(draft->fields, "x"));
    int y = draft_read_y(draft, "y", field_json(draft->fields, "y"));
    draft_add(draft, GUEST_MOVE, x, y);
}

static void openai_click(Draft *draft, const Form *form)
{
    static const char *const names[] = {"left", "right", "wheel", "middle", "back", "forward", NULL};
    static const Button buttons[] = {BUTTON_LEFT,   BUTTON_RIGHT, BUTTON_MIDDLE,
                                     BUTTON_MIDDLE, BUTTON_BACK,  BUTTON_FORWARD};
    openai_move(draft, form);
    draft_click(draft, buttons[field_word(draft->fields, "button", names, 0)], 1);
}

static void openai_double_click(Draft *draft, const Form *form)
{
    openai_move(draft, form);
    draft_click(draft, BUTTON_LEFT, 2);
}

static void openai_drag(Draft *draft, const Form *form)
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

static void openai_scroll(Draft *draft, const Form *form)
{
    openai_move(draft, form);
    turn_wheel(draft, "scroll_y", BUTTON_WHEEL_UP, BUTTON_WHEEL_DOWN);
    turn_wheel(draft, "scroll_x", BUTTON_WHEEL_LEFT, BUTTON_WHEEL_RIGHT);
}

static void openai_keypress(Draft *draft, const Form *form)
{
    if (json_array_size(field_json(draft->fields, "keys")) == 0)
        field_refuse(draft->fields, "keys", "must name at least one key");
}

static void openai_wait(Draft *draft, const Form *form)
{
    draft->action->kind = ACTION_WAIT;
    draft->action->wait_ms = OPENAI_WAIT_MS;
}

static const Form openai_forms[] = {
    {"click", openai_click, .holds_keys = true},
    {"double_click", openai_double_click, .holds_keys = true},
    {"drag", openai_drag, .holds_keys = true},
    {"move", openai_move, .holds_keys = true},
    {"scroll", openai_scroll, .holds_keys = true},
    {"keypress", openai_keypress, .holds_keys = true},
    {"type", .read = read_type},
    {"screenshot", .read = read_screenshot},
    {"wait", .read = openai_wait},
    {0},
};

/* Reads the action in `forms` that the field `name` of `naming` names. */
static void read_named(Draft *draft, const Form *forms, Fields *naming, const char *name)
{
    const char *names[ARRAY_LENGTH(anthropic_forms) + ARRAY_LENGTH(openai_forms)] = {0};
    for (size_t i = 0; forms[i].name; i++)
        names[i] = forms[i].name;
    field_require(naming, name);
    int index = field_word(naming, name, names, -1);
    if (index < 0)
        return;

    Chord held = forms[index].holds_keys ? read_keys(draft) : (Chord){0};
    draft_press(draft, &held);
    forms[index].read(draft, &forms[index]);
    draft_release(draft, &held);
}

static void read_block(Draft *draft)
{
    static const char *const envelope[] = {"type", "id", "name", "toolset_name", "caller", "cache_control"};
    Fields *block = draft->fields;
    for (size_t i = 0; i < ARRAY_LENGTH(envelope); i++)
        field_json(block, envelope[i]);
    json_t *object = field_json(block, "input");
    if (!json_is_object(object)) {
        field_refuse(block, "input", "must be an object");
        return;
    }

    AUTO_FREE char *prefix = text_new("%sinput.", block->prefix ? block->prefix : "");
    __attribute__((cleanup(fields_clear))) Fields input = fields_open(object, block->refusal);
    input.prefix = prefix;
    Draft inner = {&input, draft->scale, draft->pointer, draft->action};
    if (field_is_given(&input, "action"))
        read_named(&inner, anthropic_forms, &input, "action");
    else
        read_named(&inner, anthropic_forms, block, "name");
    fields_finish(&input);
}

void action_read(Draft *draft)
{
    if (field_is_given(draft->fields, "action"))
        read_named(draft, anthropic_forms, draft->fields, "action");
    else if (field_is_given(draft->fields, "input"))
        read_block(draft);
    else if (field_is_given(draft->fields, "type"))
        read_named(draft, openai_forms, draft->fields, "type");
    else
        field_refuse(draft->fields, "action", "is required in Anthropic's form, or \"type\" in OpenAI's");
    fields_finish(draft->fields);
}

static bool is_one_of(const json_t *name, const char *const *names)
{
    return json_is_string(name) && text_index(names, json_string_value(name)) >= 0;
}

bool action_needs_screen(const json_t *item)
{
    static const char *const openai_types[] = {"click", "double_click", "drag", "move", "scroll", NULL};
    static const char *const anthropic_names[] = {"zoom", "cursor_position", NULL};
    const json_t *input = json_object_get(item, "action") ? item : json_object_get(item, "input");
    if (!input)
        return is_one_of(json_object_get(item, "type"), openai_types);
    const json_t *action = json_object_get(input, "action");
    return json_is_array(json_object_get(input, "coordinate")) ||
           json_is_array(json_object_get(input, "start_coordinate")) ||
           is_one_of(action ? action : json_object_get(item, "name"), anthropic_names);
}
