/* An HTTP server on sd-event. It knows nothing of deskd, and no other module knows libmicrohttpd.
 *
 * Each request has an owner, who answers it exactly once, at once or later. While the owner is the one to move next,
 * the request stays valid even if its client has gone. No request is freed from inside a call on a request. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <systemd/sd-event.h>

#include <deskd/error.h>

enum {
    HTTP_URL_BYTES_MAX = 16000,
    HTTP_PARAMETERS_MAX = 128,
};

typedef struct HttpServer HttpServer;
typedef struct HttpRequest HttpRequest;

typedef enum HttpPhase {
    HTTP_WORKING,   /* the owner's turn: after the headers, and again after the body */
    HTTP_RECEIVING, /* the body is on its way to the owner */
    HTTP_STREAMING, /* the answer has begun, and the owner may push more of it */
    HTTP_ANSWERED,  /* the owner has nothing more to do */
} HttpPhase;

typedef struct HttpSettings {
    const char *certificate; /* PEM text, or NULL for plain HTTP */
    const char *key;
    int64_t connections_max;
    const int64_t *connections_per_source; /* read at each use */
    void *context;
    /* The headers have come. Returns the owner, which every other callback is given. */
    void *(*begin)(void *context, HttpRequest *request, const char *method, const char *path);
    /* The client has gone before the answer was whole. Runs at most once. Unless the phase is now HTTP_ANSWERED, the
     * owner must still answer, or end its stream. */
    void (*cancel)(void *owner);
    void (*release)(void *owner); /* the request is being freed */
} HttpSettings;

/* Fails with EINVAL if the certificate or its key is bad. */
int http_server_new(sd_event *event, const HttpSettings *settings, HttpServer **server, Error *error);
/* Each takes `fd`: a listening socket, of which a server has at most one, or a connected one. */
int http_server_listen(HttpServer *server, int fd, Error *error);
void http_server_add_connection(HttpServer *server, int fd, const struct sockaddr *address, socklen_t size);
/* These three accept NULL. A server may be freed only once it is settled: no request waits for its owner. */
void http_server_stop_listening(HttpServer *server);
bool http_server_is_settled(const HttpServer *server);
void http_server_free(HttpServer *server);

/* The other end of a connection. */
typedef struct HttpPeer {
    uint64_t family;
    uint64_t address; /* an IPv4 address, an IPv6 /64 or a uid */
    bool is_admin;    /* root or this process's user, on a Unix socket */
} HttpPeer;

HttpPeer http_peer(const HttpRequest *request);
HttpPhase http_phase(const HttpRequest *request);
/* NULL if it is absent. */
const char *http_header(const HttpRequest *request, const char *name);
/* What Content-Length says, or 0 without one. */
int64_t http_body_size(const HttpRequest *request);
/* Visits the query's parameters in order. Returns false instead if the URL is over one of the limits above. */
bool http_parameters(const HttpRequest *request,
                     void (*visit)(void *context, const char *name, const char *value, size_t size), void *context);

/* Says that the request has passed its route's checks. Its connection is then not dropped to make room for another, and
 * a body of any size is read to its end, since only then can the client be told of a failure. */
void http_trust(HttpRequest *request);

typedef struct HttpReceiver {
    /* Returns whether it wants more now. If not, http_receive_more asks for it. */
    bool (*data)(void *owner, const void *bytes, size_t size);
    void (*end)(void *owner);
} HttpReceiver;

/* Starts the body flowing. An answer may be given at any time, and the rest of the body is then dropped. */
void http_receive(HttpRequest *request, const HttpReceiver *receiver);
void http_receive_more(HttpRequest *request);

/* Answers with a copy of `bytes`. `content_type` is NULL if there is no body. */
void http_respond(HttpRequest *request, unsigned status, const char *content_type, const void *bytes, size_t size);
/* A 200 whose `bytes` last for ever, and so are not copied. */
void http_respond_static(HttpRequest *request, unsigned status, const char *content_type, const void *bytes,
                         size_t size);
/* Begins a 200 whose body comes in pieces. `size` is -1 if it is not known. `drained` runs whenever the client has
 * been given all that was pushed. */
void http_stream(HttpRequest *request, const char *content_type, int64_t size, void (*drained)(void *owner));
/* Answers 101 and makes the connection a stream in both directions. The client may end its side and go on reading. */
void http_upgrade(HttpRequest *request, const char *protocol, const HttpReceiver *receiver,
                  void (*drained)(void *owner));
/* Adds to the answer that one of those has just made. */
void http_add_header(HttpRequest *request, const char *name, const char *value);

/* Never refuses, so the owner holds back until the backlog has drained. */
void http_push(HttpRequest *request, const void *bytes, size_t size);
size_t http_backlog(const HttpRequest *request);
/* Unless the stream is `whole`, the connection is broken off so that the client can tell. If the answer was complete
 * already, this only breaks off an upgraded connection that is still sending its last bytes. */
void http_end(HttpRequest *request, bool whole);
