/* A task file is the body of POST /v1/runs. Only its form is checked here: the daemon judges its fields. */
#pragma once

#include <jansson.h>

#include <deskd/error.h>

/* Gives the run for the caller to release. One that has no name gets the file's, without its extension. */
int task_file_read(const char *path, json_t **run, Error *error);
