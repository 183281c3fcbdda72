/* The real API, supervisor and store on one thread, over a database in memory, a clock that is moved by hand, machines
 * that start at once, and guests that never answer. */
#pragma once

#include <deskd/api.h>

/* Once for the process. */
void world_open(void);
/* Once, before any time has passed: restarts the daemon, and makes that the moment to rewind to. */
void world_mark(void);
/* Whether anything was committed, time passed or a random number was drawn since that moment. */
bool world_has_changed(void);
/* Checks that the daemon can start from what it has stored, then goes back to that moment. */
void world_rewind(void);

/* Runs the event loop until nothing is left to do. */
void world_settle(void);
void world_wait(int64_t seconds);
/* Stops the daemon's parts and makes them again from the database. */
void world_restart(void);

/* A new connection, as the operator. */
int world_connect(void);
