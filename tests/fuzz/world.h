/* The real API, supervisor and store on one thread, over a database in memory, a clock that is moved by hand, machines
 * that start at once, and guests that never answer. */
#pragma once

#include <deskd/api.h>

void world_open(void);
void world_close(void);

/* Runs the event loop until nothing is left to do. */
void world_settle(void);
void world_wait(int64_t seconds);
/* Stops the daemon's parts and makes them again from the database. */
void world_restart(void);

/* A new connection, as the operator. */
int world_connect(void);
