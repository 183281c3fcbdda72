#pragma once

#include <microhttpd.h>

#include <deskd/byte_queue.h>
#include <deskd/http.h>
#include <deskd/index.h>

typedef struct Connection {
    HttpPeer peer;
    int fd;
    char source[40]; /* the peer as a name in an index */
    IndexEntry of_source, idle_of_source, idle;
    bool has_huge_url; /* in its current request */
} Connection;

struct HttpServer {
    HttpSettings settings;
    sd_event *event;
    struct MHD_Daemon *daemon;
    sd_event_source *io, *timer, *listener;
    bool is_out_of_descriptors;

    /* libmicrohttpd does not watch a suspended connection, so this epoll descriptor does. */
    int hangups_fd;
    sd_event_source *hangups;
    size_t suspended_count;

    /* Connections that have not been dropped. An idle one has no trusted request; under "" are those of any source. */
    int64_t connection_count;
    Index by_source, idle;
};

struct HttpRequest {
    HttpServer *server;
    struct MHD_Connection *handle;
    Connection *connection;
    void *owner;
    HttpPhase phase;
    bool is_trusted, is_suspended, has_gone;

    const HttpReceiver *receiver;
    bool body_has_begun, is_paused;
    size_t body_received;

    struct MHD_Response *response;
    unsigned status;
    ByteQueue backlog;
    bool is_broken_off;
    void (*drained)(void *owner);

    /* Of an upgraded connection. `pump` moves its bytes, which libmicrohttpd no longer does. */
    void (*pump)(HttpRequest *request);
    struct MHD_UpgradeResponseHandle *upgrade;
    sd_event_source *io, *linger;
};

/* libmicrohttpd notices nothing that is done to it from outside its callbacks, so it must be run again after that. */
static inline void server_run_after(HttpServer *server, uint64_t usec)
{
    sd_event_source_set_time_relative(server->timer, usec);
    sd_event_source_set_enabled(server->timer, SD_EVENT_ONESHOT);
}

/* libmicrohttpd's callbacks. */
void connection_track(void *context, struct MHD_Connection *handle, void **state,
                      enum MHD_ConnectionNotificationCode what);
void *exchange_bound_url(void *context, const char *url, struct MHD_Connection *handle);
enum MHD_Result exchange_advance(void *context, struct MHD_Connection *handle, const char *path, const char *method,
                                 const char *version, const char *body, size_t *body_size, void **state);
void exchange_free(void *context, struct MHD_Connection *handle, void **state, enum MHD_RequestTerminationCode how);

void connection_set_idle(HttpServer *server, Connection *connection, bool is_idle);
/* Takes `response`. */
void exchange_set_response(HttpRequest *request, HttpPhase phase, unsigned status, const char *content_type,
                           struct MHD_Response *response);
/* Tells the owner that the client has gone, unless the answer is whole. `phase` is the one that the owner then sees. */
void exchange_lose_client(HttpRequest *request, HttpPhase phase);
