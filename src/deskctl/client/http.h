/* HTTP to the daemon's socket, over one connection that is kept between requests. Prints nothing. */
#pragma once

#include <curl/curl.h>
#include <jansson.h>
#include <stdbool.h>

#include <deskd/error.h>

typedef struct Client {
    const char *socket;
    const char *key; /* these three may be NULL */
    const char *workspace;
    const char *idempotency_key;
    long timeout_ms; /* for each request; 0 waits for ever */
    long silence_ms; /* the same for each wait for more of an answer */
    /* If set, is called while the answer to the request for `path` is awaited: after a second, then ever less often. */
    void (*on_delay)(const struct Client *client, const char *path);
    CURL *curl;
} Client;

typedef struct Response {
    long status;
    curl_off_t retry_after; /* seconds */
    bool is_settled;        /* of a screenshot */
    int mode;               /* of a file, or -1 if the daemon does not say */
    char *bytes;            /* with a NUL after them */
    size_t size;
    json_t *json; /* NULL unless the body is a JSON object */
} Response;

#define AUTO_RESPONSE __attribute__((cleanup(response_clear)))

/* For bodies that are not made of fields, or are too large or too slow to hold in memory. */
typedef struct Transfer {
    FILE *upload;     /* if set, it is the body and `fields` are the query */
    const char *json; /* the same, for `json_size` bytes in memory, which can be sent again */
    size_t json_size;
    const char *accept; /* may be NULL */
    /* If set, takes a successful answer that is not JSON, as it comes. Returning false stops with errno's error. */
    bool (*receive)(void *context, const char *bytes, size_t size);
    void *context;
} Transfer;

/* `fields` is an object or NULL: the query of a GET or DELETE, and otherwise the body. In a query, a member that is an
 * object gives one `member=NAME=VALUE` for each of its own. `transfer` may be NULL. Succeeds whenever an answer came,
 * whatever its status. */
int client_transfer(Client *client, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                    Response *response, Error *error);

/* Asks for `path` as a byte stream, on a connection of its own, and returns its socket. `query` may be NULL. A refusal
 * is an error with the daemon's message. */
int client_upgrade(const Client *client, const char *path, json_t *query, Error *error);

bool response_ok(const Response *response);
void response_clear(Response *response);
