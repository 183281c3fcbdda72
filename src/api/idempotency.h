/* Idempotency-Key. The requests under one key take turns. Each looks for a receipt, and gives that answer again; or
 * finds none, because it is the first or the earlier ones failed, and so runs. The supervisor commits a receipt
 * together with the success that it describes.
 *
 * A client that gives up on a request repeats it with Idempotency-Withdraw, to learn what it must close. Such a repeat
 * takes the first out of the queue, and never runs itself. */
#pragma once

#include "request.h"

extern const Field idempotency_headers[];

/* Replays or refuses a repeated request; otherwise calls `proceed`, at once or later. */
void idempotency_check(Request *request, Handler proceed);
