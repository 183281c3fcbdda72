#pragma once

#include <deskd/cost.h>
#include <deskd/index.h>
#include <deskd/memory.h>

#include "accounts.h"

enum {
    WARNING_LEVELS = 2
};

/* For each level, until when its warning is not to be repeated. */
typedef struct Warned {
    int64_t until_ms[WARNING_LEVELS];
} Warned;

struct Workspace {
    TAILQ_ENTRY(Workspace) link;
    IndexEntry by_name;
    WorkspaceRecord record;
    bool is_uncommitted; /* it is new, and hidden so that nothing comes to depend on it yet */
    int64_t settings_in_flight;
    Spend spend;
    int64_t network_month_ms; /* the start of the newest month that has a ledger row with network bytes */
    int64_t network_bytes;    /* of that month's rows */
    QuotaUse use;
    bool use_is_unwritten;
    int64_t reserved_at_ms; /* when a lease last took from `use` */
    Warned warned[LIMIT_COUNT];
    Warned spend_warned[PERIOD_COUNT];
    TokenBucket requests[LANE_COUNT];
    RateRefusals rate_refusals;
};

typedef struct Key {
    KeyRecord record; /* first, so that a pointer to it is one to the Key */
    TAILQ_ENTRY(Key) link;
    IndexEntry by_id;
    QuotaUse use;
    TokenBucket second;
    TokenBucket minute;
    int64_t running_runs; /* they keep it in memory past its end */
    bool end_is_told;
} Key;

typedef struct Accounts {
    TAILQ_HEAD(Workspaces, Workspace) workspaces; /* by name */
    Index workspace_names;
    TAILQ_HEAD(, Key) keys; /* by age */
    Index key_ids;
    Prices *prices;
    size_t price_count;
    Switches switches;
    Spend spend; /* these three are the host's */
    Warned spend_warned[PERIOD_COUNT];
    int64_t settings_in_flight;
} Accounts;

/* workspaces.c */

Workspace *workspace_add(Supervisor *supervisor, const WorkspaceRecord *record);
void workspace_free(Supervisor *supervisor, Workspace *workspace);

/* keys.c */

Key *key_add(Supervisor *supervisor, const KeyRecord *record);
void key_free(Supervisor *supervisor, Key *key);
/* Valid or not. */
Key *key_find(const Supervisor *supervisor, const char *id);

/* use.c */

void workspace_write_use(Supervisor *supervisor, Workspace *workspace);
void warning_load(Supervisor *supervisor, const Warning *warning);
