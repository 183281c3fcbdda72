/* Whether a request fits the workspace and the host. Touches nothing. */
#pragma once

#include <deskd/records.h>
#include <deskd/refusal.h>

/* From the config's [host] section. */
typedef struct HostCaps {
    int64_t max_desktops;
    int64_t max_states;
    int64_t max_fork_copies;
    int64_t memory_overcommit_percent; /* of the host's memory that desktops may be promised together */
    int64_t min_free_memory_mib;
    int64_t min_free_disk_mib;
} HostCaps;

typedef struct HostUse {
    int64_t desktops;
    int64_t states;
    int64_t memory_promised_mib;
    int64_t memory_total_mib;
    int64_t memory_available_mib;
    int64_t disk_available_mib;
} HostUse;

/* Where a workspace stands against each limit that counts something. */
typedef struct Usage {
    int64_t used[LIMIT_COUNT];
    int64_t resets_at_ms[LIMIT_COUNT]; /* 0 without a window */
    int64_t now_ms;
} Usage;

typedef struct Demand {
    int64_t desktops;
    int64_t desktops_freed; /* the parent of a fork that gives its slot to a copy */
    int64_t states;
    int64_t memory_mib; /* of each desktop */
} Demand;

/* Each returns true, or false with `refusal` naming the first limit exceeded. The workspace is asked first. */
bool admission_workspace_allows(const WorkspaceRecord *workspace, const Usage *usage, const Demand *demand,
                                Refusal *refusal);
bool admission_host_allows(const HostCaps *caps, const HostUse *use, const Demand *demand, Refusal *refusal);
