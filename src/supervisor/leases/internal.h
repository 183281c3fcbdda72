/* In the order in which the files may call each other. */
#pragma once

#include <deskd/cost.h>
#include <deskd/memory.h>
#include <deskd/supervisor_recordings.h>

#include "leases.h"

#define CLOSED_BY_CLIENT "closed by client"
#define NOT_PAUSED_AT_SHUTDOWN "failed: the host shut down, and it could not be paused: %s"

enum {
    FAILED_IMAGES_MAX = 16
};

typedef struct Asides Asides;
typedef struct Holdings Holdings;
typedef TAILQ_HEAD(Operations, Operation) Operations;

/* Turns time into ledger rows, for one machine or one stored thing. */
typedef struct Meter {
    TAILQ_ENTRY(Meter) link;
    Holdings *payer;           /* NULL while it is stopped */
    LedgerRow row;             /* the next one, which has no end yet */
    int64_t lease_began_at_ms; /* 0 unless it is a lease's own */
} Meter;

struct Stored {
    TAILQ_ENTRY(Stored) link;
    TAILQ_ENTRY(Stored) released_link; /* while nothing holds it */
    IndexEntry by_id;
    char id[ID_SIZE];
    Holdings *owner;
    bool is_image;
    bool is_pause; /* of a live desktop, which has the meter */
    Stored *image; /* the published one that it comes from, which it holds; or NULL */
    int64_t size_bytes;
    Meter meter; /* while it runs, the size counts toward storage_bytes */
    int64_t holds;
    uint64_t released_at; /* a position in the journal; 0 until it is known */
};

struct Lease {
    TAILQ_ENTRY(Lease) link;
    TAILQ_ENTRY(Lease) holdings_link;
    TAILQ_ENTRY(Lease) closed_link;
    IndexEntry by_id;
    LeaseRecord record;
    Holdings *holdings;
    Stored *snapshot;
    int64_t users;
    uint64_t written; /* the journal's position after the record was last written */
    IndexEntry to_describe;
    char described[FINGERPRINT_SIZE]; /* of what its description last said */

    /* The rest is a desktop's. */
    Purpose purpose;
    Meter meter;
    Meter clean_copy;
    Stored *episode_origin;
    Stored *pause;                /* from when it begins to pause until its resume is committed */
    struct Operation *resumption; /* until that is committed or has failed */
    int64_t tries_pause_at_ms;    /* 0 unless deskd has failed to pause it since it was last used */
    int failed_pauses;            /* at a shutdown */
    int64_t counted_ms;           /* that it ran before `runs_since_ms`, since its workspace's metrics were reset */
    int64_t runs_since_ms;
    char other_machine[ID_SIZE]; /* its clean copy; or in a reset the one coming in, then the one going out */
    Operations turns;            /* those that need its machine to themselves; the first has it */
    Reservation promised;        /* what it will reserve once it has its slot */
    Score score;                 /* for the metrics */
    int64_t stopped_recording;   /* the id of the last episode whose recording was cut or deleted */
    bool use_is_unwritten;
    bool has_powered_off;
    bool is_orphaned;           /* an earlier daemon was driving it */
    bool is_heir;               /* it is reserved, and its parent's slot is kept for it */
    char kept_machine[ID_SIZE]; /* once it is closed: killed only when that is committed */

    int64_t held_ms;       /* of its episode, frozen for the host's disk and thawed again */
    int64_t written_bytes; /* by its machines, as last measured */
    int64_t scarce_bytes;  /* of those, since the host's disk was last roomy */
    bool has_grown;        /* in the last measurement */
    int64_t thaws_at_ms;   /* at the earliest */
};

/* All that one workspace has in memory, so that work for it need not look at any other's. */
struct Holdings {
    TAILQ_ENTRY(Holdings) link;
    IndexEntry by_name;
    Workspace *workspace;
    TAILQ_HEAD(, Lease) leases;
    TAILQ_HEAD(, Meter) meters;
    TAILQ_HEAD(, Stored) stored;
    ReadyImage *ready_images;
    size_t ready_image_count;
    int64_t recording_bytes;
    int64_t review_at_ms;
    Counts counts; /* its desktop_ms leaves out each running desktop's time since it started or resumed */

    /* Where the running totals stood when the metrics were reset, and what has been scored since. */
    int64_t metrics_from_ms;
    int64_t metrics_desktop_ms;
    int64_t metrics_host_desktop_ms;
    Score score;
};

typedef struct FailedImage {
    char id[ID_SIZE];
    int64_t at_ms;
} FailedImage;

typedef struct Leases {
    TAILQ_HEAD(, Holdings) holdings;
    TAILQ_HEAD(, Lease) all;
    TAILQ_HEAD(, Lease) closed;
    TAILQ_HEAD(, Stored) released;
    Operations operations;
    Index holdings_names;
    Index lease_ids;
    Index stored_ids;
    Index group_ids;
    Index group_workspaces;
    Index to_describe; /* one group, of the leases whose descriptions may be out of date */
    Asides *asides;
    FailedImage failed_images[FAILED_IMAGES_MAX];
    int64_t last_episode_id;
    EpisodeListener episode_listener; /* its functions may be NULL */
    int64_t counting_from_ms;         /* for Counts */
    int64_t shutdown_by_ms;           /* 0 unless desktops are yet to be paused for one */
    bool has_ready_copies;
} Leases;

/* holdings.c */

Holdings *holdings_add(Supervisor *supervisor, Workspace *workspace);
/* NULL only before leases_follow_account has heard of the workspace. */
Holdings *holdings_find(const Supervisor *supervisor, const char *workspace);
Holdings *holdings_of(const Supervisor *supervisor, const Workspace *workspace);
/* Has the workspace's leases, meters and budget looked at no later than `at_ms`. */
void holdings_review_by(Supervisor *supervisor, Holdings *holdings, int64_t at_ms);
/* Asks the hypervisor for its size. */
void stored_measure(const Supervisor *supervisor, Stored *stored);
/* For a holder whose end is committed already: its files go before anything later is committed. */
void stored_release_committed(Supervisor *supervisor, Stored **stored);
/* Frees what nothing holds, once that is committed. */
void stored_collect(Supervisor *supervisor);
void stored_free(Stored *stored);

/* description.c */

/* The snapshot or machine that has its contents now; empty if it has none. */
const char *description_place(const LeaseRecord *record);
/* Describes a snapshot or a machine as that of `record`. */
void description_write(Supervisor *supervisor, const char *id, const LeaseRecord *record);
/* Fills in what `text` tells of, and returns when it was written. Returns 0 and changes nothing if it is NULL or
 * damaged. */
int64_t description_read(const char *text, LeaseRecord *record);
/* `told` is what description_read gave. */
bool description_tells_of_later_use(const DesktopRecord *told, const DesktopRecord *stored);
/* Has descriptions_update look at the lease, once its record is committed. */
void description_update_soon(Supervisor *supervisor, Lease *lease);
void descriptions_update(Supervisor *supervisor);

/* meter.c */

void meter_start(Supervisor *supervisor, Meter *meter, Holdings *payer, const LedgerRow *row, int64_t from_ms);
/* Writes the remaining rows, up to now. Does nothing to a meter that is stopped. */
void meter_stop(Supervisor *supervisor, Meter *meter);
/* Writes the row of every minute that has ended. */
void meters_advance(Supervisor *supervisor, Holdings *holdings);
/* Counts what a desktop's machines have moved. Call it before one of them is killed or its name is forgotten. */
void meter_take_network_bytes(Supervisor *supervisor, Lease *desktop);
/* What the workspace has cost since its last rows, and what an hour costs at those rates. */
int64_t meters_open_micros(const Supervisor *supervisor, const Holdings *holdings);
int64_t meters_hour_micros(const Supervisor *supervisor, const Holdings *holdings);
/* When the workspace will reach its spend cap if the daemon stops now; or NEVER_MS. */
int64_t meters_reach_cap_at_ms(const Supervisor *supervisor, const Holdings *holdings);
/* Corrects the rows that were written at prices which have since been undone. */
void meters_reprice(Supervisor *supervisor);

/* episode.c */

/* `origin` is the record whose snapshot or image the desktop now runs from: its own, or a state's. */
void episode_begin(Supervisor *supervisor, Lease *desktop, const LeaseRecord *origin);
/* Empty if it began from its image, or that is not known. */
const char *episode_snapshot(const LeaseRecord *desktop);
/* Does nothing unless one is open, and the caller writes the record. `reward` may be NULL. */
void episode_end(Supervisor *supervisor, Lease *desktop, const double *reward);
/* For a desktop that has just closed. It also tells the group. */
void episode_end_with_desktop(Supervisor *supervisor, Lease *desktop);
/* Stores what the episode's "command" or "checker" printed, and with it the members of `more`, which it takes and may
 * be NULL. */
ScriptExit episode_keep_output(Supervisor *supervisor, const LeaseRecord *desktop, const char *script,
                               const ShellResult *result, json_t *more);

/* lease.c */

Lease *lease_add(Supervisor *supervisor, const LeaseRecord *record);
void lease_free(Supervisor *supervisor, Lease *lease);
/* The record that a copy or a state of `parent` begins with. Of a desktop it names a new snapshot, yet to be captured.
 */
LeaseRecord lease_model_from(const Lease *parent);
/* A new lease like `model`, without a slot yet. */
Lease *lease_reserve(Supervisor *supervisor, const LeaseRecord *model);
/* Gives a reserved lease its slot. Its lifetime starts now. */
void lease_open(Supervisor *supervisor, Lease *lease);
/* Stops and starts meters as the table of statuses says; one that starts counts from `from_ms`. The caller writes the
 * record. */
void lease_set_status(Supervisor *supervisor, Lease *lease, Status status, int64_t from_ms);
/* The meter that its status calls for, or NULL. */
Meter *lease_meter(Lease *lease);
void lease_write(Supervisor *supervisor, Lease *lease);
/* Adds the record's id, key, run and image to `details`, which it takes. */
void lease_write_event(Supervisor *supervisor, const LeaseRecord *record, const char *type, json_t *details);
/* Takes back the close of a state or an image, which must not have been committed. */
void lease_reopen(Supervisor *supervisor, Lease *lease);
/* The open or reserved desktop that has it as its machine or its `other_machine`, or NULL. */
Lease *lease_find_by_machine(const Supervisor *supervisor, const char *machine);
/* Kills its `other_machine`, if it has one. */
void lease_end_other_machine(Supervisor *supervisor, Lease *desktop);
/* One more user, or one fewer. Unless `is_use`, its idle time goes on from where it was. */
void lease_count_user(Supervisor *supervisor, Lease *lease, int change, bool is_use);
/* Kills its machine, if it has one, and counts what that moved. */
void lease_end_machine(Supervisor *supervisor, Lease *desktop);
/* Holds the snapshot that its record names for its pause. */
void lease_hold_pause(Supervisor *supervisor, Lease *desktop);
/* How long a desktop has run since it started or resumed, but not before `from_ms`. */
int64_t lease_running_ms(const Supervisor *supervisor, const Lease *desktop, int64_t from_ms);

/* images.c */

/* The build that holds the name's place among max_published: the one that is ready, or else the first that is being
 * published. NULL if there is none. */
Lease *published_find(const Holdings *holdings, const char *name);
/* Makes a build that has been captured the one that its name means. Returns the one that it has closed, or NULL. The
 * caller writes the record. */
Lease *published_take_name(Supervisor *supervisor, Lease *image);

/* figures.c */

/* `key` is NULL for the workspace's own. */
Account holdings_account(const Supervisor *supervisor, const Holdings *holdings, const char *key);
/* What the host has spent in the period of its cap, and what the live leases can still cost. */
int64_t host_spend_micros(const Supervisor *supervisor);
/* The one way in: the key's limits, the workspace's, the host's, and whether anything can start at all. */
bool supervisor_admits(const Supervisor *supervisor, const AdmissionFacts *facts, const Demand *demand,
                       Refusal *refusal);

/* network.c */

/* Gives a desktop's machines the network in its record. One of them has just been launched or adopted. */
void network_take_machine(Supervisor *supervisor, Lease *desktop);
/* Whether a ready or paused desktop can have `network`, limits aside. */
bool network_is_possible(const Supervisor *supervisor, const Lease *desktop, const Network *network, Refusal *refusal);
/* For a client. The caller writes the record, and calls network_change_back if that cannot be committed. */
void network_change(Supervisor *supervisor, Lease *desktop, const Network *network);
void network_change_back(Supervisor *supervisor, Lease *desktop, const Network *before);
/* Enforces max_network, and shares out what is left of network_bytes_per_month. */
void networks_review(Supervisor *supervisor, Holdings *holdings);
/* The hypervisor's callback. */
void network_on_used(void *listener, const char *machine);

/* aside.c */

/* At start-up, before any lease is closed: makes the leases agree with their files. */
void asides_survey(Supervisor *supervisor);
/* After adopting: sets aside what the database does not know, and has the hypervisor remove all else that is not
 * held. */
void asides_sweep(Supervisor *supervisor, Store *store);
bool asides_are_settled(const Supervisor *supervisor);
void asides_close(Supervisor *supervisor);

/* disk.c */

/* Counts a desktop's writes from here on. Its machine has just been started or adopted. */
void disk_take_machine(Supervisor *supervisor, Lease *desktop);
/* The same after a reset or with no machine left, which also ends a freeze. */
void disk_replace_machine(Supervisor *supervisor, Lease *desktop);
/* The hypervisor's callbacks. */
void disk_on_measured(void *listener);
void disk_on_write_held(void *listener, const char *machine);

/* pause.c */

void pause_begin(Supervisor *supervisor, Lease *desktop, PauseCause cause, Reply reply);
/* Ends the machine of a desktop that is pausing, and whose snapshot is whole. */
void pause_finish(Supervisor *supervisor, Lease *desktop);
/* Lets one that is pausing run on. */
void pause_give_up(Supervisor *supervisor, Lease *desktop);
/* Of a resume that has been admitted, with what it reserves. */
void resume_begin(Supervisor *supervisor, Lease *desktop, const Reservation *reservation, Reply reply);
/* Puts a desktop that is resuming back to paused. `why` is what its request is told. */
void resume_give_up(Supervisor *supervisor, Lease *desktop, const Refusal *why);

/* ready.c */

void ready_image_put(Supervisor *supervisor, const ReadyImage *wanted);
