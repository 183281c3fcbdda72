/* Anthropic's computer-use form: a tool's input, or a whole tool_use block. In a block from the single tool the input
 * names the action; in one from the toolset the block's name does. */
#include "forms.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

enum {
    KEYS_SIZE = 256,
    REPEAT_MAX = 100,
};

typedef struct Form {
    const char *name;
    void (*read)(Draft *draft, const struct Form *form);
    Button button;
    int count;
} Form;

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

static void read_click(Draft *draft, const Form *form)
{
    click(draft, form->button, form->count);
}

static void read_scroll(Draft *draft, const Form *form)
{
    static const char *const directions[] = {"up", "down", "left", "right", NULL};
    field_require(draft->fields, "scroll_direction");
    field_require(draft->fields, "scroll_amount");
    Button button = BUTTON_WHEEL_UP + field_word(draft->fields, "scroll_direction", directions, 0);
    click(draft, button, (int)field_integer(draft->fields, "scroll_amount", 0, WHEEL_CLICKS_MAX, 0));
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
    Chord held = read_held(draft);
    draft_press(draft, &held);
    if (has_start)
        draft_add(draft, GUEST_MOVE, from.x, from.y);
    draft_drag(draft, &to, 1);
    draft_release(draft, &held);
}

/* As in xdotool, spaces separate chords that follow one another. */
static void read_key(Draft *draft, const Form *form)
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

static void read_hold_key(Draft *draft, const Form *form)
{
    Chord held = read_held(draft);
    if (held.count == 0)
        field_refuse(draft->fields, "text", "is required");
    draft_press(draft, &held);
    draft_add(draft, GUEST_PAUSE, read_duration_ms(draft), 0);
    draft_release(draft, &held);
}

static void read_type(Draft *draft, const Form *form)
{
    draft_type(draft);
}

static void read_wait(Draft *draft, const Form *form)
{
    draft->action->kind = ACTION_WAIT;
    draft->action->wait_ms = read_duration_ms(draft);
}

static void read_cursor_position(Draft *draft, const Form *form)
{
    draft->action->kind = ACTION_LOCATE;
}

static void read_screenshot(Draft *draft, const Form *form)
{
    draft_screenshot(draft);
}

/* The region is enlarged to fit the size of a screenshot. */
static void read_zoom(Draft *draft, const Form *form)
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
    draft_screenshot(draft);
    draft->action->shot.region = region;
    draft->action->shot.width = MAX(1, MIN(picture.x, picture.y * region.width / region.height));
}

static const Form forms[] = {
    {"screenshot", read_screenshot, 0, 0},
    {"zoom", read_zoom, 0, 0},
    {"type", read_type, 0, 0},
    {"key", read_key, 0, 0},
    {"hold_key", read_hold_key, 0, 0},
    {"wait", read_wait, 0, 0},
    {"cursor_position", read_cursor_position, 0, 0},
    {"mouse_move", read_move, 0, 0},
    {"left_click", read_click, BUTTON_LEFT, 1},
    {"right_click", read_click, BUTTON_RIGHT, 1},
    {"middle_click", read_click, BUTTON_MIDDLE, 1},
    {"double_click", read_click, BUTTON_LEFT, 2},
    {"triple_click", read_click, BUTTON_LEFT, 3},
    {"left_click_drag", read_drag, 0, 0},
    {"left_mouse_down", read_half_click, BUTTON_LEFT, 1},
    {"left_mouse_up", read_half_click, BUTTON_LEFT, 0},
    {"scroll", read_scroll, 0, 0},
};

/* Reads the action that the field `name` of `naming` names. */
static void read_named(Draft *draft, Fields *naming, const char *name)
{
    const char *names[ARRAY_LENGTH(forms) + 1] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(forms); i++)
        names[i] = forms[i].name;
    field_require(naming, name);
    int index = field_word(naming, name, names, -1);
    if (index >= 0)
        forms[index].read(draft, &forms[index]);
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
        read_named(&inner, &input, "action");
    else
        read_named(&inner, block, "name");
    fields_finish(&input);
}

void anthropic_read(Draft *draft)
{
    if (field_is_given(draft->fields, "action"))
        read_named(draft, draft->fields, "action");
    else
        read_block(draft);
}

bool anthropic_needs_screen(const json_t *item)
{
    static const char *const names[] = {"zoom", "cursor_position", NULL};
    const json_t *input = json_object_get(item, "action") ? item : json_object_get(item, "input");
    const json_t *action = json_object_get(input, "action");
    const char *name = json_string_value(action ? action : json_object_get(item, "name"));
    return json_is_array(json_object_get(input, "coordinate")) ||
           json_is_array(json_object_get(input, "start_coordinate")) || (name && text_index(names, name) >= 0);
}
