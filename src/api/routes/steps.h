/* What a recording keeps of a request, and how that is shown again. */
#pragma once

#include "../request.h"

/* For a request whose step has just been counted, in an episode that is being recorded. */
void step_record(Request *request, const LeaseRecord *desktop, StepKind kind);
/* A Session's `end_step`. */
void step_record_end(void *context, const SessionResult *result);
/* Says why the request's step, if it has one, is about to be cancelled. */
void step_note_cut(Request *request, const Refusal *why);
/* For a screenshot that is no step. It is kept if its caller may act on it. */
void step_record_picture(Request *request, PictureFormat format, Bytes picture);

/* Null for an empty name. */
json_t *render_picture_path(int64_t episode, const char *name);

/* A row of store_list_steps. */
typedef struct StoredStep {
    const StepRow *row;
    const char *text;
} StoredStep;

json_t *show_step(const void *subject); /* StoredStep */
