/* A string of pyautogui calls whose arguments are literals. It is parsed, and never evaluated. Durations, intervals and
 * tweens are dropped: where pyautogui would pause for a program, a batch waits for it. */
#include "draft.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "literal.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

static bool is_fraction(const json_t *value)
{
    return json_number_value(value) > 0 && json_number_value(value) < 1;
}

/* Either may be left out, and `x` may be the pair. Returns whether any was given. */
static bool read_place(Draft *draft, Point *place)
{
    json_t *x = field_json(draft->fields, "x");
    json_t *y = field_json(draft->fields, "y");
    if (json_array_size(x) == 2) {
        y = json_array_get(x, 1);
        x = json_array_get(x, 0);
    }
    if (!draft->scale.grid && is_fraction(x) && is_fraction(y))
        field_refuse(draft->fields, "x", "is less than a pixel. For fractions of the screen, send \"grid\": 1");
    json_auto_t *zero = json_integer(0);
    Point read = draft_read_point(draft, "x", x ? x : zero, "y", y ? y : zero);
    *place = (Point){x ? read.x : draft->script->pointer.x, y ? read.y : draft->script->pointer.y};
    return x || y;
}

static int shifted(Draft *draft, const char *name, int from, int units, int pixels)
{
    json_t *offset = field_json(draft->fields, name);
    if (offset && !json_is_number(offset))
        field_refuse(draft->fields, name, "must be a number");
    return (int)MAX(0, MIN(from + json_number_value(offset) * pixels / units, pixels - 1));
}

/* The form's count says whether the place is given from where the pointer is. */
static Point read_target(Draft *draft, const Form *form)
{
    Point at = draft->script->pointer;
    Point screen = draft->scale.screen;
    if (form->count)
        return (Point){shifted(draft, "xOffset", at.x, draft_units(draft).x, screen.x),
                       shifted(draft, "yOffset", at.y, draft_units(draft).y, screen.y)};
    read_place(draft, &at);
    return at;
}

static void go_to(Draft *draft, Point place)
{
    if (draft->script->is_button_down)
        draft_glide(draft, &place, 1);
    else
        draft_move(draft, place);
}

static void move_if_told(Draft *draft)
{
    Point place;
    if (read_place(draft, &place))
        go_to(draft, place);
}

static Button read_button(Draft *draft, Button fallback)
{
    static const char *const names[] = {"left", "middle", "right", "primary", "secondary", NULL};
    static const Button buttons[] = {BUTTON_LEFT, BUTTON_MIDDLE, BUTTON_RIGHT, BUTTON_LEFT, BUTTON_RIGHT};
    int index = field_word(draft->fields, "button", names, -1);
    return index < 0 ? fallback : buttons[index];
}

static void read_click(Draft *draft, const Form *form)
{
    move_if_told(draft);
    Button button = read_button(draft, form->button);
    draft_click(draft, button, (int)field_integer(draft->fields, "clicks", 0, REPEAT_MAX, form->count));
}

static void read_half_click(Draft *draft, const Form *form)
{
    move_if_told(draft);
    draft_add(draft, GUEST_BUTTON, (int)read_button(draft, BUTTON_LEFT), form->count);
}

static void read_move(Draft *draft, const Form *form)
{
    go_to(draft, read_target(draft, form));
}

static void read_drag(Draft *draft, const Form *form)
{
    Point to = read_target(draft, form);
    if (read_button(draft, BUTTON_LEFT) != BUTTON_LEFT)
        field_refuse(draft->fields, "button", "must be \"left\". For another, use mouseDown, moveTo and mouseUp");
    draft_drag(draft, &to, 1);
}

/* The form's button is for a number above 0. */
static void read_scroll(Draft *draft, const Form *form)
{
    field_require(draft->fields, "clicks");
    int clicks = (int)field_integer(draft->fields, "clicks", -WHEEL_CLICKS_MAX, WHEEL_CLICKS_MAX, 0);
    Button opposite = form->button == BUTTON_WHEEL_UP ? BUTTON_WHEEL_DOWN : BUTTON_WHEEL_LEFT;
    move_if_told(draft);
    draft_click(draft, clicks > 0 ? form->button : opposite, abs(clicks));
}

/* One key, or a list of them in turn. */
static void press_each(Draft *draft, const char *name)
{
    field_require(draft->fields, name);
    json_t *keys = field_json(draft->fields, name);
    size_t count = json_is_array(keys) ? json_array_size(keys) : 1;
    for (size_t i = 0; i < count && !draft_has_failed(draft); i++) {
        const char *key = json_plain_text(json_is_array(keys) ? json_array_get(keys, i) : keys);
        Chord chord = {0};
        if (key)
            draft_read_key(draft, name, key, false, &chord);
        else
            field_refuse(draft->fields, name, "must be the name of a key, or a list of them");
        draft_tap(draft, &chord);
    }
}

static void read_press(Draft *draft, const Form *form)
{
    for (int64_t left = field_integer(draft->fields, "presses", 1, REPEAT_MAX, 1); left > 0; left--)
        press_each(draft, "keys");
}

static void read_write(Draft *draft, const Form *form)
{
    if (json_is_array(field_json(draft->fields, "message")))
        press_each(draft, "message");
    else
        draft_type(draft, "message");
}

static void read_hotkey(Draft *draft, const Form *form)
{
    draft_tap_keys(draft, "keys");
}

static void read_half_key(Draft *draft, const Form *form)
{
    Chord chord = {0};
    field_require(draft->fields, "key");
    draft_read_key(draft, "key", field_text(draft->fields, "key", KEYS_SIZE, ""), true, &chord);
    (form->count ? draft_press : draft_release)(draft, &chord);
}

static void read_sleep(Draft *draft, const Form *form)
{
    field_require(draft->fields, "seconds");
    draft_wait_for(draft, "seconds", 0);
}

/* The text of each is its parameters, in order. Without one, it takes any number of keys. */
static const Form forms[] = {
    {"pyautogui.click", read_click, BUTTON_LEFT, 1, "x y clicks interval button duration tween"},
    {"pyautogui.leftClick", read_click, BUTTON_LEFT, 1, "x y interval duration tween"},
    {"pyautogui.rightClick", read_click, BUTTON_RIGHT, 1, "x y interval duration tween"},
    {"pyautogui.middleClick", read_click, BUTTON_MIDDLE, 1, "x y interval duration tween"},
    {"pyautogui.doubleClick", read_click, BUTTON_LEFT, 2, "x y interval button duration tween"},
    {"pyautogui.tripleClick", read_click, BUTTON_LEFT, 3, "x y interval button duration tween"},
    {"pyautogui.mouseDown", read_half_click, .count = 1, "x y button duration tween"},
    {"pyautogui.mouseUp", read_half_click, .count = 0, "x y button duration tween"},
    {"pyautogui.moveTo", read_move, .count = false, "x y duration tween"},
    {"pyautogui.moveRel", read_move, .count = true, "xOffset yOffset duration tween"},
    {"pyautogui.move", read_move, .count = true, "xOffset yOffset duration tween"},
    {"pyautogui.dragTo", read_drag, .count = false, "x y duration tween button"},
    {"pyautogui.dragRel", read_drag, .count = true, "xOffset yOffset duration tween button"},
    {"pyautogui.drag", read_drag, .count = true, "xOffset yOffset duration tween button"},
    {"pyautogui.scroll", read_scroll, BUTTON_WHEEL_UP, .text = "clicks x y"},
    {"pyautogui.vscroll", read_scroll, BUTTON_WHEEL_UP, .text = "clicks x y"},
    {"pyautogui.hscroll", read_scroll, BUTTON_WHEEL_RIGHT, .text = "clicks x y"},
    {"pyautogui.write", read_write, .text = "message interval"},
    {"pyautogui.typewrite", read_write, .text = "message interval"},
    {"pyautogui.press", read_press, .text = "keys presses interval"},
    {"pyautogui.hotkey", .read = read_hotkey},
    {"pyautogui.shortcut", .read = read_hotkey},
    {"pyautogui.keyDown", read_half_key, .count = 1, "key"},
    {"pyautogui.keyUp", read_half_key, .count = 0, "key"},
    {"pyautogui.screenshot", form_screenshot, .text = ""},
    {"pyautogui.sleep", read_sleep, .text = "seconds"},
    {"time.sleep", read_sleep, .text = "seconds"},
    {0},
};

/* The code */

/* A literal, or the name of a tween. */
static json_t *read_argument(const char **code)
{
    if (strncmp(*code, "pyautogui.ease", strlen("pyautogui.ease")) != 0)
        return literal_read(code);
    *code += strspn(*code, NAME_CHARACTERS);
    return json_null();
}

/* From after the opening bracket to after the closing one. Gives the arguments by name, or NULL. */
static json_t *read_arguments(const char **code, const Form *form)
{
    json_auto_t *arguments = json_object();
    json_auto_t *keys = json_array();
    const char *parameter = form->text;
    while (*(*code = literal_skip_space(*code)) != ')') {
        const char *name = *code;
        size_t length = strspn(name, NAME_CHARACTERS);
        bool is_named = length > 0 && *literal_skip_space(name + length) == '=';
        if (is_named) {
            *code = literal_skip_space(literal_skip_space(name + length) + 1);
        } else if (parameter) {
            name = parameter + strspn(parameter, " ");
            length = strcspn(name, " ");
            parameter = name + length;
        }
        json_auto_t *value = read_argument(code);
        *code = literal_skip_space(*code);
        if (!value || (**code != ',' && **code != ')'))
            return NULL;
        *code += **code == ',';
        if (!is_named && !parameter)
            (json_is_array(value) ? json_array_extend : json_array_append)(keys, value);
        else if (length == 0 || json_object_getn(arguments, name, length) ||
                 json_object_setn(arguments, name, length, value) < 0)
            return NULL;
    }
    (*code)++;
    if (json_array_size(keys) > 0)
        json_object_set(arguments, "keys", keys);
    static const char *const dropped[] = {"duration", "interval", "tween", "_pause", "logScreenshot"};
    for (size_t i = 0; i < ARRAY_LENGTH(dropped); i++)
        json_object_del(arguments, dropped[i]);
    return json_incref(arguments);
}

static bool does_nothing(const char *statement)
{
    static const char *const beginnings[] = {"import ", "pyautogui.FAILSAFE", "pyautogui.PAUSE", ";"};
    for (size_t i = 0; i < ARRAY_LENGTH(beginnings); i++)
        if (strncmp(statement, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    return false;
}

static const char *skip_fence(const char *code)
{
    code += strspn(code, "`");
    size_t language = strspn(code, "python3");
    return strchr(" \r\n", code[language]) ? code + language : code;
}

/* Returns where the next statement may begin, or NULL. */
static const char *read_call(Draft *draft, const char *name, const char *code)
{
    size_t length = strspn(code, NAME_CHARACTERS);
    const Form *form = forms;
    while (form->name && (strlen(form->name) != length || strncmp(form->name, code, length) != 0))
        form++;
    const char *rest = literal_skip_space(code + length);
    json_auto_t *arguments = form->name && *rest++ == '(' ? read_arguments(&rest, form) : NULL;
    char path[2 * NAME_SIZE];
    if (!arguments) {
        field_refuse(draft->fields, name, "has `%s`, which %s",
                     TEXT_FORMAT(path, "%.*s", (int)strcspn(code, "\n"), code),
                     form->name ? "must have plain numbers, strings and lists as its arguments, and none too many"
                                : "is not a call of pyautogui's mouse or keyboard, or of time.sleep");
        return NULL;
    }
    draft_next(draft);
    draft_read_object(draft, TEXT_FORMAT(path, "%s%s", name, strchr(form->name, '.')), arguments, form);
    return rest;
}

void pyautogui_read(Draft *draft, const char *name, const json_t *text)
{
    const char *code = json_plain_text(text);
    if (!code || strlen(code) >= TEXT_SIZE) {
        field_refuse(draft->fields, name, "must be at most %d bytes long, without NUL characters", TEXT_SIZE - 1);
        return;
    }
    while (code && !draft_has_failed(draft) && *(code = literal_skip_space(code)))
        if (*code == '`')
            code = skip_fence(code);
        else
            code = does_nothing(code) ? code + MAX(1, strcspn(code, ";\n")) : read_call(draft, name, code);
}
