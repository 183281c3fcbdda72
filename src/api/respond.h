/* The ways to answer a request. http_add_header may follow any of them. */
#pragma once

#include "request.h"
#include "show.h"

/* The view of a route that has an `answer` or an `item`. */
json_t *route_show(const Route *route, const void *subject);

/* A success: `subject` in the route's view, with the route's status. */
void respond(Request *request, const void *subject);
/* The handler of a route whose view needs only the request. */
void respond_with_request(Request *request);
/* The text of a success. It is rendered once, so that the client and the receipt get the same. */
const char *request_answer(Request *request, const void *subject);
void respond_text(Request *request, const char *answer);
void respond_bytes(Request *request, unsigned status, const char *content_type, const void *bytes, size_t size);
/* The route's file, or 404. A page may load and call nothing but this daemon. */
void respond_with_file(Request *request);
/* Ends a stream that http_stream or http_upgrade began. */
void respond_end(Request *request, bool whole);

void respond_problem(Request *request, Problem problem);
void respond_refusal(Request *request, const Refusal *refusal);
__attribute__((format(printf, 3, 4))) void respond_error(Request *request, RefusalCode code, const char *format, ...);
/* The workspace has no such desktop, run or whatever `noun` says. */
void respond_not_found(Request *request, const char *noun, const char *id);
/* Answers if the outcome is a refusal. */
bool respond_if_refused(Request *request, const Outcome *outcome);

/* For the supervisor: answers with its refusal, or else with its record, or all of them if the route lists. */
Reply reply_with_records(Request *request);
/* The same, but a success shows `subject`, which must last as long as the request. */
Reply reply_with(Request *request, const void *subject);
/* The `done` and the `answer` of those. The context is the request. */
void send_outcome(void *context, const Outcome *outcome);
const char *render_outcome(void *context, const Outcome *outcome);

/* Ends a request whatever it is doing: sending its body, waiting in the queue or on a guest, streaming or tunnelling.
 * It is answered with `why` if it still can be. One that has left the queue, or waits on the database, is left to get
 * its own answer. No request is freed from inside this call. */
void request_cut(Request *request, const Refusal *why);
/* Cuts each request that request_track has put there. */
void request_cut_all(const Index *index, const char *name, const Refusal *why);
/* For a handler that is about to set `cancel`. A hang-up or a stop that came before would never call that, so this then
 * answers and returns false. */
bool request_may_begin(Request *request);
