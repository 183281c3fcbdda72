/* The supervisor's workspaces, keys, switches and prices. */
#pragma once

#include <deskd/rate.h>
#include <deskd/supervisor.h>

#define DEFAULT_WORKSPACE "default"

/* A pointer to one is good for as long as the supervisor. */
typedef struct Workspace Workspace;

/* On whose account something is done. */
typedef struct Caller {
    Workspace *workspace;
    char key[ID_SIZE]; /* empty for the operator on the socket */
} Caller;

Workspace *supervisor_find_workspace(const Supervisor *supervisor, const char *name);
/* By name, starting from NULL. */
Workspace *supervisor_next_workspace(const Supervisor *supervisor, const Workspace *previous);
const WorkspaceRecord *workspace_record(const Workspace *workspace);
Limits supervisor_ceilings(const Supervisor *supervisor, const Workspace *workspace);

/* NULL unless the key is valid, and so is the one that it stands in for. */
const KeyRecord *supervisor_find_key(const Supervisor *supervisor, const char *id);
/* The valid ones by age, starting from NULL. */
const KeyRecord *supervisor_next_key(const Supervisor *supervisor, const KeyRecord *previous);
/* Of a key that one of those two gave. Revoking it cancels them. */
int64_t key_running_runs(const KeyRecord *key);

/* Every version, oldest first. */
const Prices *supervisor_prices(const Supervisor *supervisor, size_t *count);

/* Settings. Each is committed together with its audit entry. If that fails both are undone, but for a revocation. */

typedef struct Audit {
    AuditEntry entry; /* its time is filled in */
    char *changes;    /* JSON */
} Audit;

/* It can be found once it is committed. */
void supervisor_add_workspace(Supervisor *supervisor, const WorkspaceRecord *record, int64_t credit_micros,
                              const Audit *audit, Reply reply);
/* Replaces the record of the workspace of that name, and its credit unless that is NULL. Only the operator may pass a
 * ceiling. */
void supervisor_change_workspace(Supervisor *supervisor, Role role, const WorkspaceRecord *record,
                                 const int64_t *credit_micros, const Audit *audit, Reply reply);
void supervisor_add_key(Supervisor *supervisor, const KeyRecord *record, const Audit *audit, Reply reply);
/* Of a valid key. It also cancels the key's runs. */
void supervisor_revoke_key(Supervisor *supervisor, const char *id, const Audit *audit, Reply reply);
void supervisor_set_switches(Supervisor *supervisor, const Switches *switches, const Audit *audit, Reply reply);
/* Makes a new version with these rates. */
void supervisor_set_prices(Supervisor *supervisor, const Prices *rates, const Audit *audit, Reply reply);
/* Appends a row of KIND_ADJUSTMENT, which is not in the future. It counts as spend once it is committed. */
void supervisor_adjust(Supervisor *supervisor, const LedgerRow *row, const Audit *audit, Reply reply);

/* Use */

/* Which of its workspace's rates a request counts against. */
typedef enum RateLane {
    LANE_NONE,
    LANE_ORDINARY,
    LANE_REMEDY,      /* an owner's means to stop a runaway, which that runaway must not use up */
    LANE_REMEDY_READ, /* what the owner reads on the way there. Polling it must not use up the means either */
    LANE_COUNT,
} RateLane;

/* Counts one request against `rate` for the key, against the key's own limit, and against the workspace's. Or counts
 * nothing, and returns false with the refusal. */
bool supervisor_allows_request(Supervisor *supervisor, const char *key, Rate rate, RateLane lane, Refusal *refusal);
/* Keeps a refusal of a key's request by a rate, under the key's workspace, for the daemon's health to show. */
void supervisor_note_rate_refusal(Supervisor *supervisor, const char *key, const Refusal *refusal);
const RateRefusals *workspace_rate_refusals(const Workspace *workspace);
void supervisor_count_download(Supervisor *supervisor, Workspace *workspace, int64_t bytes);
