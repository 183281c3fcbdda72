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
    CURL *curl;
} Client;

typedef struct Response {
    long status;
    char *bytes; /* with a NUL after them */
    size_t size;
    json_t *json; /* NULL unless the body is a JSON object */
} Response;

#define AUTO_RESPONSE __attribute__((cleanup(response_clear)))

/* `fields` is an object or NULL: the query of a GET or DELETE, and otherwise the body. In a query, a member that is an
 * object gives one `member=NAME=VALUE` for each of its own. Succeeds whenever an answer came, whatever its status. */
int client_send(Client *client, const char *method, const char *path, json_t *fields, Response *response, Error *error);

void client_close(Client *client);

bool response_ok(const Response *response);
void response_clear(Response *response);
