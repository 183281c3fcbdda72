/* What deskd remembers. Records are flat values: a copy is a snapshot in time that another thread may read.
 * An empty string is a field that does not apply. */
#pragma once

#include <deskd/image.h>
#include <deskd/limits.h>
#include <deskd/network.h>
#include <deskd/refusal.h>
#include <deskd/timestamp.h>

enum {
    LABELS_SIZE = 4096,
    TITLE_SIZE = 256,
    REASON_SIZE = 512,
};

typedef enum Kind {
    KIND_DESKTOP,
    KIND_STATE,
    KIND_IMAGE, /* one build of a published image */
    /* Only in the ledger: */
    KIND_ADJUSTMENT,
    KIND_CLEAN_COPY, /* the machine in which a desktop's checker ran */
    KIND_CAPTURE,    /* what a run keeps of the desktop that prepared a task */
    KIND_PAUSE,      /* a desktop while it is paused */
} Kind;

/* What each means for each kind of lease is in one table: see status_row. */
typedef enum Status {
    STATUS_RESERVED, /* admitted, but without a slot yet; never stored or shown */
    STATUS_PENDING,
    STATUS_READY,
    STATUS_PAUSING, /* these three are a desktop's */
    STATUS_PAUSED,
    STATUS_RESUMING,
    STATUS_CLOSED,
    STATUS_COUNT,
} Status;

typedef enum Slot {
    SLOT_NONE,
    SLOT_DESKTOP,
    SLOT_STATE,
    SLOT_IMAGE, /* which the builds of one name share */
    SLOT_COUNT,
} Slot;

typedef enum Billing {
    BILLED_FOR_NOTHING,
    BILLED_FOR_MACHINE,
    BILLED_FOR_STORAGE, /* its snapshot or its pause, whose size counts toward storage_bytes too */
} Billing;

typedef struct StatusRow {
    const char *name; /* as users see it; NULL for a status that its kind never has */
    Slot slot;        /* which count it is in, for its workspace and the host */
    bool runs;        /* it has a QEMU, takes the host's memory and can go idle */
    Billing billing;
} StatusRow;

const StatusRow *status_row(Kind kind, Status status);

typedef enum CloseCause {
    CLOSE_NONE,
    CLOSE_CLIENT,
    CLOSE_TTL,
    CLOSE_IDLE,
    CLOSE_BUDGET,
    CLOSE_SUSPENDED,
    CLOSE_RUN,
    CLOSE_FAILURE,
    CLOSE_PAUSE_TTL,
    CLOSE_CAUSE_COUNT,
} CloseCause;

/* Whose doing it is that an episode is invalid. */
typedef enum InvalidCause {
    INVALID_NONE,
    INVALID_CHECKER,
    INVALID_GUEST,
    INVALID_HOST,
} InvalidCause;

/* Why a desktop's processors are stopped. */
typedef enum FrozenCause {
    FROZEN_NONE,
    FROZEN_HOST_DISK,
    FROZEN_DISK_LIMIT,
} FrozenCause;

typedef enum OnIdle {
    ON_IDLE_CLOSE,
    ON_IDLE_PAUSE,
} OnIdle;

typedef enum PauseCause {
    PAUSE_NONE,
    PAUSE_CLIENT,
    PAUSE_IDLE,
    PAUSE_SHUTDOWN,
} PauseCause;

/* The words that stand for these values in the database. Each list ends with NULL. */
extern const char *const kind_names[];
extern const char *const status_names[];
extern const char *const close_cause_names[];
extern const char *const invalid_cause_names[];
extern const char *const frozen_cause_names[];
extern const char *const on_idle_names[];
extern const char *const pause_cause_names[];

/* What a desktop holds of the vCPU-second quotas, and the part of that which credit paid for. */
typedef struct Reservation {
    int64_t at_ms; /* when it last reserved; 0 if it never did */
    int64_t ttl;   /* the longest lease that it has reserved for */
    int64_t day_vcpu_seconds;
    int64_t month_vcpu_seconds;
    int64_t credit_vcpu_seconds;
    int64_t credit_micros;
} Reservation;

/* Keeps any sum of rewards finite. */
#define REWARD_MAX 1e100

/* A moment in an episode: after so many of its steps. `episode` is its id, or 0 for none. */
typedef struct Moment {
    int64_t episode;
    int64_t step;
} Moment;

typedef struct ScriptExit {
    bool has_run;
    bool timed_out;
    int64_t code;
} ScriptExit;

/* A desktop's life from a start or a reset until it is verified, or else until the next reset or its close. */
typedef struct Episode {
    int64_t id;
    int64_t number; /* from 1 within its desktop; 0 before the first */
    Moment parent;
    int64_t steps; /* requests for actions, commands and uploads */
    int64_t started_at_ms;
    int64_t ended_at_ms;
    bool has_reward;
    double reward;
    InvalidCause invalid_cause;
    char invalid_reason[TITLE_SIZE]; /* empty if it is valid */
    ScriptExit command;              /* its task's */
    ScriptExit checker;
    bool is_extra; /* in a run with tasks, but not one that the run planned: a fork's, or one after a reset */
    bool is_recorded;
    bool is_retried; /* the host lost it and its run tries again, so it does not count there */
} Episode;

/* A desktop's latest pause. */
typedef struct Pause {
    PauseCause cause;
    char snapshot[ID_SIZE]; /* the name outlasts the pause, so that a start-up knows the files for given up */
    int64_t at_ms;          /* 0 unless its status is paused */
    int64_t ttl_from_ms;    /* the same; but after a shutdown, 0 until deskd has started again, and then that time */
    int64_t ttl;            /* its workspace's pause_ttl. It is not stored: each review sets it */
} Pause;

typedef struct DesktopRecord {
    int64_t job;           /* from 1, if its run started it: which of the run's jobs it is */
    char machine[ID_SIZE]; /* a reset replaces it */
    int64_t idle_timeout;  /* seconds from last_used_at_ms */
    OnIdle on_idle;
    bool records; /* each of its episodes */
    Pause pause;
    int64_t paused_ms; /* in the pauses that have ended */
    int64_t last_used_at_ms;
    int64_t requests;   /* in progress */
    int64_t disk_bytes; /* what it has written to the host's disk, as last measured */
    Network network;
    int64_t network_bytes; /* in both directions, by all its machines */
    FrozenCause frozen_cause;
    int64_t frozen_at_ms;
    Reservation reservation;
    Episode episode;    /* the latest */
    int64_t late_steps; /* since that ended. They are not its own, but a copy has their effects */
    /* The snapshot or else the image from which that began; empty if it is not known. */
    char episode_origin[ID_SIZE];
    char episode_scoring[FINGERPRINT_SIZE]; /* of the request that ended it, if one did */
} DesktopRecord;

/* Also of a published image, which leaves `name` empty. */
typedef struct StateRecord {
    char name[TITLE_SIZE];
    int64_t size_bytes;
    int64_t ready; /* restored copies that are to wait */
} StateRecord;

/* Where an image's contents are. A built image is its own build. A published one is a snapshot on the build that its
 * desktop ran on. */
typedef struct ImageFiles {
    char built_name[NAME_SIZE];
    char built_for[NAME_SIZE]; /* a workspace; empty for the host */
    char build_id[ID_SIZE];
    char snapshot[ID_SIZE];
} ImageFiles;

ImageFiles image_files_of(const Image *built);
bool image_is_published(const char *image_id, const ImageFiles *files);

/* A workspace's hold on a desktop, a saved state or a published image: whose it is, what it came from, how long it
 * lasts, how it ended. */
typedef struct LeaseRecord {
    char id[ID_SIZE];
    Kind kind;
    Status status;
    char workspace[NAME_SIZE];
    char key[ID_SIZE];
    char run[ID_SIZE];
    char task[TITLE_SIZE];
    char parent[ID_SIZE];
    char labels[LABELS_SIZE]; /* a JSON object of strings */

    char image[NAME_SIZE]; /* a published image has its own name, id and files here */
    char image_id[ID_SIZE];
    ImageFiles image_files;
    Shape shape;
    bool has_network_device;
    char snapshot[ID_SIZE]; /* its contents; how a desktop began, unless that was a built image */
    Moment captured_at;     /* when `snapshot` was */

    int64_t ttl; /* seconds from created_at_ms, not counting pauses; 0 if it never expires */
    int64_t created_at_ms;
    int64_t closed_at_ms;
    CloseCause close_cause;
    char closed_reason[REASON_SIZE];

    DesktopRecord desktop; /* the one that is not of its kind is all zeros */
    StateRecord state;
} LeaseRecord;

const StatusRow *lease_status(const LeaseRecord *record);
/* Whether it has been opened and not yet closed. What it takes meanwhile is in its StatusRow. */
bool lease_is_live(const LeaseRecord *record);
/* Whether it is pausing, paused or resuming. It then has a place among the paused, and a snapshot to go on from. */
bool lease_has_pause(const LeaseRecord *record);
/* False, with the reason, for one that is still starting or saving, has a pause, or is closed. */
bool lease_is_ready(const LeaseRecord *record, Refusal *refusal);
/* False, with the reason, if it is to have a network and its image has no device for one. */
bool lease_can_have_network(const LeaseRecord *record, const Network *network, Refusal *refusal);
bool episode_is_open(const Episode *episode);

/* Whether it is charged at a state's rate, and not by its shape. */
bool kind_is_stored(Kind kind);

/* How many restored copies a workspace wants waiting of whichever image a name means there. */
typedef struct ReadyImage {
    char workspace[NAME_SIZE];
    char image[NAME_SIZE];
    int64_t ready;
} ReadyImage;

/* One version of the rates. Versions count from 1 and never change. */
typedef struct Prices {
    int64_t version;
    int64_t effective_at_ms;
    int64_t desktop_hour_micros;
    int64_t vcpu_second_nanos;
    int64_t gib_second_nanos;
    int64_t state_hour_micros;
} Prices;

/* The part of one resource's life that fell within one UTC minute; or an adjustment, which has no length. */
typedef struct LedgerRow {
    int64_t id; /* given by the database */
    Kind kind;
    char workspace[NAME_SIZE];
    char resource[ID_SIZE];
    char image[NAME_SIZE];
    char run[ID_SIZE];
    char key[ID_SIZE];
    int64_t start_ms;
    int64_t end_ms;
    int64_t vcpus;
    int64_t memory_mib;
    int64_t network_bytes; /* counted in this time */
    int64_t price_version;
    int64_t amount_micros;
    char reason[TITLE_SIZE]; /* of an adjustment */
} LedgerRow;

#define RECEIPT_LIFE_MS DAY_MS

/* Names the first success under an idempotency key. */
typedef struct Receipt {
    char workspace[NAME_SIZE];
    char key[TITLE_SIZE];
    char fingerprint[FINGERPRINT_SIZE]; /* of the request */
    int64_t created_at_ms;
} Receipt;
