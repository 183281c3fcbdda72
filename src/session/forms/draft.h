/* What the readers of the vendors' forms share: an action's fields are checked and turned into steps for the guest.
 * In each function `name` is the field to read or to blame. */
#pragma once

#include "actions.h"

enum {
    CHORD_KEYS_MAX = 8,
    KEYS_SIZE = 256,
    TEXT_SIZE = 64 * 1024 + 1,
    REPEAT_MAX = 100,
    WHEEL_CLICKS_MAX = 1000,
    PIXELS_PER_WHEEL_CLICK = 100,
};

/* Keys that are held together. */
typedef struct Chord {
    uint32_t keysyms[CHORD_KEYS_MAX];
    size_t count;
} Chord;

/* Mistakes go to `fields`, and steps to the script's last action. */
typedef struct Draft {
    Fields *fields;
    Scale scale;
    Script *script;
} Draft;

/* One kind of action. A table of these ends with {0}. */
typedef struct Form {
    const char *name;
    void (*read)(Draft *draft, const struct Form *form);
    Button button;
    int count;
    const char *text; /* such as a field or a key that `read` needs */
} Form;

/* The one in `forms` that the field names, or NULL. */
const Form *draft_find_form(Draft *draft, const char *name, const Form *forms);
/* Reads all of `object` as `form`. Numbers and lists that a model wrote as strings count as what they spell. */
void draft_read_object(const Draft *outer, const char *name, json_t *object, const Form *form);
/* For fields that say nothing about what to do. */
#define DRAFT_IGNORE(draft, ...) draft_ignore(draft, (const char *const[]){__VA_ARGS__, NULL})
void draft_ignore(Draft *draft, const char *const *names);

Action *draft_action(const Draft *draft);
/* Goes on in a further action of the same item, so that the desktop can catch up in between. */
void draft_next(Draft *draft);
bool draft_has_failed(const Draft *draft);

/* The screen's size as the client counts it. */
Point draft_units(const Draft *draft);
/* Where the client's `x` and `y` are on the screen. */
Point draft_read_point(Draft *draft, const char *x_name, const json_t *x, const char *y_name, const json_t *y);
/* The same for two fields. */
Point draft_read_place(Draft *draft, const char *x_name, const char *y_name);
/* The wheel's button for "up", "down", "left" or "right". */
Button draft_read_direction(Draft *draft, const char *name);

void draft_add(Draft *draft, GuestStepKind kind, int value, int extra);
void draft_move(Draft *draft, Point to);
void draft_press(Draft *draft, const Chord *chord);
void draft_release(Draft *draft, const Chord *chord);
void draft_tap(Draft *draft, const Chord *chord);
void draft_click(Draft *draft, Button button, int count);
/* Any distance gives at least one click. */
void draft_scroll(Draft *draft, Button wheel, int pixels);
/* Each from where the pointer is, through `path`. */
void draft_glide(Draft *draft, const Point *path, size_t count);
void draft_drag(Draft *draft, const Point *path, size_t count);
void draft_type(Draft *draft, const char *name);
void draft_type_text(Draft *draft, const char *text);
void draft_wait(Draft *draft, int64_t ms);
void draft_wait_for(Draft *draft, const char *name, int64_t fallback_ms);

/* Forms that several vendors have. */
void form_type(Draft *draft, const Form *form);
void form_screenshot(Draft *draft, const Form *form);
/* For `count` seconds. */
void form_wait(Draft *draft, const Form *form);

/* keys.c. Adds the key called `key` to `chord`. With `unshifted`, a capital letter names its key, not itself. */
void draft_read_key(Draft *draft, const char *name, const char *key, bool unshifted, Chord *chord);
/* Reads "ctrl+shift+t" from `*text` and moves past it. A "+" where a name should start is that key. */
Chord draft_read_chord(Draft *draft, const char *name, const char **text);
/* A field that has a list of names, or one such text. It may be absent. */
Chord draft_read_keys(Draft *draft, const char *name);
void draft_tap_keys(Draft *draft, const char *name);
void draft_tap_named(Draft *draft, const char *keys);

/* A file for each. The first reads Qwen's too, which are Anthropic's with other fields. */
void anthropic_read_input(Draft *draft, const Form *unused);
void anthropic_read_block(Draft *draft);
void openai_read(Draft *draft, const Form *unused);
void openai_read_call(Draft *draft);
/* `arguments` is the field called `name`. */
void gemini_read_call(Draft *draft, const char *name, json_t *arguments);
void pyautogui_read(Draft *draft, const char *name, const json_t *text);
