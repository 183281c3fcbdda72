/* Quotes, which runs have too. */
#pragma once

#include "verb.h"

/* Quotes the command's fields and prints the answer. Returns the exit status that the start itself would have. */
int quote_show(Command *command);

/* The same as a remark on stderr, and only if the start would pass. */
void quote_show_estimate(Command *command);
