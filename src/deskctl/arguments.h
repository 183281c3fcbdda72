/* The command line and the environment. */
#pragma once

#include "verb.h"

/* Fills `command`, which points into `argv` and must be cleared whatever the outcome. Reading goes on past a mistake,
 * so that a later --json still decides how it is reported; `error` describes the first. */
int arguments_parse(int argc, char **argv, Command *command, Error *error);

/* Whether the option `name`, one that has no `field`, was given. */
bool command_has(const Command *command, const char *name);

void command_clear(Command *command);
