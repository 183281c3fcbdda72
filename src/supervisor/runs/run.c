/* The life of a run, and the way around its tasks and jobs. */
#include "internal.h"

#include <sys/param.h>

#include <deskd/log.h>

Run *run_add(Supervisor *supervisor, const RunRecord *record, const GroupListener *listener)
{
    Run *run = NEW(Run);
    run->record = *record;
    run->group = (Group){supervisor_find_workspace(supervisor, record->workspace),
                         .is_open = true,
                         .has_tasks = record->task_count > 0,
                         .records = record->records,
                         .listener = listener,
                         .context = run};
    run->tasks = memory_zeroed((size_t)record->task_count, sizeof(Task));
    run->jobs = memory_zeroed((size_t)run_job_count(run), sizeof(Job));
    run->is_requested = memory_zeroed((size_t)run_job_count(run) + 1, sizeof(bool));
    for (int64_t job = 1; job <= run_job_count(run); job++) {
        TEXT_COPY(run_job(run, job)->run, record->id);
        run_job(run, job)->position = job;
    }
    TAILQ_INIT(&run->claims);
    TAILQ_INSERT_TAIL(supervisor->runs, run, link);
    group_add(supervisor, record->id, &run->group);
    key_hold(supervisor, record->key); /* its limits apply to the run's starts even after it has expired */
    run_look_by(supervisor, run, 0);
    return run;
}

void run_put_task(Supervisor *supervisor, Run *run, const TaskRecord *record, const char *scripts)
{
    Task *task = &run->tasks[record->position];
    *task = (Task){*record, json_loads(scripts, 0, NULL),
                   .capture = stored_hold(supervisor, run->group.workspace, record->snapshot, &record->image_files)};
    if (task->capture)
        run_meter_capture(supervisor, run, task);
}

void run_meter_capture(Supervisor *supervisor, const Run *run, const Task *task)
{
    LedgerRow row = {.kind = KIND_CAPTURE};
    TEXT_COPY(row.workspace, run->record.workspace);
    TEXT_COPY(row.resource, task->record.prepared_by);
    TEXT_COPY(row.image, task->record.image);
    TEXT_COPY(row.run, run->record.id);
    TEXT_COPY(row.key, run->record.key);
    stored_start_meter(supervisor, task->capture, &row, task->record.metered_until_ms);
}

void run_release_capture(Supervisor *supervisor, Task *task)
{
    if (task->capture)
        stored_stop_meter(supervisor, task->capture);
    stored_release(supervisor, &task->capture);
}

void run_write(Supervisor *supervisor, const Run *run)
{
    journal_write(supervisor, CHANGE_RUN, &run->record, NULL);
}

void run_look_by(Supervisor *supervisor, Run *run, int64_t at_ms)
{
    run->due_ms = MIN(run->due_ms, at_ms);
    timer_set(supervisor, TIMER_RUNS, run->due_ms);
}

void run_end(Supervisor *supervisor, Run *run, RunStatus status, const char *reason)
{
    RunRecord *record = &run->record;
    record->status = status;
    record->ended_at_ms = supervisor->now_ms;
    TEXT_COPY(record->ended_reason, reason);
    run->group.is_open = false;
    FOR_EACH_LIVE (lease, supervisor, run->group.workspace)
        if (lease_record(lease)->kind == KIND_DESKTOP && text_equal(lease_record(lease)->run, record->id))
            lease_close(supervisor, lease, CLOSE_RUN, "run %s ended", record->id);
    run_write(supervisor, run);
    for (Task *task = run->tasks; task < run->tasks + record->task_count; task++) {
        run_release_capture(supervisor, task);
        /* A run is kept for ever, so its scripts are dropped. */
        journal_write(supervisor, CHANGE_TASK, &task->record, "{}");
    }
    journal_write_event(supervisor, record->workspace, "run_ended",
                        json_pack("{ss ss so}", "run", record->id, "status", run_status_names[status], "ended_reason",
                                  event_text(reason)));
    log_resource(LOG_INFO, record->workspace, record->id, "run %s of %s is %s%s%s", record->id, record->workspace,
                 run_status_names[status], *reason ? ": " : "", reason);

    run->written = journal_position(supervisor);
    key_release(supervisor, record->key);
    run_look_by(supervisor, run, 0);
    timer_set(supervisor, TIMER_QUEUE, 0);
}

void supervisor_end_run(Supervisor *supervisor, const char *id, RunStatus status, Reply reply)
{
    Run *run = run_find(supervisor, id);
    if (status == RUN_FINISHED && run->record.task_count > 0) {
        Refusal refusal;
        refuse(&refusal, REFUSAL_CONFLICT, "run %s has tasks, and finishes with its last copy. DELETE cancels it.", id);
        reply_refusal(reply, &refusal, NULL);
        return;
    }
    run_end(supervisor, run, status, status == RUN_CANCELLED ? "cancelled by client" : "");
    supervisor_await_commit(supervisor, reply);
}

void runs_cancel_revoked(Supervisor *supervisor)
{
    Run *run;
    TAILQ_FOREACH (run, supervisor->runs, link)
        if (run->group.is_open && key_is_revoked(supervisor, run->record.key))
            run_end(supervisor, run, RUN_CANCELLED, "its key was revoked");
}

void run_free(Supervisor *supervisor, Run *run)
{
    TAILQ_REMOVE(supervisor->runs, run, link);
    group_remove(&run->group);
    FOR_EACH_SAFELY (Claim, claim, &run->claims, link)
        free(claim);
    for (int64_t i = 0; i < run->record.task_count; i++)
        json_decref(run->tasks[i].scripts);
    free(run->tasks);
    free(run->jobs);
    free(run->is_requested);
    free(run);
}

/* Finding */

Run *run_find(const Supervisor *supervisor, const char *id)
{
    const Group *group = group_find(supervisor, id);
    return group ? group->context : NULL;
}

Caller run_caller(const Run *run)
{
    Caller caller = {.workspace = run->group.workspace};
    TEXT_COPY(caller.key, run->record.key);
    return caller;
}

const RunRecord *supervisor_find_run(const Supervisor *supervisor, const Workspace *workspace, const char *id)
{
    const Run *run = run_find(supervisor, id);
    return run && run->group.workspace == workspace ? &run->record : NULL;
}

const RunRecord *runs_find_on_image(const Supervisor *supervisor, const AnyImage *image)
{
    const Run *run;
    TAILQ_FOREACH (run, supervisor->runs, link) {
        if (!run->group.is_open || !image_is_visible(&image->image, run->record.workspace))
            continue;
        for (const Task *task = run->tasks; task < run->tasks + run->record.task_count; task++)
            if (image_is_under(image, task->record.image, task->record.image_id, &task->record.image_files))
                return &run->record;
    }
    return NULL;
}

RunRecord supervisor_run_so_far(const Supervisor *supervisor, const RunRecord *run)
{
    RunRecord so_far = *run;
    meters_add_run_cost(supervisor, &so_far);
    return so_far;
}

const TaskRecord *run_task(const RunRecord *run, size_t position)
{
    return &((const Run *)run)->tasks[position].record;
}

int64_t run_job_count(const Run *run)
{
    return run->record.task_count * (run->record.copies + 1);
}

Job *run_job(const Run *run, int64_t job)
{
    return &run->jobs[job - 1];
}

Task *run_task_of(const Run *run, int64_t job)
{
    return &run->tasks[(job - 1) / (run->record.copies + 1)];
}

int64_t run_first_job(const Run *run, const Task *task)
{
    return task->record.position * (run->record.copies + 1) + 1;
}

Purpose run_job_purpose(const Run *run, int64_t job)
{
    const Task *task = run_task_of(run, job);
    return job == run_first_job(run, task) ? FOR_PREPARATION : task->record.is_claimed ? FOR_CLIENT : FOR_RUN;
}

Task *run_task_of_desktop(const Run *run, const LeaseRecord *desktop)
{
    if (run && desktop->desktop.job)
        return run_task_of(run, desktop->desktop.job);
    for (int64_t i = 0; run && i < run->record.task_count; i++)
        if (text_equal(run->tasks[i].record.name, desktop->task))
            return &run->tasks[i];
    return NULL;
}
