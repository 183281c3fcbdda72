/* How long a desktop or a state lives. */
#pragma once

#include <deskd/records.h>
#include <deskd/refusal.h>

enum {
    STANDARD_VCPUS = 4,
    STANDARD_MEMORY_MIB = 4096,
    DEFAULT_IDLE_TIMEOUT = 1800,
    /* Ten years: a lease is finite even without a max_ttl. */
    LEASE_SECONDS_MAX = 10 * 365 * 24 * 3600,
};

/* The ttl that a desktop of `vcpus` gets when it asks for `asked`, where 0 or less asks for the default. */
bool lease_grant_ttl(const Limits *limits, int64_t asked, int64_t vcpus, int64_t *ttl, Refusal *refusal);
int64_t lease_grant_idle_timeout(int64_t asked);

/* How much of its ttl a desktop has used. */
int64_t lease_ran_ms(const LeaseRecord *record, int64_t now_ms);
/* The same in the quotas' unit. */
int64_t lease_ran_vcpu_seconds(const LeaseRecord *record, int64_t now_ms);

/* When its ttl ends, or its pause_ttl while it is paused. NEVER_MS if it has none. */
int64_t lease_expires_at_ms(const LeaseRecord *record);
/* When a desktop has been idle for too long, if nothing more happens; or NEVER_MS. */
int64_t lease_idle_at_ms(const LeaseRecord *record);

/* When the lease ends if nothing more happens, and why. */
int64_t lease_deadline_ms(const LeaseRecord *record, CloseCause *cause);

/* What a user may choose about a desktop or a state. A NULL leaves that part as it is. */
typedef struct Terms {
    const int64_t *ttl;
    int64_t extend_by;           /* seconds to add to the ttl that it has, in place of `ttl`; or 0 */
    const int64_t *idle_timeout; /* of a desktop */
    const OnIdle *on_idle;       /* of a desktop */
    const Network *network;      /* of a desktop */
    const int64_t *ready;        /* of a state */
    const char *name;            /* of a state */
    const char *labels;
} Terms;

/* A record with no id is that of a state about to be saved. */
bool lease_apply_terms(const Limits *limits, const Terms *terms, LeaseRecord *record, Refusal *refusal);
