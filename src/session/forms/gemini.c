/* Gemini's computer-use functions: those for a desktop, and the older ones for a browser, which act on the one that has
 * the focus. */
#include "draft.h"

#include <deskd/timestamp.h>

enum {
    GRID = 1000,
    MAGNITUDE_DEFAULT = 800, /* on the grid */
    PIXELS_DEFAULT = 300,
};

static bool read_flag(Draft *draft, const char *name, bool fallback)
{
    json_t *value = field_json(draft->fields, name);
    if (value && !json_is_boolean(value))
        field_refuse(draft->fields, name, "must be true or false");
    return value ? json_is_true(value) : fallback;
}

static void read_move(Draft *draft, const Form *form)
{
    draft_move(draft, draft_read_place(draft, "x", "y"));
}

static bool move_if_told(Draft *draft)
{
    bool is_told = field_json(draft->fields, "x") || field_json(draft->fields, "y");
    if (is_told)
        read_move(draft, NULL);
    return is_told;
}

static void read_click(Draft *draft, const Form *form)
{
    read_move(draft, form);
    draft_click(draft, form->button, form->count);
}

static void read_half_click(Draft *draft, const Form *form)
{
    move_if_told(draft);
    draft_add(draft, GUEST_BUTTON, BUTTON_LEFT, form->count);
}

static void read_drag(Draft *draft, const Form *form)
{
    bool is_older = !field_is_given(draft->fields, "start_x");
    draft_move(draft, is_older ? draft_read_place(draft, "x", "y") : draft_read_place(draft, "start_x", "start_y"));
    Point to = is_older ? draft_read_place(draft, "destination_x", "destination_y")
                        : draft_read_place(draft, "end_x", "end_y");
    draft_drag(draft, &to, 1);
}

/* The form's count says whether it clears the field and ends with Enter unless told otherwise. */
static void read_type(Draft *draft, const Form *form)
{
    if (move_if_told(draft))
        draft_click(draft, BUTTON_LEFT, 1);
    draft_next(draft);
    if (read_flag(draft, "clear_before_typing", form->count)) {
        draft_tap_named(draft, "ctrl+a");
        draft_tap_named(draft, "BackSpace");
        draft_next(draft);
    }
    draft_type(draft, "text");
    if (read_flag(draft, "press_enter", form->count))
        draft_tap_named(draft, "Return");
}

static void read_keys(Draft *draft, const Form *form)
{
    draft_tap_keys(draft, form->text);
}

static void read_half_key(Draft *draft, const Form *form)
{
    field_require(draft->fields, "key");
    Chord chord = draft_read_keys(draft, "key");
    (form->count ? draft_press : draft_release)(draft, &chord);
}

static void read_scroll(Draft *draft, const Form *form)
{
    move_if_told(draft);
    Button wheel = draft_read_direction(draft, "direction");
    int length = wheel < BUTTON_WHEEL_LEFT ? draft->scale.screen.y : draft->scale.screen.x;
    int64_t on_grid = field_integer(draft->fields, "magnitude", 0, 10 * (int64_t)GRID, form->count);
    int64_t pixels = field_integer(draft->fields, "magnitude_in_pixels", 0, WHEEL_CLICKS_MAX * PIXELS_PER_WHEEL_CLICK,
                                   on_grid ? on_grid * length / GRID : PIXELS_DEFAULT);
    draft_scroll(draft, wheel, (int)pixels);
}

static void read_scroll_document(Draft *draft, const Form *form)
{
    Button wheel = draft_read_direction(draft, "direction");
    if (wheel < BUTTON_WHEEL_LEFT) {
        draft_tap_named(draft, wheel == BUTTON_WHEEL_UP ? "Page_Up" : "Page_Down");
        return;
    }
    draft_move(draft, (Point){draft->scale.screen.x / 2, draft->scale.screen.y / 2});
    draft_scroll(draft, wheel, draft->scale.screen.x / 2);
}

static void read_wait(Draft *draft, const Form *form)
{
    draft_wait_for(draft, "seconds", SECOND_MS);
}

static void read_shortcut(Draft *draft, const Form *form)
{
    draft_tap_named(draft, form->text);
}

static void read_navigate(Draft *draft, const Form *form)
{
    draft_tap_named(draft, "ctrl+l");
    draft_next(draft);
    if (form->text)
        draft_type_text(draft, form->text);
    else
        draft_type(draft, "url");
    /* Or the browser would go where it has completed the address to. */
    draft_tap_named(draft, "Delete");
    draft_tap_named(draft, "Return");
}

static const Form forms[] = {
    {"click", read_click, BUTTON_LEFT, .count = 1},
    {"double_click", read_click, BUTTON_LEFT, .count = 2},
    {"triple_click", read_click, BUTTON_LEFT, .count = 3},
    {"middle_click", read_click, BUTTON_MIDDLE, .count = 1},
    {"right_click", read_click, BUTTON_RIGHT, .count = 1},
    {"mouse_down", read_half_click, .count = 1},
    {"mouse_up", read_half_click, .count = 0},
    {"move", .read = read_move},
    {"drag_and_drop", .read = read_drag},
    {"scroll", .read = read_scroll},
    {"type", read_type, .count = false},
    {"press_key", read_keys, .text = "key"},
    {"hotkey", read_keys, .text = "keys"},
    {"key_down", read_half_key, .count = 1},
    {"key_up", read_half_key, .count = 0},
    {"wait", .read = read_wait},
    {"take_screenshot", .read = form_screenshot},

    {"click_at", read_click, BUTTON_LEFT, .count = 1},
    {"hover_at", .read = read_move},
    {"type_text_at", read_type, .count = true},
    {"key_combination", read_keys, .text = "keys"},
    {"scroll_at", read_scroll, .count = MAGNITUDE_DEFAULT},
    {"scroll_document", .read = read_scroll_document},
    {"wait_5_seconds", form_wait, .count = 5},
    {"open_web_browser", form_wait, .count = 0},
    {"go_back", read_shortcut, .text = "alt+Left"},
    {"go_forward", read_shortcut, .text = "alt+Right"},
    {"navigate", .read = read_navigate},
    {"search", read_navigate, .text = "https://www.google.com/"},
    {0},
};

void gemini_read_call(Draft *draft, const char *name, json_t *arguments)
{
    Draft on_grid = *draft;
    if (!on_grid.scale.grid)
        on_grid.scale.grid = GRID;
    json_auto_t *plain = arguments ? json_copy(arguments) : json_object();
    json_object_del(plain, "intent");
    json_object_del(plain, "safety_decision");
    draft_read_object(&on_grid, name, plain, draft_find_form(draft, "name", forms));
}
