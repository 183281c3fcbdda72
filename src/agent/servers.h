/* The guest's own servers. A browser that waits for one of them is idle, but its page is not finished. */
#pragma once

#include "processes.h"

/* Calls `found` with each process that listens on a TCP port to which something is connected. */
void servers_in_use(const Processes *processes, void (*found)(void *context, pid_t pid), void *context);
