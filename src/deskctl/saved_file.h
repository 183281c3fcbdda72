/* An answer streamed into a local file. What was there stays until the new one is whole. */
#pragma once

#include <sys/types.h>

#include "api.h"

typedef struct SavedFile {
    const char *path; /* "-" is standard output */
    mode_t mode;      /* the most that it may allow */
    bool durable;     /* on disk before it takes the name */
} SavedFile;

/* GETs `route` into the file, and returns an exit status. An answer in JSON goes to `response` and makes no file. */
int saved_file_fetch(Command *command, const char *route, json_t *query, const SavedFile *file, Response *response);
