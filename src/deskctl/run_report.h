/* What came of a run. */
#pragma once

#include "api.h"

/* Prints the record `run`: its tasks with their rewards and cost, then what failed and why. Returns an exit status. */
int run_report(Command *command, const json_t *run);

/* How many of its tasks could not be prepared. */
size_t run_failed_tasks(const json_t *run);

/* Of a run or a task: "3/4". */
Cell cell_valid_episodes;
/* Of an episode's command or checker: "ran out of time". */
Cell cell_script_end;
