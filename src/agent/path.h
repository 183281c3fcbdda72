/* The file that a request names, reached with the rights of the user that it names. */
#pragma once

#include <jansson.h>

#include <deskd/error.h>

/* `path` is absolute, or starts from `home` with or without "~/". For the caller to free. */
char *path_absolute(const char *path, const char *home);

/* Runs `use` on the absolute path, and returns what it does. For that long the agent has only that user's rights to
 * files, and what it creates is that user's. */
int path_use(const json_t *request, int (*use)(const char *path, void *context, Error *error), void *context,
             Error *error);

/* Like error_from_errno for "cannot VERB PATH", with the code that tells the host whose fault it is. */
int path_error(Error *error, const char *verb, const char *path);
