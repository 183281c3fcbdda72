/* Calls to the API as verbs make them. Each returns an exit status and has reported any failure; `fields` are as for
 * client_send. */
#pragma once

#include "output.h"

/* Shows a successful answer to people. */
typedef void Printer(const Command *command, const json_t *answer);

/* Sends the command's fields, then prints the answer: as it is with --json, otherwise through `print` if not NULL.
 * A list is followed to its end and shown as one answer. */
int api_show(Command *command, const char *method, const char *path, Printer *print);

/* Like api_show for a GET whose `items` make a table. */
int api_list(Command *command, const char *path, const Column *columns);

/* Prints nothing on success. The caller releases `*answer`, whatever the outcome. */
int api_fetch(Command *command, const char *method, const char *path, json_t *fields, json_t **answer);

/* The same for a GET, with a list followed to its end. `query` must be an object, and is changed. */
int api_fetch_list(Command *command, const char *path, json_t *query, json_t **answer);

/* For an answer that need not be JSON. The caller clears `response`, which holds the API's error after a refusal. */
int api_fetch_bytes(Command *command, const char *method, const char *path, json_t *fields, Response *response);

/* The same through client_transfer. */
int api_transfer(Command *command, const char *method, const char *path, json_t *fields, const Transfer *transfer,
                 Response *response);

/* For a caller that expects some refusals: client_send with the command's patience. Reports no failure. */
int api_try(Command *command, const char *method, const char *path, Response *response, Error *error);
