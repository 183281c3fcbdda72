/* Who uses the host and on what terms: workspaces, keys, the operator's switches, and the trail that they leave. */
#pragma once

#include <deskd/lease.h>

enum {
    WEIGHT_MAX = 1000,
    SECRET_HASH_SIZE = 65,
    KEYS_MAX = 1000,    /* valid ones, in one workspace */
    STAND_INS_MAX = 64, /* consoles signed in for one key, counted apart so that a member cannot use up the keys */
};

typedef struct WorkspaceRecord {
    char name[NAME_SIZE];
    int64_t created_at_ms;
    Limits limits;
    char tier[NAME_SIZE];
    Limits overrides;                  /* of the tier's ceilings, or FROM_TIER */
    int64_t weight;                    /* in the queue */
    char suspended_reason[TITLE_SIZE]; /* empty unless suspended */
} WorkspaceRecord;

WorkspaceRecord workspace_record_new(const char *name, int64_t now_ms);

typedef enum Role {
    ROLE_MEMBER,
    ROLE_OWNER,
    ROLE_OPERATOR,
    ROLE_METRICS,
} Role;

extern const char *const role_names[];

typedef struct KeyRecord {
    char id[ID_SIZE];
    char workspace[NAME_SIZE];
    Role role;
    char name[TITLE_SIZE];
    char secret_hash[SECRET_HASH_SIZE];
    /* A console's key stands in for whoever signed in: the key `parent`, or without one the operator. */
    bool is_stand_in;
    char parent[ID_SIZE];
    Limits limits;
    int64_t created_at_ms;
    int64_t expires_at_ms; /* or NEVER_MS */
    int64_t revoked_at_ms; /* or 0 */
} KeyRecord;

bool key_is_valid(const KeyRecord *key, int64_t now_ms);
/* An extension is charged to the key that started the desktop, so another key with a compute quota may not make it. */
bool key_may_amend(const KeyRecord *key, const LeaseRecord *record, const Terms *terms, Refusal *refusal);
/* Whether an owner may change its limits so. Lifting one passes, since that only leaves the matter to the ceiling. */
bool limits_stay_under(const Limits *ceilings, const Limits *before, const Limits *after, Refusal *refusal);

typedef enum Admission {
    ADMISSION_ALL,
    ADMISSION_INTERNAL,
    ADMISSION_NONE,
} Admission;

extern const char *const admission_names[];

typedef struct Switches {
    Admission admission;
    int64_t host_spend_cap_micros; /* or UNLIMITED */
    Period host_spend_period;
    char admission_reason[TITLE_SIZE]; /* which the workspaces that it stops are told; may be empty */
} Switches;

/* Whether `admission` lets workspaces of that tier start desktops. */
bool switches_admit(const Switches *switches, const char *tier);

typedef struct Explanation {
    char text[ERROR_MESSAGE_SIZE];
} Explanation;

/* What the others are told. */
Explanation switches_explain_stop(const Switches *switches);

/* Its changes, as JSON text, travel beside it. */
typedef struct AuditEntry {
    int64_t id; /* given by the database */
    int64_t at_ms;
    char workspace[NAME_SIZE]; /* empty for a change to the host */
    char key[ID_SIZE];         /* who made it; empty for the operator on the socket */
    char action[NAME_SIZE];
    char subject[NAME_SIZE];
    char reason[TITLE_SIZE];
} AuditEntry;

/* Events are forgotten past any of these. */
#define EVENT_LIFE_MS (7 * DAY_MS)
enum {
    WORKSPACE_EVENTS_KEPT = 200000,
    WORKSPACE_EVENT_BYTES_KEPT = 64 << 20,
    HOST_EVENTS_KEPT = 1000000,
    HOST_EVENT_BYTES_KEPT = 256 << 20,
};

/* Its details, as JSON text, travel beside it. */
typedef struct Event {
    int64_t id; /* given by the database */
    int64_t at_ms;
    char workspace[NAME_SIZE]; /* empty for one about the host */
    char type[NAME_SIZE];
} Event;

/* That a warning was given, and is not to be repeated before its period ends. */
typedef struct Warning {
    char workspace[NAME_SIZE]; /* empty for the host's spend cap */
    char name[NAME_SIZE];      /* of the limit */
    int64_t percent;
    int64_t until_ms;
} Warning;
