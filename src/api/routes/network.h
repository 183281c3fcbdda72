/* A desktop's network, in forms. */
#pragma once

#include "../respond.h"

/* Reads the body's "network" into a Network, and leaves that as it was if there is none. */
void network_read(Request *request, Fields *body, void *network);

#define NETWORK CUSTOM(network_read, show_network)
