/* A computer-use action as it is being read: its fields are checked and turned into steps for the guest. */
#pragma once

#include <deskd/fields.h>
#include <deskd/session.h>

enum {
    CHORD_KEYS_MAX = 8,
    WHEEL_CLICKS_MAX = 1000,
    ACTION_DURATION_MAX_S = 300,
};

/* As X numbers them. */
typedef enum Button {
    BUTTON_LEFT = 1,
    BUTTON_MIDDLE,
    BUTTON_RIGHT,
    BUTTON_WHEEL_UP,
    BUTTON_WHEEL_DOWN,
    BUTTON_WHEEL_LEFT,
    BUTTON_WHEEL_RIGHT,
    BUTTON_BACK,
    BUTTON_FORWARD,
} Button;

typedef enum ActionKind {
    ACTION_INPUT,
    ACTION_LOCATE,
    ACTION_WAIT,
    ACTION_SCREENSHOT,
} ActionKind;

typedef struct Action {
    ActionKind kind;
    GuestStep *steps; /* for the holder to free; their text is the request's */
    size_t step_count;
    bool may_move_focus; /* so the next input must let the desktop catch up */
    int64_t wait_ms;
    Shot shot;
} Action;

/* The size of the screen, and of the picture of it in which the client counts pixels. */
typedef struct Scale {
    Point screen;
    Point picture;
    int width; /* that the client asked for, or 0 */
} Scale;

/* `width` is the picture's; 0 for the screen's own. */
Scale scale_new(Point screen, int width);
Point scale_to_picture(const Scale *scale, Point on_screen);

/* Keys that are held together. */
typedef struct Chord {
    uint32_t keysyms[CHORD_KEYS_MAX];
    size_t count;
} Chord;

/* Mistakes go to `fields`. */
typedef struct Draft {
    Fields *fields;
    const Scale *scale;
    Point *pointer; /* where the steps so far leave it */
    Action *action;
} Draft;

/* Where `value`, a number of the picture's pixels, is on the screen. `name` is the field to blame. */
int draft_read_x(Draft *draft, const char *name, const json_t *value);
int draft_read_y(Draft *draft, const char *name, const json_t *value);
/* Adds the key called `key` to `chord`. */
void draft_read_key(Draft *draft, const char *name, const char *key, bool unshifted, Chord *chord);

void draft_add(Draft *draft, GuestStepKind kind, int value, int extra);
void draft_press(Draft *draft, const Chord *chord);
void draft_release(Draft *draft, const Chord *chord);
void draft_click(Draft *draft, Button button, int count);
/* From where the pointer is, through `path`. */
void draft_drag(Draft *draft, const Point *path, size_t count);

/* forms.c. Reads the item in `draft->fields`, in Anthropic's form or OpenAI's. */
void action_read(Draft *draft);
/* Whether reading `item` takes the screen's size or the pointer's place. */
bool action_needs_screen(const json_t *item);
