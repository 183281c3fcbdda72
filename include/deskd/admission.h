/* Whether a request fits its key, its workspace and the host. Touches nothing: a quote and a start both call it. */
#pragma once

#include <deskd/accounts.h>
#include <deskd/refusal.h>

/* From the config. */
typedef struct HostCaps {
    int64_t max_desktops;
    int64_t max_states;
    int64_t max_published;
    int64_t max_paused;
    int64_t max_fork_copies;
    int64_t max_clean_copies;
    int64_t memory_overcommit_percent; /* of the host's memory that desktops may be promised together */
    int64_t min_free_memory_mib;
    int64_t min_free_disk_mib;
    Tiers tiers;
} HostCaps;

typedef struct HostUse {
    int64_t desktops;
    int64_t states;
    int64_t published; /* names of images */
    int64_t paused;
    int64_t frozen; /* desktops that wait for room on the host's disk */
    int64_t memory_promised_mib;
    int64_t memory_total_mib;
    int64_t memory_available_mib;
    int64_t disk_available_mib;
    int64_t spend_micros; /* measured in the switches' period, plus what live leases can still cost */
} HostUse;

/* The lower of a workspace's own spend cap and its ceiling, of those that are for one period. */
typedef struct SpendCap {
    Period period;
    int64_t max_micros; /* UNLIMITED if neither is */
    int64_t used_micros;
    int64_t resets_at_ms;
    bool is_ceiling;
} SpendCap;

/* A key's or a workspace's limits in force, and what it has used of each. */
typedef struct Account {
    const char *name; /* NULL for the key of a caller who has none */
    Limits limits;
    int64_t used[LIMIT_COUNT];
    int64_t resets_at_ms[LIMIT_COUNT]; /* 0 without a window */
    SpendCap spend_caps[PERIOD_COUNT]; /* a workspace's. Both hold, and `limits` has the one that is nearer */
} Account;

/* All that admission looks at. */
typedef struct AdmissionFacts {
    int64_t now_ms;
    Account key;
    Account workspace;
    const WorkspaceRecord *settings; /* the workspace's */
    int64_t credit_micros;
    const HostCaps *caps;
    HostUse host;
    Switches switches;
    Prices prices;
} AdmissionFacts;

/* What a request would take. */
typedef struct Demand {
    int64_t asks[LIMIT_COUNT]; /* of each limit; 0 where it does not apply */
    int64_t copies;            /* desktops that start at once */
    int64_t memory_mib;        /* of each of those */
    int64_t estimate_micros;   /* if every lease ran to its end */
    bool takes_over;           /* it closes another key's desktop, whose slot is new to this key */
    bool publishes;            /* an image */
    bool takes_image_slot;     /* under a name that its workspace has not published */
} Demand;

/* Adds `count` leases of `ttl` seconds. */
void demand_add_leases(Demand *demand, const Prices *prices, const Shape *shape, int64_t ttl, int64_t count);

/* Adds a desktop's network, which asks for nothing if it is "none". */
void demand_add_network(Demand *demand, Reach reach);

/* What a create or a fork asks for, apart from its source. */
typedef struct CopiesWanted {
    Shape shape;
    int64_t count;
    int64_t ttl; /* 0 or less for the default */
    Reach reach; /* of their network */
    bool close_parent;
    bool takes_over;
    bool in_run;
} CopiesWanted;

/* Grants `wanted->ttl`, in place, and works out the demand. */
bool demand_of_copies(const AdmissionFacts *facts, CopiesWanted *wanted, Demand *demand, Refusal *refusal);

/* What a paused desktop needs to run for the rest of its ttl. It is no new start. */
Demand demand_of_resume(const Prices *prices, const LeaseRecord *desktop);

typedef enum Checks {
    CHECK_ROOM = 1 << 0,   /* what others' leaving frees, and is worth waiting for */
    CHECK_QUOTAS = 1 << 1, /* all the rest */
    CHECK_ALL = CHECK_ROOM | CHECK_QUOTAS,
} Checks;

/* Returns true, or false with `refusal` naming the first limit exceeded: the key's, the workspace's, the host's. */
bool admission_allows(const AdmissionFacts *facts, const Demand *demand, Checks checks, Refusal *refusal);
/* The host's part of that. */
bool admission_host_allows(const AdmissionFacts *facts, const Demand *demand, Checks checks, Refusal *refusal);

/* Whether the host's spend cap lets the workspace start something that may cost this much. */
bool admission_fits_host_spend(const AdmissionFacts *facts, int64_t estimate_micros);

/* Where the limit that is in force for the key or the workspace is set. */
LimitSource admission_source_of(const AdmissionFacts *facts, Level level, LimitId id);

/* Such a refusal has 0 for its `max` and `used`, which would tell a tenant what others have spent. */
bool refusal_is_by_host_spend(const Refusal *refusal);
/* Whether the caller is told what would pass instead. A key is not if that would measure the host's spend. */
bool admission_offers_choices(const AdmissionFacts *facts, const Refusal *refusal);

/* What an admitted demand takes from the quotas, and of that from the workspace's credit. */
Reservation admission_reservation(const AdmissionFacts *facts, const Demand *demand);
