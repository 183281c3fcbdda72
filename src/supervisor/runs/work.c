/* The jobs that deskd does itself. A preparation: run `setup`, capture, close. A copy: run `command`, verify, close.
 * While the desktop is open its run is running, since the end of a run closes its desktops. */
#include "internal.h"

#include <sys/param.h>

#include "../leases/operation.h"

static Task *task_of(const Supervisor *supervisor, const Lease *desktop)
{
    return run_task_of_desktop(run_find(supervisor, lease_record(desktop)->run), lease_record(desktop));
}

void supervisor_verify(Supervisor *supervisor, Lease *desktop, json_t *scoring, Reply reply)
{
    const Task *task = task_of(supervisor, desktop);
    lease_verify(supervisor, desktop, scoring, task ? task->scripts : NULL, reply);
}

/* The stages that are left then do not run. */
static void close_desktop(Operation *operation, const char *outcome)
{
    lease_close(operation->supervisor, operation->desktop, CLOSE_RUN, "run %s: %s",
                lease_record(operation->desktop)->run, outcome);
}

/* Otherwise the operation fails, and closes the desktop as lost to the host if it is still open. */
static bool may_go_on(Operation *operation)
{
    supervisor_catch_up(operation->supervisor);
    if (operation->supervisor->stopping)
        refuse(&operation->refusal, REFUSAL_UNAVAILABLE, STOPPED_WHILE_DRIVEN);
    return operation_is_intact(operation);
}

static Progress run_script(Operation *operation, const char *name, ShellDone done)
{
    if (!may_go_on(operation))
        return STAGE_DONE;
    Supervisor *supervisor = operation->supervisor;
    const LeaseRecord *record = lease_record(operation->desktop);
    const json_t *scripts = task_of(supervisor, operation->desktop)->scripts;
    /* The end of the lease is kept for the capture or the checker. */
    int64_t left_ms = lease_expires_at_ms(record) - supervisor->now_ms;
    int64_t kept_ms =
        MAX(json_integer_value(json_object_get(json_object_get(scripts, "verify"), "timeout_ms")), CHECKER_TIMEOUT_MS);
    ShellScript script = {json_string_value(json_object_get(scripts, name)),
                          .timeout_ms = MAX(left_ms - MIN(left_ms / 4, kept_ms), 1)};
    if (!script.text)
        return STAGE_DONE;
    supervisor->shell->run(supervisor->shell, record->workspace, record->desktop.machine, &script, done, operation);
    return STAGE_WAITS;
}

/* A preparation */

static void on_set_up(void *context, const ShellResult *result, const Error *error)
{
    Operation *operation = context;
    if (may_go_on(operation) && (error || result->exit_code != 0 || result->timed_out)) {
        TaskRecord *task = &task_of(operation->supervisor, operation->desktop)->record;
        if (error)
            TEXT_FORMAT(task->failure, "setup could not run: %s", error->message);
        else
            script_describe_failure("setup", result, task->failure, sizeof(task->failure));
        close_desktop(operation, "setup failed");
    }
    operation_resume(operation);
}

static Progress run_setup(Operation *operation)
{
    return run_script(operation, "setup", on_set_up);
}

/* Durable, so that the run resumes even after a reboot. */
static Progress capture_task(Operation *operation)
{
    Supervisor *supervisor = operation->supervisor;
    char snapshot[ID_SIZE];
    /* By this a start-up knows a capture that a crash kept from being recorded. */
    id_derive(ID_SNAPSHOT, lease_record(operation->desktop)->id, snapshot);
    const Run *run = run_find(supervisor, lease_record(operation->desktop)->run);
    operation->capture =
        stored_hold(supervisor, run->group.workspace, snapshot, &lease_record(operation->desktop)->image_files);
    operation->capture_kind = CAPTURE_DURABLE;
    return stage_capture(operation);
}

static Progress keep_capture(Operation *operation)
{
    Supervisor *supervisor = operation->supervisor;
    const LeaseRecord *record = lease_record(operation->desktop);
    Task *task = task_of(supervisor, operation->desktop);
    const Run *run = run_find(supervisor, record->run);
    /* Other tasks were prepared beside this one, when none of their sizes was known. */
    Account account = supervisor_admission_facts(supervisor, &(Caller){.workspace = run->group.workspace}).workspace;
    if (account.used[LIMIT_STORAGE_BYTES] >= account.limits.value[LIMIT_STORAGE_BYTES]) {
        task->lacks_storage = true;
        close_desktop(operation, "the limit on storage is reached, so the task will be prepared again");
        return STAGE_DONE;
    }
    task->capture = operation->capture;
    operation->capture = NULL;
    TEXT_COPY(task->record.snapshot, stored_id(task->capture));
    TEXT_COPY(task->record.image, record->image);
    TEXT_COPY(task->record.image_id, record->image_id);
    TEXT_COPY(task->record.prepared_by, record->id);
    task->record.image_files = record->image_files;
    task->record.shape = record->shape;
    task->record.has_network_device = record->has_network_device;
    task->record.metered_until_ms = supervisor->now_ms;
    run_meter_capture(supervisor, run, task);
    journal_write(supervisor, CHANGE_TASK, &task->record, NULL);
    close_desktop(operation, "task prepared");
    return STAGE_DONE;
}

/* A copy */

/* However the command ended, the checker judges what it left. */
static void on_command_run(void *context, const ShellResult *result, const Error *error)
{
    Operation *operation = context;
    bool goes_on = may_go_on(operation);
    char reason[TITLE_SIZE];
    if (goes_on && error) {
        episode_end_invalid(operation->supervisor, operation->desktop, INVALID_GUEST,
                            TEXT_FORMAT(reason, "the desktop broke: %s", error->message));
        close_desktop(operation, "episode ended");
    } else if (goes_on) {
        episode_keep_command(operation->supervisor, operation->desktop, result);
    }
    operation_resume(operation);
}

static Progress run_command(Operation *operation)
{
    return run_script(operation, "command", on_command_run);
}

static void on_verified(void *context, const Outcome *outcome)
{
    Operation *operation = context;
    /* A client may have scored it first. */
    bool has_ended = lease_record(operation->desktop)->desktop.episode.ended_at_ms;
    if (!outcome->refusal || (outcome->refusal->code == REFUSAL_CONFLICT && has_ended))
        close_desktop(operation, "episode ended");
    else
        operation->refusal = *outcome->refusal;
    operation_resume(operation);
}

static Progress verify(Operation *operation)
{
    json_auto_t *scoring = json_object();
    supervisor_verify(operation->supervisor, operation->desktop, scoring,
                      (Reply){.done = on_verified, .context = operation});
    return STAGE_WAITS;
}

void work_begin(Supervisor *supervisor, Lease *desktop)
{
    static const OperationKind kind = {sizeof(Operation), .undo = operation_close_results};
    static const Stage preparation[] = {
        stage_commit, run_setup, stage_commit, stage_take_turn, capture_task, keep_capture, NULL,
    };
    static const Stage copy[] = {stage_commit, run_command, verify, NULL};
    Operation *operation = operation_new(supervisor, &kind, NULL, reply_to_nobody());
    operation->desktop = desktop;
    operation_add_result(operation, desktop);
    operation_run(operation, lease_purpose(desktop) == FOR_PREPARATION ? preparation : copy);
}
