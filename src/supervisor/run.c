/* The life of a run, and the way around its tasks and jobs. */
#include "run.h"

#include <deskd/log.h>
#include <deskd/memory.h>

Run *run_add(Supervisor *supervisor, const RunRecord *record)
{
    Run *run = NEW(Run);
    run->record = *record;
    run->workspace = supervisor_find_workspace(supervisor, record->workspace);
    run->tasks = memory_zeroed((size_t)record->task_count, sizeof(Task));
    run->jobs = memory_zeroed((size_t)run_job_count(run), sizeof(Job));
    for (int64_t position = 1; position <= run_job_count(run); position++) {
        TEXT_COPY(run_job(run, position)->run, record->id);
        run_job(run, position)->position = position;
    }
    TAILQ_INIT(&run->claims);
    TAILQ_INSERT_TAIL(&supervisor->runs, run, link);
    return run;
}

void run_put_task(Run *run, const TaskRecord *record, const char *scripts)
{
    run->tasks[record->position] = (Task){*record, json_loads(scripts, 0, NULL)};
}

void run_write(Supervisor *supervisor, Run *run)
{
    journal_write(supervisor, CHANGE_RUN, &run->record, NULL);
    run->written = supervisor->journal.written;
}

void run_end(Supervisor *supervisor, Run *run, RunStatus status, const char *reason)
{
    RunRecord *record = &run->record;
    record->status = status;
    record->ended_at_ms = supervisor->now_ms;
    TEXT_COPY(record->ended_reason, reason);
    FOR_EACH_LIVE (resource, supervisor)
        if (resource->record.kind == KIND_DESKTOP && text_equal(resource->record.run, record->id))
            resource_close(supervisor, resource, CLOSE_RUN, "run %s ended", record->id);
    run_write(supervisor, run);
    for (int64_t i = 0; i < record->task_count; i++) {
        /* A run is kept for ever, so it sheds its scripts. */
        journal_write(supervisor, CHANGE_TASK, &run->tasks[i].record, "{}");
        snapshot_let_go(supervisor, run->tasks[i].record.snapshot);
    }

    supervisor->sweep_keys_at_ms = 0;
    supervisor_stir(supervisor, 0);
    event_write(supervisor, record->workspace, "run_ended",
                json_pack("{ss ss so}", "run", record->id, "status", run_status_names[status], "ended_reason",
                          event_text(reason)));
    log_resource(LOG_INFO, record->workspace, record->id, "run %s of %s is %s%s%s", record->id, record->workspace,
                 run_status_names[status], *reason ? ": " : "", reason);
}

void supervisor_end_run(Supervisor *supervisor, const char *id, RunStatus status, Reply reply)
{
    run_end(supervisor, run_find(supervisor, id), status, status == RUN_CANCELLED ? "cancelled by client" : "");
    supervisor_flush(supervisor, reply);
}

void run_free(Supervisor *supervisor, Run *run)
{
    TAILQ_REMOVE(&supervisor->runs, run, link);
    for (PendingClaim *claim = TAILQ_FIRST(&run->claims), *next; claim; claim = next) {
        next = TAILQ_NEXT(claim, link);
        free(claim);
    }
    for (int64_t i = 0; i < run->record.task_count; i++)
        json_decref(run->tasks[i].scripts);
    free(run->tasks);
    free(run->jobs);
    free(run);
}

void runs_collect(Supervisor *supervisor)
{
    for (Run *run = TAILQ_FIRST(&supervisor->runs), *next; run; run = next) {
        next = TAILQ_NEXT(run, link);
        if (run->record.status != RUN_RUNNING && run->written <= supervisor->journal.committed &&
            TAILQ_EMPTY(&run->claims))
            run_free(supervisor, run);
    }
}

Run *run_find(const Supervisor *supervisor, const char *id)
{
    Run *run = *id ? TAILQ_FIRST(&supervisor->runs) : NULL;
    while (run && !text_equal(run->record.id, id))
        run = TAILQ_NEXT(run, link);
    return run;
}

Run *run_next_running(const Supervisor *supervisor, const Run *previous)
{
    Run *run = previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&supervisor->runs);
    while (run && run->record.status != RUN_RUNNING)
        run = TAILQ_NEXT(run, link);
    return run;
}

const RunRecord *supervisor_find_run(const Supervisor *supervisor, const Workspace *workspace, const char *id)
{
    const Run *run = run_find(supervisor, id);
    return run && run->workspace == workspace ? &run->record : NULL;
}

const TaskRecord *run_task(const RunRecord *run, size_t position)
{
    return &((const Run *)run)->tasks[position].record;
}

int64_t run_job_count(const Run *run)
{
    return run->record.task_count * (run->record.copies + 1);
}

Job *run_job(const Run *run, int64_t position)
{
    return &run->jobs[position - 1];
}

Task *run_task_of(const Run *run, int64_t job)
{
    return &run->tasks[(job - 1) / (run->record.copies + 1)];
}

int64_t run_first_job(const Run *run, const Task *task)
{
    return task->record.position * (run->record.copies + 1) + 1;
}

bool run_job_prepares(const Run *run, int64_t job)
{
    return job == run_first_job(run, run_task_of(run, job));
}

bool run_drives_job(const Run *run, int64_t job)
{
    return run && job > 0 && (run_job_prepares(run, job) || !run_task_of(run, job)->record.is_claimed);
}

bool run_drives(const Supervisor *supervisor, const Record *desktop)
{
    return desktop->job > 0 && run_drives_job(run_find(supervisor, desktop->run), desktop->job);
}

Task *run_task_of_desktop(const Supervisor *supervisor, const Record *desktop)
{
    const Run *run = run_find(supervisor, desktop->run);
    for (int64_t i = 0; run && i < run->record.task_count; i++)
        if (text_equal(run->tasks[i].record.name, desktop->task))
            return &run->tasks[i];
    return NULL;
}

const char *task_script(const Task *task, const char *name)
{
    return json_string_value(json_object_get(task->scripts, name));
}

json_t *task_scoring(const Task *task)
{
    return json_object_get(task->scripts, "verify");
}
