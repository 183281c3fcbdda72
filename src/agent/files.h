/* What the verbs on files and those on folders share. */
#pragma once

#include <jansson.h>

#include <deskd/error.h>

#include "account.h"

/* The user that the request names, as account_find gives it. */
const Account *path_account(const json_t *request, Error *error);

/* Runs `use` on the absolute path that the request names, and returns what it does. For that long the agent has only
 * the rights to files of the user that the request names, and what it creates is that user's. */
int path_use(const json_t *request, int (*use)(const char *path, void *context, Error *error), void *context,
             Error *error);

/* Like error_from_errno for "cannot VERB PATH", with the code that tells the host whose fault it is. */
int path_error(Error *error, const char *verb, const char *path);

/* Makes the folders that are missing above the last name in `path`. */
int path_make_folders(char *path, Error *error);
