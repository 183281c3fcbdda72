/* A refusal's choices, as commands to paste. */
#pragma once

#include "verb.h"

/* Prints to stderr. `choices` may be NULL; the command's fields must be the request that was refused. */
void choices_print(const Command *command, const json_t *choices);
