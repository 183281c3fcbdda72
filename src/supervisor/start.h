/* The way of a start: plan.c decides, queue.c gives it its turn, start.c carries it out. */
#pragma once

#include "operation.h"

typedef struct Plan {
    Standing standing;
    Resource *parent; /* the request's, or its task's state */
    Record model;     /* of each copy */
    Wish wish;
    Demand demand;
} Plan;

/* A start that waits for room. Its parent is in use meanwhile. */
struct Ticket {
    TAILQ_ENTRY(Ticket) link;
    StartRequest request;
    Reply reply;
    Demand demand;
    Place place;
    int64_t deadline_ms;
    Refusal refusal; /* why it waits */
};

/* plan.c */

/* Finds the source and works out the demand, without asking whether that fits. */
bool plan_make(Supervisor *supervisor, const StartRequest *request, Plan *plan, Refusal *refusal);
/* Fills in the image and the shape of `model`. */
bool plan_from_image(Supervisor *supervisor, const char *name, Record *model, Refusal *refusal);
/* NULL, with the reason, unless the workspace has that state and it is saved. */
Resource *plan_find_state(Supervisor *supervisor, const Workspace *workspace, const char *id, Refusal *refusal);
/* Whether a new request may go ahead now: it fits, and takes no room that is held for another. */
bool plan_is_admitted(const Supervisor *supervisor, const StartRequest *request, const Standing *standing,
                      const Demand *demand, Refusal *refusal);

/* quote.c */

void plan_note_failed_image(Supervisor *supervisor, const char *image_id);

/* queue.c */

/* Starts or refuses every waiting request whose time has come. */
void queue_serve(Supervisor *supervisor);
/* Before a new request is judged: room that has just come free goes to those who waited for it. */
void queue_catch_up(Supervisor *supervisor);
/* Whether a new request from `caller` would take room that is held for one that has waited long. */
bool queue_holds_room(const Supervisor *supervisor, const Caller *caller, const Demand *demand, Refusal *refusal);

/* start.c */

void start_begin(Supervisor *supervisor, const StartRequest *request, const Plan *plan, Reply reply);
/* Starts the `other_machine` of the operation's first result, and goes on to `next`. Otherwise it concludes, saying
 * that it could not `purpose`. */
void start_other_machine(Operation *operation, const Source *source, const char *purpose, Step next);

/* clean_copy.c. The operation's first result is the desktop, and it has that desktop's turn. */

/* Waits for a place, and then does as start_other_machine. The copy ends with the operation, if not before. */
void clean_copy_start(Operation *operation, Step next);
void clean_copy_end(Operation *operation);
void clean_copies_serve(Supervisor *supervisor);
