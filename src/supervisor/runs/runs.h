/* Runs. They are a client of leases: they start, score and close desktops, and listen to what becomes of them. */
#pragma once

#include "../leases/leases.h"

void runs_open(Supervisor *supervisor);
void runs_close(Supervisor *supervisor);
/* Takes what is its own among the changes of store_load, after leases_load has. */
void runs_load(Supervisor *supervisor, const Change *change);
/* Has every run looked at again. With `is_start_up`, their idle time begins anew: no worker could claim meanwhile. */
void runs_look_again(Supervisor *supervisor, bool is_start_up);
/* Cancels the workspace's runs whose key has been revoked. */
void runs_follow_account(Supervisor *supervisor, const Workspace *workspace);

/* Returns whether a claim with this reply context was waiting. */
bool claims_withdraw(Supervisor *supervisor, const void *context, const Refusal *why);
/* A run that is running and has a task on that image, or NULL. */
const RunRecord *runs_find_on_image(const Supervisor *supervisor, const char *image);

/* TIMER_RUNS */
void runs_advance(Supervisor *supervisor);
