/* A start is a row of steps, each of which ends in `advance`:
 *
 *   launch -> load -> hand over -> refresh
 *
 * A blank spare rests after the launch. A restored spare rests after the load and a rehearsal: it runs a refresh and a
 * command and is paused again, so that the code and the pages which those need are at hand. A desktop can claim a spare
 * at any point, and the steps go on from there. */
#include "start.h"

#include <errno.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "images.h"
#include "snapshot.h"
#include "spares.h"

#define START_TIMEOUT_MS (3 * MINUTE_MS)
#define REHEARSAL_TIMEOUT_MS (10 * SECOND_MS)

/* What was done last. */
typedef enum Stage {
    STAGE_NEW,
    STAGE_LAUNCHED,
    STAGE_LOADED,
    STAGE_RESUMED_TO_REHEARSE,
    STAGE_REFRESHED_TO_REHEARSE,
    STAGE_COMMAND_REHEARSED,
    STAGE_PAUSED_AGAIN,
    STAGE_HANDED_OVER,
    STAGE_REFRESHED,
} Stage;

typedef int (*Step)(Start *start, Qemu *qemu, Error *error);

struct Start {
    Machine *machine;
    Stage stage;
    bool busy;        /* a step is under way, and holds the machine */
    bool awaits_lock; /* on its build; no step begins until then */
    bool restored;
    Source wanted;
    char *hostname; /* NULL until a desktop has claimed the machine */

    /* The worker's during a step. They are copies, since a desktop that takes a spare may change what is wanted. */
    Step step;
    bool spare;
    char *build_folder;
    Manifest image;        /* as it was at the launch */
    char *snapshot_folder; /* NULL when starting from the image itself */
    Manifest snapshot;
    int agent_fd;
    int result;
    Error error;
};

/* A start that got no machine. */
typedef struct Refused {
    HypervisorDone done;
    void *context;
    Error error;
} Refused;

void start_free(Start *start)
{
    if (!start)
        return;
    cleanup_close(&start->agent_fd);
    free(start->hostname);
    free(start->build_folder);
    free(start->snapshot_folder);
    free(start);
}

/* Steps on the machine's worker */

static Contents build_of(const Start *start)
{
    return (Contents){start->build_folder, &start->image};
}

static Contents source_of(const Start *start)
{
    return start->snapshot_folder ? (Contents){start->snapshot_folder, &start->snapshot} : build_of(start);
}

static int check_source(Start *start, const Qemu *qemu, Error *error)
{
    Contents build = build_of(start);
    return snapshot_check(&build, start->snapshot_folder, &qemu->driver->platform, &start->snapshot, error);
}

static int launch(Start *start, Qemu *qemu, Error *error)
{
    Contents build = build_of(start);
    Contents source = source_of(start);
    if (images_read_build(start->machine->host->images_dir, basename(start->build_folder), &start->image, error) < 0 ||
        check_source(start, qemu, error) < 0 || qemu_prepare(qemu, &build, &source, start->spare, error) < 0)
        return -error->code;
    return qemu_launch(qemu, &build, false, error);
}

static int load(Start *start, Qemu *qemu, Error *error)
{
    Contents source = source_of(start);
    if (check_source(start, qemu, error) < 0 || qemu_attach(qemu, error) < 0)
        return -error->code;
    start->agent_fd = qemu_connect_agent(qemu, error);
    return start->agent_fd < 0 ? start->agent_fd : snapshot_load(qemu, &start->image, &source, error);
}

static int resume(Start *start, Qemu *qemu, Error *error)
{
    return qemu_resume(qemu, error);
}

static int pause_again(Start *start, Qemu *qemu, Error *error)
{
    return qemu_pause(qemu, error);
}

static int hand_over(Start *start, Qemu *qemu, Error *error)
{
    /* A source that was damaged since it was loaded is refused, as it would be without a spare. */
    if ((start->restored && check_source(start, qemu, error) < 0) || qemu_attach(qemu, error) < 0 ||
        qemu_assign(qemu, start->machine->id, start->image.image.id, error) < 0)
        return -error->code;
    return qemu_resume(qemu, error);
}

/* Steps on the event loop */

static void advance(Start *start);

static void begin_step(Start *start, Stage stage)
{
    machine_hold(start->machine);
    start->busy = true;
    start->stage = stage;
}

static int follow_up(Start *start, Error *error)
{
    Machine *machine = start->machine;
    if (start->stage == STAGE_LAUNCHED)
        return machine_watch(machine, error);
    if (start->stage != STAGE_LOADED && start->agent_fd >= 0)
        return guest_new(machine->host->event, take_fd(&start->agent_fd), &machine->guest, error);
    return 0;
}

static void end_step(void *job)
{
    Start *start = job;
    Machine *machine = start->machine;
    start->busy = false;
    /* A spare may have been made from another source than its claimant's, which still deserves its second try. */
    if (start->result < 0 && start->spare && start->error.code == ENOEXEC)
        start->error.code = EIO;
    if (machine->status != MACHINE_ENDED && (start->result < 0 || follow_up(start, &start->error) < 0))
        machine_end(machine, &start->error);
    advance(start);
    machine_release(machine);
}

static void run_step(void *job)
{
    Start *start = job;
    start->result = start->step(start, &start->machine->qemu, &start->error);
}

static void submit(Start *start, Step step, Stage stage)
{
    const char *snapshot = start->wanted.snapshot;
    begin_step(start, stage);
    start->step = step;
    start->spare = !start->hostname;
    free(start->snapshot_folder);
    start->snapshot_folder = snapshot[0] ? host_snapshot_folder(start->machine->host, snapshot) : NULL;
    workers_submit(start->machine->worker, run_step, end_step, start);
}

static void on_refreshed(void *context, const Error *error)
{
    Start *start = context;
    if (error || process_has_ended(&start->machine->qemu.process, 0))
        start->result = error_set(&start->error, EIO, "the guest did not take up work: %s",
                                  error ? error->message : "QEMU has ended");
    end_step(start);
}

static void refresh(Start *start, const char *hostname, Stage stage)
{
    begin_step(start, stage);
    guest_refresh(start->machine->guest, hostname, on_refreshed, start);
}

static void ignore_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
}

/* A guest that cannot run the command is still a true copy of its source. */
static void on_rehearsed(void *context, const GuestExit *exit, const Error *error)
{
    end_step(context);
}

static void rehearse_command(Start *start)
{
    static const char *const argv[] = {"/bin/bash", "-c", "--", "echo; /bin/true", NULL};
    static const GuestCommandHandlers handlers = {.output = ignore_output, .done = on_rehearsed};
    begin_step(start, STAGE_COMMAND_REHEARSED);
    guest_exec(start->machine->guest, &(GuestCommand){.argv = argv, .timeout_ms = REHEARSAL_TIMEOUT_MS}, &handlers,
               start);
}

static void rest(Machine *machine)
{
    machine->timer = sd_event_source_disable_unref(machine->timer);
    spares_note_ready(machine->host->spares, machine);
}

static void finish(Machine *machine)
{
    Kept *snapshot = host_find_snapshot(machine->host, machine->start->wanted.snapshot);
    if (snapshot)
        snapshot->reusable = true;
    start_free(machine->start);
    machine->start = NULL;
    machine->status = MACHINE_RUNNING;
    machine->timer = sd_event_source_disable_unref(machine->timer);
    machine_report_start(machine, NULL);
}

static void advance(Start *start)
{
    bool claimed = start->hostname != NULL;
    if (start->busy || start->awaits_lock || start->machine->status == MACHINE_ENDED)
        return;
    switch (start->stage) {
    case STAGE_NEW:
        submit(start, launch, STAGE_LAUNCHED);
        break;
    case STAGE_LAUNCHED:
        if (claimed || start->restored)
            submit(start, load, STAGE_LOADED);
        else
            rest(start->machine);
        break;
    case STAGE_LOADED:
        submit(start, claimed ? hand_over : resume, claimed ? STAGE_HANDED_OVER : STAGE_RESUMED_TO_REHEARSE);
        break;
    case STAGE_RESUMED_TO_REHEARSE:
        refresh(start, "spare", STAGE_REFRESHED_TO_REHEARSE);
        break;
    case STAGE_REFRESHED_TO_REHEARSE:
        rehearse_command(start);
        break;
    case STAGE_COMMAND_REHEARSED:
        submit(start, pause_again, STAGE_PAUSED_AGAIN);
        break;
    case STAGE_PAUSED_AGAIN:
        if (claimed)
            submit(start, hand_over, STAGE_HANDED_OVER);
        else
            rest(start->machine);
        break;
    case STAGE_HANDED_OVER:
        refresh(start, start->hostname, STAGE_REFRESHED);
        break;
    case STAGE_REFRESHED:
        finish(start->machine);
        break;
    }
}

static void attach_start(Machine *machine, const Source *source)
{
    machine->start = NEW(Start);
    *machine->start = (Start){.machine = machine, .agent_fd = -1};
    machine->start->build_folder = images_build_folder(machine->host->images_dir, source->image_id);
}

static void head_for(Machine *machine, const Source *source)
{
    machine->start->wanted = *source;
    machine_set_timer(machine, START_TIMEOUT_MS, ETIMEDOUT, "the machine did not start within 3 minutes");
    advance(machine->start);
}

void start_spare(Machine *machine, const Source *source, bool restored)
{
    attach_start(machine, source);
    machine->start->restored = restored;
    head_for(machine, source);
}

static void report_refused(void *job)
{
    AUTO_FREE Refused *refused = job;
    refused->done(refused->context, &refused->error);
}

static int check_request(const Host *host, const char *id, const Source *source, Error *error)
{
    if (host->closing)
        return error_set(error, ECANCELED, "deskd is stopping");
    if (!link_is_up(host->link))
        return error_set(error, ENOTCONN, "libvirt cannot be reached");
    if (source->snapshot[0] && !id_is(ID_SNAPSHOT, source->snapshot))
        return error_set(error, ENOEXEC, "\"%s\" cannot name a snapshot", source->snapshot);
    return machine_check_name(host, id, error);
}

static void on_build_locked(void *context, const Error *error)
{
    Machine *machine = context;
    machine->start->awaits_lock = false;
    if (error)
        machine_end(machine, error);
    advance(machine->start);
    machine_release(machine);
}

void host_start(Hypervisor *self, const char *id, const Source *source, const char *hostname, HypervisorDone done,
                void *context)
{
    Host *host = host_of(self);
    Refused refused = {.done = done, .context = context};
    Machine *machine = NULL;
    if (check_request(host, id, source, &refused.error) < 0 ||
        (!(machine = spares_take(host->spares, source)) && machine_new(host, id, &machine, &refused.error) < 0)) {
        workers_post(host->chores, report_refused, memory_duplicate(&refused, sizeof(refused)));
        return;
    }
    if (!machine->start)
        attach_start(machine, source);
    TEXT_COPY(machine->id, id);
    machine->start_done = done;
    machine->start_context = context;
    machine->start->hostname = text_new("%s", hostname);
    machine->build = catalog_acquire(host->catalog, source->image_id);
    machine->start->awaits_lock = !build_is_locked(machine->build);
    if (machine->start->awaits_lock)
        build_lock(machine->build, on_build_locked, machine_hold(machine));
    spares_begin_work(host->spares);
    head_for(machine, source);
}
