/* A call whose work a copy of the agent does as a user, so that the agent goes on serving. The call's data is the
 * child's stdin, in both directions. */
#pragma once

#include "account.h"
#include "relay.h"

/* It is the first member of its verb's state, which is also the context of `work`. */
typedef struct Child {
    Relay relay;
    Error *outcome; /* in memory that the child shares. The call fails with it, unless `work` sets its code to 0 */
} Child;

/* Before anything that may fail the call. */
void child_prepare(Child *child, Call *call);
/* Starts `work` with `output`, or else the call's data, as its stdout. Fails the call if it cannot. */
void child_start(Child *child, const Account *account, int output, void (*work)(void *context));
/* The same with the variables that a command of `user` would have, and `additions`, which may be NULL. */
void child_start_in_session(Child *child, const char *user, const json_t *additions, void (*work)(void *context));
/* A child that is still at work finds its socket closed, and stops. */
void child_clear(void *state);
