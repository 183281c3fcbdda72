/* A request that takes more than one turn of the event loop.
 *
 * An operation is a list of stages, run in order for as long as nothing has gone wrong. Then it commits a success or
 * undoes a failure, and replies. Each kind embeds an Operation as its first member. */
#pragma once

#include "leases.h"

typedef struct Operation Operation;

typedef enum Progress {
    STAGE_DONE,
    STAGE_WAITS, /* for a callback that calls operation_resume, and may have done so already */
} Progress;

typedef Progress (*Stage)(Operation *operation);

typedef struct OperationKind {
    size_t size;                         /* of the embedding struct */
    void (*undo)(Operation *operation);  /* NULL if what it does holds even when its commit fails */
    void (*clear)(Operation *operation); /* frees what the embedding struct owns; may be NULL */
    bool succeeds_uncommitted;           /* no crash can undo it, so it reports success even if its commit fails */
    bool can_be_withdrawn;
    bool is_no_use;        /* of its results, which it only keeps in memory */
    bool takes_any_status; /* its turn comes even if the desktop has a pause by then */
} OperationKind;

struct Operation {
    TAILQ_ENTRY(Operation) link;
    const OperationKind *kind;
    const Stage *next_stage; /* in a list that ends with NULL */
    Supervisor *supervisor;
    Reply reply;
    Lease *subject;  /* what it works from; may be NULL */
    Lease **results; /* what the reply shows */
    size_t result_count;

    Refusal refusal; /* the first thing that went wrong */
    Lease *gone;     /* what a REFUSAL_GONE is about */

    Lease *desktop; /* for stage_take_turn: the subject or a result */
    TAILQ_ENTRY(Operation) turn_link;
    bool is_in_line;
    bool keeps_turn; /* after a capture, until the reply */
    Stored *capture; /* for stage_capture. It is released with the operation */
    CaptureKind capture_kind;
    size_t launching; /* machines that the hypervisor has yet to report on */
};

/* The subject and the results are in use until the reply. */
void *operation_new(Supervisor *supervisor, const OperationKind *kind, Lease *subject, Reply reply);
void operation_add_result(Operation *operation, Lease *lease);
void operation_free(Operation *operation);

/* Goes on with `stages`, in place of any that are left. With NULL it only commits and replies. */
void operation_run(Operation *operation, const Stage *stages);
void operation_resume(Operation *operation);
/* Whether nothing has gone wrong, the closing of a result included. */
bool operation_is_intact(Operation *operation);
/* Has the operation with this reply context fail at its next stage, if its kind allows. Returns whether it will. */
bool operation_withdraw(Supervisor *supervisor, const void *context, const Refusal *why);
/* Notes that the hypervisor could not `verb`, unless something else went wrong first. */
void operation_fail(Operation *operation, const char *verb, const Error *error);
/* An `undo` for operations that make leases. */
void operation_close_results(Operation *operation);

Progress stage_commit(Operation *operation);
/* Waits until no other operation needs the desktop's machine. The turn lasts until a capture is over, or else through
 * the reply; the desktop's `other_machine` ends with it. */
Progress stage_take_turn(Operation *operation);
Progress stage_capture(Operation *operation);

/* One machine's start, within an operation. It gets a second try if that could help. */
typedef struct Launch {
    Operation *operation;
    Lease *desktop;
    char *machine; /* the field of the lease that gets its name */
    Source source;
    const char *purpose; /* follows "could not" */
    int tries;
} Launch;

/* From `snapshot`, or if that is empty from the desktop's built image. The operation resumes when all its launches have
 * ended. */
void launch_machine(Launch *launch, const char *snapshot);
