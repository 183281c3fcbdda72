/* A desktop's network, between the API's one value and the options --network, --allow and --deny. The daemon judges
 * the rules themselves. */
#pragma once

#include <deskd/error.h>

#include "cell.h"

/* Replaces the members "network", "allow" and "deny" of `fields`, as those options leave them, with the API's
 * "network". Options that contradict each other are an error that says what to give. */
int network_join_options(json_t *fields, Error *error);

/* The reverse. */
void network_split_options(json_t *fields);

/* "none", "public", or "allow RULE,...; deny RULE,...", whose lists can be pasted after those options. */
Cell cell_network;
