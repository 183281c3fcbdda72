/* The supervisor's workspaces, keys, switches and prices, and its figures about them. */
#pragma once

#include <jansson.h>

#include <deskd/rate.h>
#include <deskd/supervisor.h>

enum {
    KEYS_MAX = 1000 /* valid ones, in one workspace */
};

/* Committed together with the change that it describes. */
typedef struct Audit {
    AuditEntry entry; /* its time is filled in */
    char *changes;    /* JSON */
} Audit;

/* A change of settings holds even if its commit must be retried; the refusal then says so. */

/* Creates the workspace of that name or replaces its terms, and its credit unless that is NULL. */
void supervisor_put_workspace(Supervisor *supervisor, const WorkspaceRecord *record, const int64_t *credit_micros,
                              const Audit *audit, Reply reply);
/* Adds a key, or revokes one. Revoking also cancels its runs. */
void supervisor_put_key(Supervisor *supervisor, const KeyRecord *record, const Audit *audit, Reply reply);
void supervisor_put_switches(Supervisor *supervisor, const Switches *switches, const Audit *audit, Reply reply);
/* Makes a new version with these rates. */
void supervisor_put_prices(Supervisor *supervisor, const Prices *rates, const Audit *audit, Reply reply);
/* Appends a row of KIND_ADJUSTMENT, which is not in the future. */
void supervisor_adjust(Supervisor *supervisor, const LedgerRow *row, const Audit *audit, Reply reply);

/* NULL unless the key is valid, and so is the one that it stands in for. */
const KeyRecord *supervisor_find_key(const Supervisor *supervisor, const char *id);
/* The valid ones by age, starting from NULL. */
const KeyRecord *supervisor_next_key(const Supervisor *supervisor, const KeyRecord *previous);

/* Which of its workspace's rates a request counts against. */
typedef enum RateLane {
    LANE_NONE,
    LANE_ORDINARY,
    LANE_REMEDY, /* an owner's means to stop a runaway, which that runaway must not use up */
} RateLane;

/* Counts one request against `rate` for the key, against the key's own limit, and against the workspace's. Or counts
 * nothing, and returns false with the refusal. */
bool supervisor_allows_request(Supervisor *supervisor, const char *key, Rate rate, RateLane lane, Refusal *refusal);

bool supervisor_allows_download(const Supervisor *supervisor, const Caller *caller, Refusal *refusal);
void supervisor_count_download(Supervisor *supervisor, Workspace *workspace, int64_t bytes);

/* Counts a refusal and publishes it as an event. Takes `details`. */
void supervisor_note_refusal(Supervisor *supervisor, Workspace *workspace, RefusalCode code, json_t *details);

Standing supervisor_standing(const Supervisor *supervisor, const Caller *caller);
Limits supervisor_ceilings(const Supervisor *supervisor, const Workspace *workspace);

/* Since the daemon started. */
typedef struct Counts {
    int64_t started;
    int64_t start_ms; /* from slot to first command, summed over those */
    int64_t closed[CLOSE_CAUSE_COUNT];
    int64_t refused[REFUSAL_COUNT];
    int64_t desktop_ms;
} Counts;

const Counts *workspace_counts(const Workspace *workspace);
/* How many starts of `workspace`, or of all if that is NULL, are waiting for room. */
int64_t supervisor_waiting(const Supervisor *supervisor, const Workspace *workspace);

/* Since the daemon started or the workspace last reset it. */
typedef struct WindowFigures {
    int64_t wall_ms;
    int64_t desktop_ms;
    int64_t host_cost_micros;
    Score score;
} WindowFigures;

/* The workspace's window, or with a `desktop` its share of that. */
WindowFigures supervisor_window(const Supervisor *supervisor, const Workspace *workspace, const Resource *desktop);
void supervisor_reset_window(Supervisor *supervisor, Workspace *workspace);
