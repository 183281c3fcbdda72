/* The jobs that deskd does itself. A preparation: run `setup`, capture, close. A copy: run `command`, verify, close.
 * While the desktop is open its run is running, since the end of a run closes its desktops. */
#include "run.h"

#include <sys/param.h>

#include <deskd/lease.h>

static Resource *desktop_of(const Operation *operation)
{
    return operation->results[0];
}

static Task *task_of(const Operation *operation)
{
    const Record *record = &desktop_of(operation)->record;
    return run_task_of(run_find(operation->supervisor, record->run), record->job);
}

static void close_and_conclude(Operation *operation, const char *outcome)
{
    Resource *desktop = desktop_of(operation);
    resource_close(operation->supervisor, desktop, CLOSE_RUN, "run %s: %s", desktop->record.run, outcome);
    operation_conclude_regardless(operation);
}

/* Otherwise the desktop is closed, as lost to the host if it was still open. */
static bool may_go_on(Operation *operation)
{
    supervisor_catch_up(operation->supervisor);
    if (operation->supervisor->stopping)
        refuse(&operation->refusal, REFUSAL_UNAVAILABLE, STOPPED_WHILE_DRIVEN);
    if (operation_is_intact(operation))
        return true;
    operation_conclude(operation);
    return false;
}

static void on_task_captured(Operation *operation)
{
    const Record *record = &desktop_of(operation)->record;
    TaskRecord *task = &task_of(operation)->record;
    TEXT_COPY(task->snapshot, operation->snapshot);
    TEXT_COPY(task->image, record->image);
    TEXT_COPY(task->image_id, record->image_id);
    task->shape = record->shape;
    journal_write(operation->supervisor, CHANGE_TASK, task, NULL);
    close_and_conclude(operation, "task prepared");
}

/* Durable, so that the run resumes even after a reboot. */
static void capture_task(Operation *operation)
{
    char snapshot[ID_SIZE];
    id_new(ID_SNAPSHOT, snapshot);
    operation_capture(operation, snapshot, true, on_task_captured);
}

static void on_set_up(void *context, const ShellResult *result, const Error *error)
{
    Operation *operation = context;
    if (!may_go_on(operation))
        return;
    if (!error && result->exit_code == 0 && !result->timed_out) {
        capture_task(operation);
        return;
    }
    TaskRecord *task = &task_of(operation)->record;
    if (error)
        TEXT_FORMAT(task->failure, "setup could not run: %s", error->message);
    else
        script_describe_failure("setup", result, task->failure, sizeof(task->failure));
    close_and_conclude(operation, "setup failed");
}

static void on_verified(void *context, const Outcome *outcome)
{
    Operation *operation = context;
    /* A client may have scored it first. */
    if (!outcome->refusal ||
        (outcome->refusal->code == REFUSAL_CONFLICT && desktop_of(operation)->record.episode.ended_at_ms)) {
        close_and_conclude(operation, "episode ended");
        return;
    }
    operation->refusal = *outcome->refusal;
    operation_conclude(operation);
}

/* However the command ended, the checker judges what it left. */
static void on_command_run(void *context, const ShellResult *result, const Error *error)
{
    Operation *operation = context;
    if (!may_go_on(operation))
        return;
    Supervisor *supervisor = operation->supervisor;
    if (error) {
        char reason[TITLE_SIZE];
        episode_end_invalid(supervisor, desktop_of(operation), INVALID_GUEST,
                            TEXT_FORMAT(reason, "the desktop broke: %s", error->message));
        close_and_conclude(operation, "episode ended");
        return;
    }
    Record *record = &desktop_of(operation)->record;
    if (episode_is_open(&record->episode))
        record->episode.command = episode_keep_output(supervisor, record, "command", result, NULL);
    json_auto_t *scoring = json_object();
    supervisor_verify(supervisor, desktop_of(operation), scoring, (Reply){.done = on_verified, .context = operation});
}

static void run_script(Operation *operation)
{
    Supervisor *supervisor = operation->supervisor;
    const Record *record = &desktop_of(operation)->record;
    bool prepares = run_job_prepares(run_find(supervisor, record->run), record->job);
    const char *script = task_script(task_of(operation), prepares ? "setup" : "command");
    /* The end of the lease is kept for the capture or the checker. */
    int64_t left_ms = lease_expires_at_ms(record) - supervisor->now_ms;
    int64_t kept_ms =
        MAX(json_integer_value(json_object_get(task_scoring(task_of(operation)), "timeout_ms")), CHECKER_TIMEOUT_MS);
    int64_t timeout_ms = MAX(left_ms - MIN(left_ms / 4, kept_ms), 1);
    if (supervisor->stopping)
        may_go_on(operation);
    else if (script)
        supervisor->shell->run(supervisor->shell, record->machine, &(ShellScript){script, .timeout_ms = timeout_ms},
                               prepares ? on_set_up : on_command_run, operation);
    else
        capture_task(operation);
}

void work_begin(Supervisor *supervisor, Resource *desktop)
{
    desktop->is_worked = true;
    Operation *operation = operation_new(supervisor, sizeof(Operation), desktop, reply_to_nobody());
    operation->undo = operation_close_results;
    operation_add_result(operation, desktop);
    operation_commit(operation, run_script);
}
