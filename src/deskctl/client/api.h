/* Calls to the API as verbs make them. On a failure each reports it and ends deskctl, but for those named api_try.
 * `fields` and `transfer` are as for client_transfer. The caller frees what they return. */
#pragma once

#include <sys/types.h>

#include "command.h"

/* A set of these says what an operand may be. */
enum {
    DESKTOP = 1 << 0,
    STATE = 1 << 1,
    IMAGE = 1 << 2,
    WORKSPACE = 1 << 3,
    RUN = 1 << 4,
    KEY = 1 << 5,
    ASIDE = 1 << 6,
    EPISODE = 1 << 7,
};

/* Checks that `name` can name one of `kinds`, which makes it safe in a URL. Returns its collection in static text, such
 * as "desktops". */
const char *resource_check(Command *command, int kinds, const char *name);

/* For any answer. The caller clears `response`. */
void api_transfer(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                  Response *response);

/* For an answer in JSON. One without a body gives an empty object. */
json_t *api_fetch(Command *command, const char *method, const char *path, json_t *fields);

/* The same for a GET, with a list followed to its end. `query` must be an object, and is changed. */
json_t *api_fetch_list(Command *command, const char *path, json_t *query);

/* Like api_fetch_list, for a list too long to hold. `take` may make requests. */
typedef void ItemTaker(void *context, json_t *item);
void api_fetch_each(Command *command, const char *path, json_t *query, ItemTaker *take, void *context);

/* Like api_transfer and api_fetch, but a failure returns false and is left in response->json for failure_report. */
bool api_try_transfer(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                      Response *response);
bool api_try_fetch(Command *command, const char *method, const char *path, json_t *fields, Response *response);

/* Takes a line without its end. Returning false stops with errno's error. */
typedef bool LineTaker(void *context, const char *line);

/* Sends the command's fields, and returns when the streamed answer ends. */
void api_fetch_lines(Command *command, const char *method, const char *path, const char *accept, LineTaker *take,
                     void *context);

typedef struct SavedFile {
    const char *path;   /* "-" is standard output */
    mode_t mode;        /* the most that it may allow, of the source's, the old file's or the umask's */
    bool durable;       /* on disk before it takes the name */
    bool replaces_link; /* a link at `path` is not followed */
    bool refuses_terminal;
} SavedFile;

/* GETs `path` into the file, and returns NULL. What was there stays until the new one is whole. An answer in JSON is
 * returned instead, and makes no file. */
json_t *api_fetch_file(Command *command, const char *path, json_t *query, const SavedFile *file);
