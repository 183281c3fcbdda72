/* The oracles. They read the supervisor's records but work out what should be true of them by their own arithmetic, or
 * by SQL. A check that fails ends the program. */
#pragma once

#include <deskd/usage.h>

#include "../../src/supervisor/leases/queue.h"
#include "../../src/supervisor/runs/internal.h"
#include "world.h"

/* The runs that are running. */
Run *next_run(const Run *previous);
#define FOR_EACH_RUNNING(run) for (Run *run = NULL; ((run) = next_run(run));) /* NOLINT */

/* The labels of a fork that closes its parent. Its last copy gets its slot well after it was admitted. */
#define HEIR_LABELS "{\"heir\":\"yes\"}"

/* check_step.c */

/* After every step: admissions, slots, machines and snapshots. */
void check_step(void);
/* What a daemon that starts now must find again, and whether it has. */
json_t *list_survivors(void);
void check_recovery(json_t *survivors);
bool keeps_slot(const Lease *lease);
/* Those with a slot, or for which one is kept. */
int64_t count_desktops(const Workspace *workspace, const char *key);
/* The lower of a workspace's limit and its ceiling. */
int64_t limit_of(const Workspace *workspace, LimitId id);

/* check_time.c */

/* Whenever time has passed, before the supervisor can know of it: leases, spend caps, the queue and idle runs. */
void check_nothing_is_late(void);
/* After a start-up, of a machine as it was found. */
void check_it_stopped_in_time(const Machine *machine);
/* Before every timer. */
void check_wake(void);

/* network.c */

/* After every step: the machines' rules and allowances. */
void check_networks(void);
/* With the books: the reports and the limit have all the bytes that were taken. */
void check_network_bytes(void);
/* Of all workspaces if the name is empty. */
int64_t reported_network_bytes(const char *workspace, int64_t from_ms);

/* check_books.c */

/* The total, with the rows that are not written yet. */
UsageSums report_usage(UsageQuery *query);
/* Now and then: spend, storage and quotas. */
void check_books(void);
/* At the end, on all that the database has kept: the ledger, episodes and runs. */
void check_history(void);
