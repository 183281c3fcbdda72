/* What the routes that work inside a desktop have in common. */
#pragma once

#include "../request.h"

/* For a handler that has read all its fields: true if they are good and its target is ready, or else answers. The
 * context of the session's calls is the request. */
bool request_session(Request *request, Session *session);

/* Puts a call's failure in `request->refusal`, and returns the record that it is about if the desktop is gone. */
const Record *request_take_failure(Request *request, const SessionResult *result);
bool respond_if_failed(Request *request, const SessionResult *result);

/* A stream's `drained`: lets the guest send a full window again. */
void call_acknowledge_all(Request *request);
/* A request's `stop`, when cancelling its call is all that there is to do. */
void call_stop(Request *request, const Refusal *why);
