/* Calls to the API as verbs make them. Each returns an exit status and has reported any failure; `fields` and
 * `transfer` are as for client_transfer. */
#pragma once

#include <sys/types.h>

#include "command.h"

enum {
    ROUTE_SIZE = 128
};

/* A set of these says what an operand may be. */
enum {
    DESKTOP = 1 << 0,
    STATE = 1 << 1,
    IMAGE = 1 << 2,
    WORKSPACE = 1 << 3,
    RUN = 1 << 4,
    KEY = 1 << 5,
};

/* Writes the route of what `name` names, followed by `suffix`. Only names that are safe in a URL pass. */
int resource_route(Command *command, int kinds, const char *name, const char *suffix, char route[ROUTE_SIZE]);

/* For an answer in JSON. The caller releases `*answer`, whatever the outcome. */
int api_fetch(Command *command, const char *method, const char *path, json_t *fields, json_t **answer);

/* The same for a GET, with a list followed to its end. `query` must be an object, and is changed. */
int api_fetch_list(Command *command, const char *path, json_t *query, json_t **answer);

/* For any answer. The caller clears `response`, which holds the API's error after a refusal. */
int api_transfer(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                 Response *response);

/* For a caller that expects some refusals: client_transfer with the command's patience. Reports no failure. */
int api_try(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
            Response *response, Error *error);

/* Takes a line without its end. Returning false stops with errno's error. */
typedef bool LineTaker(void *context, const char *line);

/* Sends the command's fields, and returns when the streamed answer ends. */
int api_fetch_lines(Command *command, const char *method, const char *path, const char *accept, LineTaker *take,
                    void *context);

typedef struct SavedFile {
    const char *path; /* "-" is standard output */
    mode_t mode;      /* the most that it may allow */
    bool durable;     /* on disk before it takes the name */
} SavedFile;

/* GETs `route` into the file. What was there stays until the new one is whole. An answer in JSON goes to `response`
 * and makes no file. */
int api_fetch_file(Command *command, const char *route, json_t *query, const SavedFile *file, Response *response);
