/* The views that several resources share. Each comment gives the type of the subject. */
#pragma once

#include <deskd/choices.h>

#include "view.h"

json_t *show_screen(const void *subject);  /* Shape */
json_t *show_labels(const void *subject);  /* their JSON text */
json_t *show_desktop(const void *subject); /* LeaseRecord */
json_t *show_state(const void *subject);   /* LeaseRecord */
json_t *show_score(const void *subject);   /* Score */
json_t *show_network(const void *subject);
json_t *show_role(const void *subject); /* Role */

typedef struct Page {
    json_t *items;
    const char *next; /* NULL on the last page */
} Page;

json_t *show_page(const Page *it, View item);
json_t *show_desktops(const void *subject); /* Page */

typedef struct Alternative {
    const char *path;
    json_t *body; /* taken */
    int64_t estimate_micros;
} Alternative;

json_t *show_choice(const void *subject); /* Alternative */

typedef struct Problem {
    const Refusal *refusal;
    const LeaseRecord *gone; /* what a REFUSAL_GONE is about */
    bool hides_record;       /* a grant shows a screen, not the record behind it */
    json_t *choices;         /* a list from show_choice, or NULL */
} Problem;

json_t *show_problem(const void *subject); /* Problem */

typedef struct RefusalForm {
    unsigned status;
    const char *code;
} RefusalForm;

extern const RefusalForm refusal_forms[REFUSAL_COUNT];
