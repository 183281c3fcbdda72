/* What would pass in place of a refused request. */
#pragma once

#include <deskd/admission.h>

enum {
    CHOICES_MAX = 4
};

typedef struct Choice {
    int64_t count; /* 0 keeps what was asked for, and so do the next two */
    int64_t ttl;
    char image[NAME_SIZE]; /* a smaller build of the same recipe */
    int64_t estimate_micros;
    bool is_doubtful; /* its image has just failed to start */
} Choice;

typedef struct Choices {
    Choice items[CHOICES_MAX];
    size_t count;
} Choices;

/* Whether the request would pass with `count` copies and leases of at most `ttl`; if so, what it may cost. */
typedef bool (*Trial)(void *context, int64_t count, int64_t ttl, int64_t *estimate_micros);

/* Adds the nearest requests that pass: the same, or fewer copies, or a shorter ttl, or both. `like` gives each its
 * image and its doubt. Earlier choices stay ahead of later ones, and all ahead of the doubtful. */
void choices_search(Choices *choices, const Choice *like, int64_t count, int64_t ttl, Trial passes, void *context);
