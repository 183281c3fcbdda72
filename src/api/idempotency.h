/* Idempotency-Key. One request at a time holds the claim to a key, and looks for its receipt; a repeat waits for the
 * claim and then finds the receipt, or finds none because the first failed and so runs itself. The supervisor commits a
 * receipt together with the success that it describes.
 *
 * A client that gives up on a request repeats it with Idempotency-Withdraw, to learn what it must close. Such a repeat
 * takes the first out of the queue, and never runs itself. */
#pragma once

#include "request.h"

extern const Field idempotency_headers[];

/* Replays or refuses a repeated request; otherwise calls `proceed`, at once or later. */
void idempotency_check(Request *request, Handler proceed);
