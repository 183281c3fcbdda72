#include "draft.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "keys.h"

enum {
    TEXT_SIZE = 64 * 1024 + 1,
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

void draft_type(Draft *draft)
{
    field_require(draft->fields, "text");
    const char *text = field_text(draft->fields, "text", TEXT_SIZE, "");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if ((*at < ' ' && !strchr("\b\t\n\r\033", *at)) || (at[0] == 0xc2 && at[1] < 0xa0))
            field_refuse(draft->fields, "text", "has the control character U+%04X, which no key types", at[*at >= ' ']);
    draft_add(draft, GUEST_TYPE, 0, 0);
    draft->action->steps[draft->action->step_count - 1].text = text;
}

void draft_screenshot(Draft *draft)
{
    draft->action->kind = ACTION_SCREENSHOT;
    draft->action->shot = (Shot){.format = PICTURE_PNG, .width = draft->scale->width};
}
