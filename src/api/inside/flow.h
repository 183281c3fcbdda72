/* What the routes that carry a guest's bytes have in common. */
#pragma once

#include "../request.h"

/* Reads the parameters `path` and `user`. */
GuestFile flow_read_file(Fields *query);

/* A stream's `drained`: lets the guest send a full window again. */
void flow_acknowledge(Request *request);
/* A request's `stop`, when cancelling its call is all that there is to do. */
void flow_stop(Request *request, const Refusal *why);
/* Answers for a call on a file or a port that has failed. */
void flow_respond_error(Request *request, const Error *error);
