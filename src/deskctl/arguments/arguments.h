/* The command line. It is read, described and written back, all from the verbs' rows. */
#pragma once

#include "verbs/table.h"

extern const Option GLOBAL_OPTIONS[];

/* Fills `command` from `argv`, into which it points, and from the environment. Exits at the first mistake, but only
 * after reading the whole line, so that a later --json still decides how it is reported. */
void arguments_parse(int argc, char **argv, Command *command);

/* Describes the command's verb, or else the verbs under its noun, or else all of them. */
void help_print(const Command *command);

/* Prints the choices of the command's refusal to stderr, as commands to paste. Its fields must still be the request
 * that was refused. */
void choices_print(const Command *command);
