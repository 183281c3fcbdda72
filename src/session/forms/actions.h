/* Reads computer-use models' actions, in the forms of docs/desktop.md, into what a batch plays. */
#pragma once

#include <deskd/fields.h>
#include <deskd/session.h>

enum {
    ACTION_DURATION_MAX_S = 300,
    SCRIPT_STEPS_MAX = 64 * 1024,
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
    GuestStep *steps;
    size_t step_count;
    bool may_move_focus; /* so the next input must let the desktop catch up */
    bool continues;      /* the next action comes from the same item, whose result is that of its last */
    int64_t wait_ms;
    Shot shot;
    Point units; /* in which the client counts the screen's width and height */
} Action;

/* The actions that have been read. It starts as zeros. */
typedef struct Script {
    Action *actions;
    size_t count;
    size_t step_count; /* past SCRIPT_STEPS_MAX, nothing more is added */
    json_t *texts;     /* that the steps point into */
    Point pointer;     /* where the steps so far leave it */
    bool is_button_down;
} Script;

Action *script_add(Script *script);
void script_clear(Script *script);

/* The size of the screen, and of the picture of it that the client gets. */
typedef struct Scale {
    Point screen;
    Point picture;
    int width; /* that the client asked for, or 0 */
    int grid;  /* to which coordinates run on both axes; 0 if they count the picture's pixels */
} Scale;

Scale scale_new(Point screen, int width, int grid);
Point scale_to_units(const Scale *scale, Point units, Point on_screen);

/* Adds one or more actions for `item`, which is called `name`, or refuses. */
void action_read(Script *script, const Scale *scale, const char *name, json_t *item, Refusal *refusal);
/* Whether reading `item` may take the screen's size or the pointer's place. */
bool action_needs_screen(const json_t *item);
