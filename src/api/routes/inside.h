/* What the routes that work inside a desktop have in common. */
#pragma once

#include "../lookup.h"

/* True if the target is ready and not frozen, or else answers. The context of the session's calls is the request, which
 * keeps the one that it starts in `call`. A cut cancels that. */
bool inside_open(Request *request, Session *session);
/* The same for a screenshot, which a frozen desktop gives too. */
bool inside_open_screen(Request *request, Session *session);
void inside_cancel(Request *request, const Refusal *why);

/* Why a call failed: its own refusal, unless the desktop has ended meanwhile. */
Problem inside_problem(Request *request, const SessionResult *result);
bool respond_if_failed(Request *request, const SessionResult *result);

/* A stream's `drained`: lets the guest send a full window again. */
void inside_acknowledge(void *request);
/* Passes what the client sends on to the request's call, whose `drained` is the function. */
extern const HttpReceiver inside_receiver;
void inside_receive_more(void *request);
