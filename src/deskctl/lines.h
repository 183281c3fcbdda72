/* A streamed answer, read line by line. */
#pragma once

#include "api.h"

/* Takes a line without its end. Returning false stops with errno's error. */
typedef bool LineTaker(void *context, const char *line);

/* Sends the command's fields, and returns an exit status when the answer ends. */
int lines_fetch(Command *command, const char *method, const char *path, const char *accept, LineTaker *take,
                void *context);
