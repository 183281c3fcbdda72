/* Desktops, states and published images: their slots, meters, snapshots and episodes, and the queue of starts.
 *
 * This is what the supervisor's other parts may use, beyond supervisor_leases.h. Leases know a run only as a Group. */
#pragma once

#include <deskd/index.h>
#include <deskd/supervisor_images.h>
#include <deskd/supervisor_runs.h>

#include "../accounts/accounts.h"

#define STOPPED_WHILE_DRIVEN "deskd stopped while it was driving this desktop"

void leases_open(Supervisor *supervisor);
void leases_close(Supervisor *supervisor);
/* Takes what is its own among the changes of store_load. */
void leases_load(Supervisor *supervisor, const Change *change);
/* Makes the machines and the snapshots agree with what was loaded, and takes the first reading of the clock. */
void leases_recover(Supervisor *supervisor, Store *store);
/* Whether no operation is in progress and no start waits. */
bool leases_are_settled(const Supervisor *supervisor);
/* Enforces the settings of `workspace`, or of all if that is NULL, as they now are. */
void leases_follow_account(Supervisor *supervisor, Workspace *workspace);
/* See supervisor_shut_down. */
void shutdown_begin(Supervisor *supervisor, int64_t within_ms);

/* The timers' work. */
void leases_review_due(Supervisor *supervisor);
void queue_serve(Supervisor *supervisor);
void queue_send_refusals(Supervisor *supervisor);
void clean_copies_serve(Supervisor *supervisor);
void asides_rescue_next(Supervisor *supervisor);
void idle_desktops_pause(Supervisor *supervisor);
void shutdown_advance(Supervisor *supervisor);
void ready_copies_update(Supervisor *supervisor);
void leases_write_use(Supervisor *supervisor);
void leases_collect(Supervisor *supervisor);

/* Groups */

/* Each function gets the group's `context`. What it writes is committed with the change that it is told of. */
typedef struct GroupListener {
    /* A desktop has its slot; it takes commands; it has closed. The last returns whether it will be tried again, so
     * that its episode does not count. */
    void (*opened)(Supervisor *supervisor, void *context, const LeaseRecord *desktop);
    void (*running)(Supervisor *supervisor, void *context, Lease *desktop);
    bool (*closed)(Supervisor *supervisor, void *context, const LeaseRecord *desktop, bool is_lost_by_host);
    void (*charged)(Supervisor *supervisor, void *context, const LedgerRow *row);
    void (*episode_ended)(Supervisor *supervisor, void *context, const LeaseRecord *desktop);
    /* A start has left the queue, to begin or to be refused. */
    void (*wait_ended)(Supervisor *supervisor, void *context);
    /* The start of a job was refused before it had a slot. */
    void (*job_refused)(Supervisor *supervisor, void *context, int64_t job, const Refusal *refusal);
    /* The workspace is suspended or out of budget, and its desktops are closed. */
    void (*halted)(Supervisor *supervisor, void *context, const char *reason);
} GroupListener;

/* The desktops and starts that name one run. Only an open group takes new ones. */
typedef struct Group {
    Workspace *workspace;
    bool is_open;
    bool has_tasks; /* so it counts toward max_parallel_runs, and an episode that is not a job's first is extra */
    bool records;
    const GroupListener *listener;
    void *context;
    IndexEntry by_id;
    IndexEntry by_workspace;
} Group;

void group_add(Supervisor *supervisor, const char *id, Group *group);
void group_remove(Group *group);
/* Open or not. */
Group *group_find(const Supervisor *supervisor, const char *id);
/* The open ones of a workspace, starting from NULL. */
Group *group_next_open(const Supervisor *supervisor, const Workspace *workspace, const Group *previous);

/* Stored things */

/* Something that a workspace keeps on the host's disk, today always a snapshot: the contents of a state or a
 * published image or a paused desktop, how a desktop or its episode began, a run's prepared task. It lasts while it is
 * held. Its files go only after the commit of whatever released it last, since a crash must not bring back a holder
 * without them.
 *
 * One that comes from a published image holds that image's, and its size leaves out the layers that the two share. So
 * those count once, for as long as anything needs them. */
typedef struct Stored Stored;

/* NULL for an empty id. The first hold makes it, empty. `files` are those of the image that it is, or comes from. */
Stored *stored_hold(Supervisor *supervisor, const Workspace *owner, const char *id, const ImageFiles *files);
/* Empties `*stored`, which may be NULL already. */
void stored_release(Supervisor *supervisor, Stored **stored);
const char *stored_id(const Stored *stored);
/* While it is metered, and always if it is an image's, its size counts toward storage_bytes; otherwise, since desktops
 * hold it, toward desktop_disk_bytes. */
void stored_start_meter(Supervisor *supervisor, Stored *stored, const LedgerRow *row, int64_t from_ms);
void stored_stop_meter(Supervisor *supervisor, Stored *stored);

/* Images */

/* As supervisor_find_image, but a damaged one is found too. Unless `id` is NULL, only the one with that id is. */
bool image_look_up(const Supervisor *supervisor, const Workspace *workspace, const char *name, const char *id,
                   AnyImage *found, Refusal *refusal);
/* Whether a lease or a task with these three fields came from some build of `image`, or from a published image that
 * lies on one. The caller has checked that it is of the image's workspace, if that has one. */
bool image_is_under(const AnyImage *image, const char *name, const char *id, const ImageFiles *files);

/* Starting and closing */

typedef enum Purpose {
    FOR_CLIENT,
    FOR_RUN,         /* deskd runs its task's command and scores it */
    FOR_PREPARATION, /* deskd sets its task up and captures it; it has no episode */
} Purpose;

/* What a run adds to a StartRequest. All zeros for a client's own start. */
typedef struct JobStart {
    int64_t job;
    Purpose purpose;
    const TaskRecord *task; /* good while the group is open. A copy starts from its snapshot */
} JobStart;

void queue_start(Supervisor *supervisor, const StartRequest *request, JobStart job, Reply reply);
/* Returns whether it has stopped a start with this reply context. */
bool queue_withdraw(Supervisor *supervisor, const void *context, const Refusal *why);
/* Why the oldest of a run's starts, or of its jobs' starts, is waiting; NULL if none is. */
const Refusal *queue_find_obstacle(const Supervisor *supervisor, const char *run, bool of_jobs);
/* Tells the caller's workspace that a start has begun to wait. `why` is the refusal that it would get otherwise. */
void queue_write_event(Supervisor *supervisor, const Caller *caller, const char *run, int64_t count,
                       const Refusal *why);

/* Fills in the image, the snapshot and the shape of `model`. */
bool source_find_image(Supervisor *supervisor, const Workspace *workspace, const char *name, LeaseRecord *model,
                       Refusal *refusal);
/* NULL, with the reason, unless the workspace has that state and it is saved. */
Lease *source_find_state(Supervisor *supervisor, const Workspace *workspace, const char *id, Refusal *refusal);

Purpose lease_purpose(const Lease *desktop);
/* At start-up: the purpose is not stored, since the run knows it. */
void lease_restore_purpose(Lease *desktop, Purpose purpose);
/* The one way out. Does nothing to a lease that is already closed. */
__attribute__((format(printf, 4, 5))) void lease_close(Supervisor *supervisor, Lease *lease, CloseCause cause,
                                                       const char *format, ...);
/* Adds the cost of a run's desktops and captures since their last ledger rows. */
void meters_add_run_cost(const Supervisor *supervisor, RunRecord *run);

/* Episodes */

/* As supervisor_verify. `task_scripts` is NULL for a desktop without a task. */
void lease_verify(Supervisor *supervisor, Lease *desktop, json_t *scoring, const json_t *task_scripts, Reply reply);
/* These do nothing unless one is open. The record is written with the desktop's next change. */
void episode_keep_command(Supervisor *supervisor, Lease *desktop, const ShellResult *result);
void episode_end_invalid(Supervisor *supervisor, Lease *desktop, InvalidCause cause, const char *reason);
void script_describe_failure(const char *what, const ShellResult *result, char *text, size_t size);
