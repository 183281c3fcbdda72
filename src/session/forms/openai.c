/* OpenAI's computer-use form: a whole computer_call, or one of its actions. */
#include "draft.h"

#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    PATH_POINTS_MAX = 1000
};

static void read_move(Draft *draft, const Form *form)
{
    draft_move(draft, draft_read_place(draft, "x", "y"));
}

static void read_click(Draft *draft, const Form *form)
{
    static const char *const names[] = {"left", "right", "wheel", "middle", "back", "forward", NULL};
    static const Button buttons[] = {BUTTON_LEFT,   BUTTON_RIGHT, BUTTON_MIDDLE,
                                     BUTTON_MIDDLE, BUTTON_BACK,  BUTTON_FORWARD};
    read_move(draft, form);
    draft_click(draft, buttons[field_word(draft->fields, "button", names, 0)], form->count);
}

static void read_drag(Draft *draft, const Form *form)
{
    json_t *list = field_json(draft->fields, "path");
    size_t count = json_array_size(list);
    if (count < 2 || count > PATH_POINTS_MAX) {
        field_refuse(draft->fields, "path", "must be a list of 2 to %d points, each {x, y}", PATH_POINTS_MAX);
        return;
    }
    AUTO_FREE Point *path = memory_zeroed(count, sizeof(Point));
    for (size_t i = 0; i < count; i++) {
        const json_t *point = json_array_get(list, i);
        bool is_pair = json_array_size(point) == 2;
        path[i] = draft_read_point(draft, "path", is_pair ? json_array_get(point, 0) : json_object_get(point, "x"),
                                   "path", is_pair ? json_array_get(point, 1) : json_object_get(point, "y"));
    }
    draft_move(draft, *path);
    draft_drag(draft, path + 1, count - 1);
}

static void turn_wheel(Draft *draft, const char *name, Button backward, Button forward)
{
    int64_t limit = WHEEL_CLICKS_MAX * PIXELS_PER_WHEEL_CLICK;
    int pixels = (int)field_integer(draft->fields, name, -limit, limit, 0);
    draft_scroll(draft, pixels < 0 ? backward : forward, pixels);
}

static void read_scroll(Draft *draft, const Form *form)
{
    read_move(draft, form);
    turn_wheel(draft, "scroll_y", BUTTON_WHEEL_UP, BUTTON_WHEEL_DOWN);
    turn_wheel(draft, "scroll_x", BUTTON_WHEEL_LEFT, BUTTON_WHEEL_RIGHT);
}

static void read_keypress(Draft *draft, const Form *form)
{
    draft_tap_keys(draft, "keys");
}

/* Those with a button are the mouse's, and hold the field "keys" for as long as they last. */
static const Form forms[] = {
    {"click", read_click, BUTTON_LEFT, .count = 1},
    {"double_click", read_click, BUTTON_LEFT, .count = 2},
    {"drag", read_drag, .button = BUTTON_LEFT},
    {"move", read_move, .button = BUTTON_LEFT},
    {"scroll", read_scroll, .button = BUTTON_LEFT},
    {"keypress", .read = read_keypress},
    {"type", .read = form_type},
    {"screenshot", .read = form_screenshot},
    {"wait", form_wait, .count = 2},
    {0},
};

void openai_read(Draft *draft, const Form *unused)
{
    const Form *form = draft_find_form(draft, "type", forms);
    if (!form)
        return;
    Chord held = form->button ? draft_read_keys(draft, "keys") : (Chord){0};
    draft_press(draft, &held);
    form->read(draft, form);
    draft_release(draft, &held);
}

void openai_read_call(Draft *draft)
{
    static const Form action_form = {.read = openai_read};
    DRAFT_IGNORE(draft, "type", "id", "call_id", "status", "pending_safety_checks", "created_by");
    json_t *action = field_json(draft->fields, "action");
    json_t *actions = field_json(draft->fields, "actions");
    if (actions ? !json_is_array(actions) || json_array_size(actions) > ACTIONS_MAX : !action)
        field_refuse(draft->fields, "actions", "must be a list of at most %d actions", ACTIONS_MAX);
    if (action && json_array_size(actions) == 0)
        draft_read_object(draft, "action", action, &action_form);
    for (size_t i = 0; i < json_array_size(actions) && !draft_has_failed(draft); i++) {
        char name[NAME_SIZE];
        draft_next(draft);
        draft_read_object(draft, TEXT_FORMAT(name, "actions[%zu]", i), json_array_get(actions, i), &action_form);
    }
}
