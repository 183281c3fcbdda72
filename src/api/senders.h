/* Numbered batches, by which a viewer's input arrives once and in order over a link that loses requests and answers.
 *
 * A sender is one open page. It numbers its batches from 1, and repeats each until it has an answer. Only the next
 * number is ever played. Whatever leaves it in doubt how much of the input has arrived ends the sender, so that nothing
 * can follow a gap. Its id is deskd's choice and is never given again, so an ended sender needs no record. */
#pragma once

#include "auth/auth.h"

enum {
    SENDERS_PER_GRANT_MAX = 16,
    /* A sender that holds a button down and is silent for this long has lost its link. */
    SENDER_SILENCE_MS = 5000,
};

typedef struct NumberedBatch {
    const char *sender_id;
    int64_t sequence;
    bool holds;            /* it leaves a button or a key down */
    struct Sender *sender; /* while it is played */
} NumberedBatch;

typedef enum BatchOutcome {
    BATCH_NOT_BEGUN,
    BATCH_PLAYED,
    BATCH_BROKEN_OFF,
} BatchOutcome;

/* Returns the id of a new sender, having ended the one that it `replaces`, if any. When the grant has no room for it,
 * the one that has been silent longest ends. */
const char *sender_open(Api *api, const Grant *grant, const char *replaces);
/* Ends all of a grant's. To end a sender cuts its batch in progress, and lets go of what it holds down. */
void senders_end(Api *api, const Grant *grant);

/* True if the batch is to be played, and then sender_finish must follow. Otherwise it has answered. */
bool sender_begin(Request *request, const Grant *grant, NumberedBatch *batch);
/* Only the first call for a batch counts. */
void sender_finish(NumberedBatch *batch, BatchOutcome outcome);
