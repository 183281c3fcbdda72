/* A request that takes more than one turn of the event loop.
 *
 * Each kind embeds an Operation as its first member and is a chain of steps. Every chain ends in operation_conclude,
 * which commits a success or undoes a failure, and then replies. */
#pragma once

#include "internal.h"

typedef void (*Step)(Operation *operation);

struct Operation {
    TAILQ_ENTRY(Operation) link;
    Supervisor *supervisor;
    Reply reply;
    Resource *subject;  /* what it works from; may be NULL */
    Resource **results; /* what the reply shows */
    size_t result_count;

    Refusal refusal; /* the first thing that went wrong */
    Resource *gone;  /* what a REFUSAL_GONE is about */
    Step undo;       /* NULL if there is nothing to take back */
    Step finish;     /* runs last, just before the reply; may be NULL */

    Step next; /* after the commit or turn that it waits for */
    TAILQ_ENTRY(Operation) turn_link;
    Resource *turn_of;
    Step after_capture;
    char snapshot[ID_SIZE];
    bool is_durable;
    int64_t captured_bytes;

    /* Of start_other_machine. */
    Source source;
    const char *purpose;
    int tries;
    bool awaits_clean_copy;

    char *text; /* these two are freed with it */
    json_t *json;
};

/* `size` is that of the embedding struct. The subject and the results are in use until the reply. */
void *operation_new(Supervisor *supervisor, size_t size, Resource *subject, Reply reply);
void operation_add_result(Operation *operation, Resource *resource);
void operation_free(Operation *operation);

/* Replies without an operation. `about` is the resource that a REFUSAL_GONE concerns. */
void reply_refusal(Reply reply, const Refusal *refusal, const Resource *about);
Reply reply_to_nobody(void);
/* Refuses, and returns true, if nothing can be recorded now. */
bool reply_unless_changeable(const Supervisor *supervisor, Reply reply);
/* For a change that is made and written, and cannot be taken back. */
void reply_once_committed(Supervisor *supervisor, Reply reply);

/* Whether nothing has gone wrong, the closing of a result included. */
bool operation_is_intact(Operation *operation);
/* Notes that the hypervisor could not `verb`, unless something else went wrong first. */
void operation_fail(Operation *operation, const char *verb, const Error *error);
/* An `undo` for operations that make resources. */
void operation_close_results(Operation *operation);

/* Each of these goes on to `next` if all is well, and otherwise concludes. */
void operation_commit(Operation *operation, Step next);
void operation_take_turn(Operation *operation, Resource *desktop, Step next);
/* Commits, takes the subject's turn, and captures it. The snapshot goes with the operation unless something names it.
 */
void operation_capture(Operation *operation, const char *snapshot, bool durable, Step next);

void operation_conclude(Operation *operation);
/* For what cannot be taken back: succeeds after the commit, even one that failed and will be tried again. */
void operation_conclude_regardless(Operation *operation);
