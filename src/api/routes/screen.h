/* What the viewer's routes share with those that take a key. */
#pragma once

#include "../request.h"

typedef struct Screenshot {
    Shot shot;
    int settle_ms;
} Screenshot;

extern const Field frame_parameters[];
/* Its job is a Screenshot. */
void get_screenshot(Request *request);

extern const Field viewer_batch_fields[];
/* Its job begins with an ActionBatch. */
void act_then(Request *request, void (*done)(void *request, const SessionResult *result));
/* The `done` that answers. */
void on_played(void *request, const SessionResult *result);
json_t *show_batch(const void *subject);
