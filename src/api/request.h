/* One HTTP request, from its first byte to its answer.
 *
 * exchange.c reads it; dispatch.c finds its route, its caller and its target; the route's handler answers it, then or
 * later, exactly once. Until it is answered a Request stays valid, even if the client has gone. */
#pragma once

#include <microhttpd.h>
#include <sys/queue.h>

#include <deskd/api.h>
#include <deskd/byte_queue.h>
#include <deskd/embedded.h>

#include <deskd/fields.h>

enum {
    JSON_BODY_MAX = 1 << 20,
    URL_BYTES_MAX = 16000,
    PARAMETERS_MAX = 128,
    PATH_ARGUMENTS_MAX = 2,
    SECRET_SIZE = 80,
    SIGN_IN_LINKS_MAX = 256,
    SIGN_IN_LINKS_PER_WORKSPACE = 8,
};

typedef struct Request Request;
typedef void (*Handler)(Request *request);

typedef enum RouteFlags {
    /* The first path argument is the id of the request's target, which is in use until the answer. */
    ROUTE_DESKTOP = 1 << 0,
    ROUTE_STATE = 1 << 1,
    ROUTE_MAY_NOT_TOUCH = 1 << 2, /* takes ?touch=false, and then has its target only until the handler returns */
    ROUTE_IDEMPOTENT = 1 << 3,    /* takes Idempotency-Key */
    ROUTE_UPLOAD = 1 << 4,        /* its handler runs on the headers alone, and reads the body with upload_accept */
    ROUTE_PUBLIC = 1 << 5,        /* needs no key, and has no workspace */
    ROUTE_MEMBER = 1 << 6,        /* open to members and owners */
    ROUTE_OWNER = 1 << 7,
    ROUTE_METRICS = 1 << 8,
    ROUTE_REMEDY = 1 << 9,  /* an owner needs it to stop a runaway, so the workspace's rate does not hold it up */
    ROUTE_REPORT = 1 << 10, /* never counts as use of its target; its handler answers at once */
    ROUTE_CLOSES = 1 << 11, /* neither the workspace's rate nor pending requests hold it up */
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
typedef struct Grant Grant;
typedef struct Follower Follower;

/* The other end of a connection. */
typedef struct Peer {
    TAILQ_ENTRY(Peer) link;
    int fd;
    Origin origin;
    bool is_operator; /* if it sends no key */
    bool is_at_work;  /* a known caller's request has reached its handler */
    bool is_dropped;
    bool has_huge_url; /* in its current request */
} Peer;

typedef struct SignInLink {
    char token[49];
    Role role;
    char key[ID_SIZE];
    char workspace[NAME_SIZE];
    int64_t expires_at_ms;
} SignInLink;

/* One instance of libmicrohttpd. Each kind of socket has its own, so that TCP cannot crowd out the operator. */
typedef struct Server {
    Api *api;
    struct MHD_Daemon *http; /* NULL if it is not in use */
    sd_event_source *io;
    sd_event_source *timer;
    bool has_tls;
    int64_t connections_max;
    TAILQ_HEAD(, Peer) peers; /* oldest first */
} Server;

struct Api {
    ApiParts parts;
    Server local;
    Server remote;
    char url[URL_SIZE]; /* where a browser finds the remote server; empty without one */
    SLIST_HEAD(, Listener) listeners;
    TAILQ_HEAD(, Request) requests;
    TAILQ_HEAD(, Grant) grants;
    LIST_HEAD(, Follower) followers;
    SignInLink links[SIGN_IN_LINKS_MAX];
    OriginBuckets wrong_keys;
    OriginBuckets missing_keys;
    bool stopping;
};

typedef struct UploadHandlers {
    /* Returns whether it wants more now. If not, upload_resume asks for it. */
    bool (*data)(Request *request, const void *bytes, size_t size);
    Handler end; /* the body is whole */
} UploadHandlers;

typedef struct Stream {
    bool is_open; /* the handler may push */
    bool is_whole;
    ByteQueue backlog;
    Handler drained;
} Stream;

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
    char key[ID_SIZE];        /* the id of the caller's key, or of the one behind its grant; empty for the operator */
    char credential[ID_SIZE]; /* the key that was sent, which differs from that when it is a console's */
    Role role;
    bool is_abandoned; /* the client has hung up */
    char target_id[ID_SIZE];
    Resource *target; /* NULL again once the client has gone */
    bool uses_target;
    Fields body;
    Fields query;
    Refusal refusal;
    json_t *choices; /* to go with a refusal; may be NULL */
    Audit audit;

    /* What a handler keeps while it waits; freed with the request, after `clear_job` if that is set. */
    void *job;
    void (*clear_job)(void *job);
    SessionCall *call; /* the one that it waits for */
    /* Set by a handler whose work is no use without its client. It runs at most once, after `call` has been
     * cancelled, if the client hangs up or the request is cut before the handler is through. The handler then lets go
     * of the request for good; at most it ends its stream with some last words. */
    void (*stop)(Request *request, const Refusal *why);

    /* idempotency.c */
    Receipt receipt;
    Claim claim;
    char *answer;

    /* exchange.c, stream.c */
    Server *server;
    struct MHD_Connection *connection;
    char *upload;
    size_t upload_size;
    const UploadHandlers *upload_handlers;
    bool body_has_begun;
    bool is_dispatched;
    sd_event_source *hangup_watch; /* set while the connection is suspended */
    bool suspended;
    struct MHD_Response *response;
    unsigned status;
    bool outlasts_response; /* a stream or an upgrade, which is at work until request_finish */
    Stream stream;
};

/* server.c */

/* `certificate` and `key` are PEM text, or NULL for plain HTTP. */
int server_open(Server *server, Api *api, const char *certificate, const char *key, Error *error);
/* Takes `fd`, a connected socket. */
void server_add_connection(Server *server, int fd, const struct sockaddr *address, socklen_t size);
/* libmicrohttpd notices nothing that is done to it from outside its callbacks, so this must follow. */
void server_wake(Server *server);

/* exchange.c */

/* libmicrohttpd's callbacks, for a Server. */
void *exchange_bound_url(void *server, const char *url, struct MHD_Connection *connection);
enum MHD_Result exchange_advance(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                                 const char *version, const char *upload, size_t *upload_size, void **state);
void exchange_free(void *server, struct MHD_Connection *connection, void **state, enum MHD_RequestTerminationCode how);
void exchange_suspend(Request *request);
void exchange_resume(Request *request);

/* NULL if absent. */
const char *request_header(const Request *request, const char *name);
int request_socket(const Request *request);
/* Whether it came over TCP. */
bool request_is_remote(const Request *request);
/* Answers the request. Takes `response`. */
void request_send(Request *request, unsigned status, struct MHD_Response *response);
/* Says that the handler is through. An ordinary answer and the end of a stream both imply it. */
void request_finish(Request *request);
/* Ends a request whatever it is doing: sending its body, waiting on a guest, streaming or tunnelling. It is answered
 * with `why` if it still can be. One that has left the queue, or waits on the database, is left to get
 * its own answer. No request is freed from inside this call. */
void request_cut(Request *request, const Refusal *why);

/* Starts the body of a ROUTE_UPLOAD flowing, in the handler or later. Set `stop` first. An answer may be given at any
 * time, and the rest of the body is then dropped. */
void upload_accept(Request *request, const UploadHandlers *handlers);
void upload_resume(Request *request);

/* stream.c: an answer whose body comes in pieces. Set `stop` first. */

/* A response for request_send. `size` is -1 if it is not known. `drained`, which may be NULL, runs whenever the client
 * has been given all that was pushed. */
struct MHD_Response *stream_new(Request *request, const char *content_type, int64_t size, Handler drained);
/* Never refuses, so a handler holds back while `request->stream.backlog.size` is large. */
void stream_push(Request *request, const void *bytes, size_t size);
/* Unless the body is `whole`, the connection is broken off so that the client can tell. */
void stream_end(Request *request, bool whole);

/* listener.c */

/* Takes `fd`, a listening socket. */
int listener_add(Server *server, int fd, Error *error);
void listeners_close(Api *api);

/* remote.c */

/* Whether the Host header names this daemon, and not some site that has pointed its name at our address. */
bool request_names_this_host(const Request *request);

/* peers.c */

/* libmicrohttpd's callback, for a Server. */
void peers_track(void *context, struct MHD_Connection *connection, void **state,
                 enum MHD_ConnectionNotificationCode what);
Peer *request_peer(const Request *request);

/* auth.c. The checks fill `request->refusal` when they return false. */

/* Finds the caller's key and role, and for a member or an owner the workspace. */
bool request_authenticate(Request *request);
/* The rates, then the role. */
bool request_authorize(Request *request);
/* For a request that has waited since: true if its key is still valid, or else answers. */
bool request_key_holds(Request *request);
Caller request_caller(const Request *request);
/* Whether the caller is the operator and has named no workspace. */
bool request_spans_host(const Request *request);
/* Gives `key` its id and the hash of a new secret. */
void secret_new(KeyRecord *key, char secret[SECRET_SIZE]);
/* Ends all that is in progress under a key. */
void auth_end_key(void *context, const char *key);

/* routes/events.c */

/* Has every event stream read on. */
void events_catch_up(void *api);

/* assets.c */

/* Answers with the file `name` from `files`, or 404. A page may load and call nothing but this daemon. */
void respond_asset(Request *request, const Embedded *files, const char *name);

/* inside/grants.c */

/* Drops the grants made with the key of that id, or all of them if `key` is NULL. */
void grants_drop(Api *api, const char *key);

/* dispatch.c */

/* On the headers alone: finds the route and the caller, or answers. */
void request_route(Request *request, const char *method, const char *path);
/* With the whole body: runs the handler, or answers. */
void request_dispatch(Request *request);
/* The part of that after the idempotency key has been dealt with. */
void request_proceed(Request *request);
/* For a handler that has read all its fields: true if they are good, or else answers with the mistake. */
bool request_is_valid(Request *request);
/* Runs `handle` on `target`, which is kept from going idle until the handler is through if the request `uses` it. */
void request_take_target(Request *request, Resource *target, bool uses, Handler handle);
void request_release_target(Request *request);
/* Sets `request->job` to `size` zeroed bytes. */
void *request_new_job(Request *request, size_t size, void (*clear)(void *job));

/* lookup.c */

/* Calls `found` with the caller's live resource of that kind, or answers 404 or 410. */
void request_look_up(Request *request, Kind kind, const char *id, void (*found)(Request *request, Resource *resource));
/* Once the database has all that happened so far, runs `work` on the request's job, then `done` or a 503. */
void request_read(Request *request, ReadLane lane, ReadWork work, Handler done);
/* The running target's machine; or NULL, having answered. */
const char *request_machine(Request *request);

/* idempotency.c */

/* Replays or refuses a repeated request; otherwise calls request_proceed, then or later. */
void idempotency_check(Request *request);
void idempotency_release(Request *request);

/* respond.c */

/* For request_send. The bytes are copied. */
struct MHD_Response *response_new(const char *content_type, const void *bytes, size_t size);
/* Takes `body`. */
void respond_json(Request *request, unsigned status, json_t *body);
void respond_bytes(Request *request, unsigned status, const char *content_type, const void *bytes, size_t size);
/* Sends JSON text: with 201 on a route that takes an idempotency key, which is one that makes something, else 200. */
void respond_answer(Request *request, const char *answer);
/* `gone` is the record that a REFUSAL_GONE is about. */
void respond_refusal(Request *request, const Refusal *refusal, const Record *gone);
__attribute__((format(printf, 3, 4))) void respond_error(Request *request, RefusalCode code, const char *format, ...);
/* The body of such an answer. */
json_t *render_refusal(const Request *request, const Refusal *refusal, const Record *gone);

/* Replies that answer with the outcome's one record, or with all its records as {items}. */
Reply reply_with_record(Request *request);
Reply reply_with_items(Request *request);
/* For any other answer. `answer` must give the same text each time, and keep it in `request->answer`. */
Reply reply_with_answer(Request *request, void (*done)(void *request, const Outcome *outcome),
                        const char *(*answer)(void *request, const Outcome *outcome));
const char *refusal_code_name(RefusalCode code);
/* Answers if the outcome is a refusal. */
bool respond_if_refused(Request *request, const Outcome *outcome);
