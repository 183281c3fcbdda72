/* One HTTP request, from its first byte to its answer.
 *
 * server.c reads it; dispatch.c finds its route, its caller and its target; the route's handler answers it, then or
 * later, exactly once. Until it is answered a Request stays valid, even if the client has gone. */
#pragma once

#include <microhttpd.h>
#include <sys/queue.h>

#include <deskd/api.h>
#include <deskd/guest.h>

#include "fields.h"

enum {
    JSON_BODY_MAX = 1 << 20,
    PATH_ARGUMENTS_MAX = 2,
};

typedef struct Request Request;
typedef void (*Handler)(Request *request);

typedef enum RouteFlags {
    /* The first path argument is the id of the request's target, which is in use until the answer. */
    ROUTE_DESKTOP = 1 << 0,
    ROUTE_STATE = 1 << 1,
    ROUTE_MAY_NOT_TOUCH = 1 << 2, /* takes ?touch=false; its handler answers at once */
    ROUTE_IDEMPOTENT = 1 << 3,    /* takes Idempotency-Key */
} RouteFlags;

typedef struct Route {
    const char *method;
    const char *path; /* "{name}" stands for one segment */
    Handler handle;
    unsigned flags;
} Route;

/* Ends with a route whose method is NULL. */
extern const Route routes[];

typedef struct Listener Listener;

struct Api {
    ApiParts parts;
    struct MHD_Daemon *http;
    sd_event_source *http_io;
    sd_event_source *http_timer;
    SLIST_HEAD(, Listener) listeners;
    TAILQ_HEAD(, Request) requests;
    bool stopping;
};

typedef enum Claim {
    CLAIM_NONE,
    CLAIM_AWAITED,
    CLAIM_HELD,
} Claim;

struct Request {
    TAILQ_ENTRY(Request) link;
    Api *api;
    Supervisor *supervisor;
    const Route *route;
    char arguments[PATH_ARGUMENTS_MAX][TITLE_SIZE];
    Workspace *workspace;
    Resource *target; /* NULL again once the client has gone */
    bool uses_target;
    Fields body;
    Fields query;
    Refusal refusal;

    /* What a handler keeps while it waits; freed with the request, after `clear_job` if that is set. */
    void *job;
    void (*clear_job)(void *job);
    GuestCall *guest_call; /* the one that it waits for */

    /* idempotency.c */
    Receipt receipt;
    Claim claim;
    char *answer;

    /* server.c */
    struct MHD_Connection *connection;
    char *upload;
    size_t upload_size;
    sd_event_source *hangup_watch; /* set while the connection is suspended */
    bool suspended;
    struct MHD_Response *response;
    unsigned status;
};

/* server.c */

/* Takes `fd`, a connected socket. */
void server_add_connection(Api *api, int fd, const struct sockaddr *address, socklen_t size);
/* NULL if absent. */
const char *request_header(const Request *request, const char *name);
int request_socket(const Request *request);
/* Answers the request. Takes `response`. */
void request_send(Request *request, unsigned status, struct MHD_Response *response);

/* listener.c */

void listeners_close(Api *api);

/* dispatch.c */

/* On the headers alone: finds the route and the caller, or answers. */
void request_route(Request *request, const char *method, const char *path);
/* With the whole body: runs the handler, or answers. */
void request_dispatch(Request *request);
/* The part of that after the idempotency key has been dealt with. */
void request_proceed(Request *request);
/* For a handler that has read all its fields: true if they are good, or else answers with the mistake. */
bool request_is_valid(Request *request);
void request_release_target(Request *request);
/* Sets `request->job` to `size` zeroed bytes. */
void *request_new_job(Request *request, size_t size, void (*clear)(void *job));

/* lookup.c */

/* Calls `found` with the caller's live resource of that kind, or answers 404 or 410. */
void request_look_up(Request *request, Kind kind, const char *id, void (*found)(Request *request, Resource *resource));
/* Once the database has all that happened so far, runs `work` on the request's job, then `done` or a 503. */
void request_read(Request *request, ReadLane lane, ReadWork work, Handler done);
/* The running target's machine, or the channel to its guest; or NULL, having answered. */
const char *request_machine(Request *request);
Guest *request_guest(Request *request);

/* idempotency.c */

/* Replays or refuses a repeated request; otherwise calls request_proceed, then or later. */
void idempotency_check(Request *request);
void idempotency_release(Request *request);

/* respond.c */

/* Takes `body`. */
void respond_json(Request *request, unsigned status, json_t *body);
void respond_bytes(Request *request, unsigned status, const char *content_type, const void *bytes, size_t size);
/* Sends JSON text: with 201 on a route that takes an idempotency key, which is one that makes something, else 200. */
void respond_answer(Request *request, const char *answer);
/* `gone` is the record that a REFUSAL_GONE is about. */
void respond_refusal(Request *request, const Refusal *refusal, const Record *gone);
__attribute__((format(printf, 3, 4))) void respond_error(Request *request, RefusalCode code, const char *format, ...);
/* For a failure of the target's guest or machine. */
void respond_guest_error(Request *request, const Error *error);

/* Replies that answer with the outcome's one record, or with all its records as {items}. */
Reply reply_with_record(Request *request);
Reply reply_with_items(Request *request);
/* Answers if the outcome is a refusal. */
bool respond_if_refused(Request *request, const Outcome *outcome);
