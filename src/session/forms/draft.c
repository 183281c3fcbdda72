#include "draft.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "literal.h"

enum {
    DRAG_MOTIONS = 3,
    DRAG_MOTION_MS = 10,
    FORMS_MAX = 40,
    SPELLED_BYTES_MAX = 16 * 1024,
};

Action *script_add(Script *script)
{
    script->actions = memory_grow(script->actions, script->count, sizeof(Action));
    script->actions[script->count] = (Action){0};
    return &script->actions[script->count++];
}

void script_clear(Script *script)
{
    for (size_t i = 0; i < script->count; i++)
        free(script->actions[i].steps);
    free(script->actions);
    json_decref(script->texts);
}

/* Fields */

const Form *draft_find_form(Draft *draft, const char *name, const Form *forms)
{
    const char *names[FORMS_MAX + 1] = {0};
    for (size_t i = 0; i < FORMS_MAX && forms[i].name; i++)
        names[i] = forms[i].name;
    field_require(draft->fields, name);
    int index = field_word(draft->fields, name, names, -1);
    return index < 0 ? NULL : &forms[index];
}

/* A new reference. */
static json_t *as_spelled(json_t *value)
{
    json_t *spelled = json_plain_text(value) && json_string_length(value) <= SPELLED_BYTES_MAX
                          ? literal_parse(json_plain_text(value))
                          : NULL;
    return spelled ? spelled : json_incref(value);
}

static json_t *with_values_as_spelled(json_t *object)
{
    static const char *const texts[] = {"text", "key", "url", "message", NULL};
    json_t *copy = json_object();
    const char *name;
    size_t length;
    json_t *value;
    json_object_keylen_foreach(object, name, length, value)
    {
        bool names_keys = text_equal(name, "keys") && json_is_string(value) && *json_string_value(value) != '[';
        json_object_setn_new(copy, name, length,
                             names_keys || text_index(texts, name) >= 0 ? json_incref(value) : as_spelled(value));
    }
    return copy;
}

void draft_read_object(const Draft *outer, const char *name, json_t *object, const Form *form)
{
    if (!json_is_object(object))
        field_refuse(outer->fields, name, "must be an object");
    if (!form || draft_has_failed(outer))
        return;
    AUTO_FREE char *prefix = text_new("%s%s.", outer->fields->prefix ? outer->fields->prefix : "", name);
    json_auto_t *values = with_values_as_spelled(object);
    __attribute__((cleanup(fields_clear))) Fields fields = fields_open(values, outer->fields->refusal);
    fields.prefix = prefix;
    form->read(&(Draft){&fields, outer->scale, outer->script}, form);
    fields_finish(&fields);
}

void draft_ignore(Draft *draft, const char *const *names)
{
    for (; *names; names++)
        field_json(draft->fields, *names);
}

Button draft_read_direction(Draft *draft, const char *name)
{
    static const char *const directions[] = {"up", "down", "left", "right", NULL};
    field_require(draft->fields, name);
    return BUTTON_WHEEL_UP + field_word(draft->fields, name, directions, 0);
}

/* Places */

/* Centre to centre, so that there and back again gives the same pixel. */
static int rescale(int position, int from, int to)
{
    return (int)((2 * (int64_t)position + 1) * to / (2 * (int64_t)from));
}

Scale scale_new(Point screen, int width, int grid)
{
    Point picture = width ? (Point){width, MAX(1, (screen.y * width + screen.x / 2) / screen.x)} : screen;
    return (Scale){screen, picture, width, grid};
}

Point scale_to_units(const Scale *scale, Point units, Point on_screen)
{
    return (Point){rescale(on_screen.x, scale->screen.x, units.x), rescale(on_screen.y, scale->screen.y, units.y)};
}

Point draft_units(const Draft *draft)
{
    return draft->scale.grid ? (Point){draft->scale.grid, draft->scale.grid} : draft->scale.picture;
}

static int read_position(Draft *draft, const char *name, const json_t *given, int units, int pixels)
{
    json_auto_t *value = as_spelled((json_t *)given);
    double position = json_number_value(value);
    /* A grid's last line is the screen's edge, and a picture's last pixel is one before its size. */
    int past_last = !draft->scale.grid;
    if (!json_is_number(value))
        field_refuse(draft->fields, name, given ? "must be in numbers" : "is required");
    else if (position < 0 || (past_last ? position >= units : position > units))
        field_refuse(draft->fields, name, "must be on the screen, where x is 0 to %d and y is 0 to %d",
                     draft_units(draft).x - past_last, draft_units(draft).y - past_last);
    else
        return past_last ? rescale((int)position, units, pixels) : MIN((int)(position * pixels / units), pixels - 1);
    return 0;
}

Point draft_read_point(Draft *draft, const char *x_name, const json_t *x, const char *y_name, const json_t *y)
{
    int across = read_position(draft, x_name, x, draft_units(draft).x, draft->scale.screen.x);
    return (Point){across, read_position(draft, y_name, y, draft_units(draft).y, draft->scale.screen.y)};
}

Point draft_read_place(Draft *draft, const char *x_name, const char *y_name)
{
    return draft_read_point(draft, x_name, field_json(draft->fields, x_name), y_name,
                            field_json(draft->fields, y_name));
}

/* Steps */

Action *draft_action(const Draft *draft)
{
    return &draft->script->actions[draft->script->count - 1];
}

bool draft_has_failed(const Draft *draft)
{
    return draft->fields->refusal->code || draft->script->step_count > SCRIPT_STEPS_MAX;
}

void draft_next(Draft *draft)
{
    Action *action = draft_action(draft);
    /* An item has room for one picture, so only its last action takes one. */
    if (action->kind == ACTION_SCREENSHOT)
        *action = (Action){0};
    if (action->kind == ACTION_INPUT && action->step_count == 0)
        return;
    action->continues = true;
    action->may_move_focus |= action->step_count > 0;
    draft->script->step_count++;
    script_add(draft->script);
}

static void add_step(Draft *draft, GuestStep step)
{
    Action *action = draft_action(draft);
    if (draft->script->step_count++ > SCRIPT_STEPS_MAX)
        return;
    action->steps = memory_grow(action->steps, action->step_count, sizeof(GuestStep));
    action->steps[action->step_count++] = step;
}

void draft_add(Draft *draft, GuestStepKind kind, int value, int extra)
{
    add_step(draft, (GuestStep){.kind = kind, .value = value, .extra = extra});
    if (kind == GUEST_BUTTON)
        draft->script->is_button_down = extra;
}

void draft_move(Draft *draft, Point to)
{
    draft_add(draft, GUEST_MOVE, to.x, to.y);
    draft->script->pointer = to;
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
    draft_action(draft)->may_move_focus |= chord->count > 0;
}

void draft_tap(Draft *draft, const Chord *chord)
{
    draft_press(draft, chord);
    draft_release(draft, chord);
}

void draft_click(Draft *draft, Button button, int count)
{
    for (int i = 0; i < count; i++) {
        draft_add(draft, GUEST_BUTTON, (int)button, true);
        draft_add(draft, GUEST_BUTTON, (int)button, false);
    }
    draft_action(draft)->may_move_focus = true;
}

void draft_scroll(Draft *draft, Button wheel, int pixels)
{
    if (pixels != 0)
        draft_click(draft, wheel, MAX(1, (abs(pixels) + PIXELS_PER_WHEEL_CLICK / 2) / PIXELS_PER_WHEEL_CLICK));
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
void draft_glide(Draft *draft, const Point *path, size_t count)
{
    /* A long path has motion enough of its own. */
    int motions = MAX(1, DRAG_MOTIONS / (int)count);
    for (size_t leg = 0; leg < count; leg++) {
        Point to = path[leg];
        Point start = draft->script->pointer;
        if (leg == count - 1)
            to = (Point){pixel_toward(to.x, start.x), pixel_toward(to.y, start.y)};
        for (int i = 1; i <= motions; i++) {
            draft_move(draft,
                       (Point){start.x + (to.x - start.x) * i / motions, start.y + (to.y - start.y) * i / motions});
            if (leg < DRAG_MOTIONS || leg == count - 1)
                let_program_follow(draft);
            else
                draft_add(draft, GUEST_PAUSE, DRAG_MOTION_MS, 0);
        }
    }
    draft_move(draft, path[count - 1]);
    let_program_follow(draft);
}

void draft_drag(Draft *draft, const Point *path, size_t count)
{
    draft_add(draft, GUEST_BUTTON, BUTTON_LEFT, true);
    let_program_follow(draft);
    draft_glide(draft, path, count);
    draft_add(draft, GUEST_BUTTON, BUTTON_LEFT, false);
    draft_action(draft)->may_move_focus = true;
}

void draft_type_text(Draft *draft, const char *text)
{
    add_step(draft, (GuestStep){.kind = GUEST_TYPE, .text = text});
}

void draft_type(Draft *draft, const char *name)
{
    field_require(draft->fields, name);
    const char *text = field_text(draft->fields, name, TEXT_SIZE, "");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if ((*at < ' ' && !strchr("\b\t\n\r\033", *at)) || (at[0] == 0xc2 && at[1] < 0xa0))
            field_refuse(draft->fields, name, "has the control character U+%04X, which no key types", at[*at >= ' ']);
    if (!draft->script->texts)
        draft->script->texts = json_array();
    json_array_append(draft->script->texts, field_json(draft->fields, name));
    draft_type_text(draft, text);
}

void draft_wait(Draft *draft, int64_t ms)
{
    draft_action(draft)->kind = ACTION_WAIT;
    draft_action(draft)->wait_ms = ms;
}

void draft_wait_for(Draft *draft, const char *name, int64_t fallback_ms)
{
    draft_wait(draft, field_wait_ms(draft->fields, name, ACTION_DURATION_MAX_S * SECOND_MS, fallback_ms));
}

void form_type(Draft *draft, const Form *form)
{
    draft_type(draft, "text");
}

void form_screenshot(Draft *draft, const Form *form)
{
    draft_action(draft)->kind = ACTION_SCREENSHOT;
    draft_action(draft)->shot = (Shot){.format = PICTURE_PNG, .width = draft->scale.width};
}

void form_wait(Draft *draft, const Form *form)
{
    draft_wait(draft, form->count * SECOND_MS);
}
