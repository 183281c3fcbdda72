/* How a run is going, and what came of it. */
#pragma once

#include "verb.h"

/* Prints a run: its tasks with their rewards and cost, then what failed and why. */
Printer run_report;

/* From now on SIGINT or SIGTERM makes run_watch cancel its run. A second one ends deskctl at once. */
void run_cancel_on_interrupt(void);

/* Shows the progress of the record `run` on stderr, then its report. Returns the exit status for how it ended. */
int run_watch(Command *command, json_t *run);

Cell cell_valid_episodes; /* of a run or a task: "3/4" */
Cell cell_unscored;       /* of either: how many of those valid ones have no reward; NULL if all have */
Cell cell_script_end;     /* of an episode's command or checker: "ran out of time" */
