/* Quotes and cut lifetimes, which runs and states have too. */
#pragma once

#include "verb.h"

#define CUT_REASON "the longest that the workspace allows"

/* The daemon silently cuts a ttl to the workspace's maximum. These say so, or the early end is a surprise. */
Printer notice_if_cut;
Printer print_lease_id;

/* Quotes the command's fields and prints the answer. Returns the exit status that the start itself would have. */
int quote_show(Command *command);

/* The same as a remark on stderr, and only if the start would pass. */
void quote_show_estimate(Command *command);
