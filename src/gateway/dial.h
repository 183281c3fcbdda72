/* Connects from the host to a target that has been allowed: resolves it, judges each address, and dials those that
 * pass, directly or through the proxy. */
#pragma once

#include <deskd/network.h>

typedef struct Dial Dial;
/* `fd` is the connected socket, or else -1 and `verdict` says why. The dial is over, but not freed. */
typedef void (*DialDone)(void *context, int fd, Verdict verdict);

/* Before the gateway is confined. */
int dial_prepare(Error *error);

/* `target` must outlive the dial. */
Dial *dial_new(Target target, DialDone done, void *context);
/* `done` may run, and free the dial, before this returns. */
void dial_begin(Dial *dial);
/* What the present rules say of the address that it has reached. */
Verdict dial_judge_again(const Dial *dial);
void dial_free(Dial *dial);
