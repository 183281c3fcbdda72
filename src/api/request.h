/* What a handler is given: a request whose caller, target and fields have been checked. The handler answers it exactly
 * once (respond.h), at once or later. Until then it stays valid, even if the client has gone. */
#pragma once

#include <deskd/api.h>
#include <deskd/byte_queue.h>
#include <deskd/http.h>
#include <deskd/index.h>

#include "route.h"

struct Api {
    ApiParts parts;
    /* Each kind of socket has its own server, so that TCP cannot crowd out the operator. `remote` may be NULL. */
    HttpServer *local, *remote;
    bool has_tls;
    char url[URL_SIZE]; /* where a browser finds the remote server; empty without one */
    bool is_stopping;

    /* Of TrackedRequest. All are in `requests`, under the name "". A viewer's do not count as pending: they have
     * their grant's bound, and must not lock out its key. */
    Index requests, requests_by_key, pending_by_key, pending_by_workspace;
    /* Calls with no key are counted apart. Any web page can make those, and must not lock out its visitor's keys. */
    OriginBuckets wrong_keys, missing_keys;
    Index grants;  /* each under "", its token's hash and its desktop's id, which cannot be alike */
    Index viewers; /* requests that are not answered yet, by the hash of their grant's token */
    Index senders; /* by their grant's id, the longest silent first */
    struct SignInLink *links;
    Index viewers_by_workspace; /* of TrackedRequest */
    Index idempotency_keys;
    Index followers;               /* streams of events, by workspace */
    struct Follower *event_reader; /* tells those of new events, while there are any */
};

/* Stops a handler's work. Unless it answers or ends its stream, that is done for it. */
typedef void (*Cancel)(Request *request, const Refusal *why);

struct Request {
    Api *api;
    Supervisor *supervisor;
    HttpRequest *http;
    const Route *route;
    char argument[TITLE_SIZE], last_argument[TITLE_SIZE]; /* of the path; the same if it has only one */
    ByteQueue body_text;                                  /* until it is parsed */
    Fields query, body;
    void *job; /* the route's struct */
    Refusal refusal;

    /* Its key is the one that is charged: for a console or a viewer, that of whoever let them in. */
    Caller caller;
    char credential[ID_SIZE]; /* the key that was sent, which differs from that when it is a console's */
    Role role;

    Lease *target; /* NULL again once the client has gone */
    char target_id[ID_SIZE];
    bool uses_target;
    bool is_abandoned; /* the client has hung up, or has withdrawn the request */

    /* Set by a handler whose work can be stopped. Runs at most once, if the request is cut before its answer is whole.
     * A hang-up cuts it too, unless it `outlives_client`: then its `call` runs on, and its output is dropped. */
    Cancel cancel;
    bool outlives_client;
    SessionCall *call; /* its work inside the desktop */

    /* The memory that it holds, until it is freed. Its body and its answer are two parts of that, and `call` has more.
     */
    Charge charge;
    size_t body_bytes, answer_bytes;

    /* For the modules that handlers call. */
    const Receipt *receipt; /* to be committed with a success */
    const void *subject;    /* what that success shows, if not the supervisor's records */
    char *answer;           /* the text of that success, from its rendering until it is sent */
    Handler on_finish;
    struct Waking *waking;
    struct RecordedStep *step;
    IndexEntry as_viewer;
    struct Owned *owned;
};

/* Calls `release` on `pointer` when the request is freed, the latest first. Returns `pointer`. */
void *request_own(Request *request, void *pointer, void (*release)(void *pointer));
json_t *request_own_json(Request *request, json_t *json);
/* `size` zeroed bytes that last as long as the request. */
void *request_allocate(Request *request, size_t size);

typedef struct TrackedRequest {
    Request *request;
    IndexEntry entry;
} TrackedRequest;

/* Keeps the request in `index` until it is freed. Returns how many others are there under that name. */
int64_t request_track(Request *request, Index *index, const char *name);

const char *request_workspace(const Request *request);
/* Whether the caller is the operator and has named no workspace. */
bool request_spans_host(const Request *request);
int64_t request_now_ms(const Request *request);

void request_release_target(Request *request);
/* Says that the handler is through. An answer and the end of a stream both imply it. */
void request_finish(Request *request);
void request_free(void *owner);
