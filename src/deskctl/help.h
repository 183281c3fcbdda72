/* --help, written from the verb table. */
#pragma once

#include "verb.h"

/* Describes the command's verb, or else the verbs under its noun, or else all of them. */
void help_print(const Command *command);
