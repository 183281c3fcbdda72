/* Following a run to its end. */
#pragma once

#include "api.h"

/* From now on SIGINT or SIGTERM makes run_watch cancel its run. A second one ends deskctl at once. */
void run_cancel_on_interrupt(void);

/* Shows the progress of the record `run` on stderr, then its report. Returns the exit status for how it ended. */
int run_watch(Command *command, json_t *run);
