/* What a desktop's fate means for its job. Each change is committed with the record of the desktop that caused it. */
#include "run.h"

#include <string.h>

#define PAUSE_MS SECOND_MS

static void write_job(Supervisor *supervisor, Job *job, JobStatus status)
{
    job->status = status;
    journal_write(supervisor, CHANGE_JOB, job, NULL);
}

static void fail_task(Supervisor *supervisor, Run *run, Task *task, const char *reason)
{
    if (!*task->record.failure)
        TEXT_COPY(task->record.failure, reason);
    journal_write(supervisor, CHANGE_TASK, &task->record, NULL);
    for (int64_t copy = 0; copy <= run->record.copies; copy++)
        write_job(supervisor, run_job(run, run_first_job(run, task) + copy), JOB_DONE);
}

static void let_go_if_done(Supervisor *supervisor, const Run *run, Task *task)
{
    for (int64_t copy = 1; copy <= run->record.copies; copy++)
        if (run_job(run, run_first_job(run, task) + copy)->status != JOB_DONE)
            return;
    TaskRecord before = task->record;
    *task->record.snapshot = '\0';
    journal_write(supervisor, CHANGE_TASK, &task->record, NULL);
    snapshot_let_go(supervisor, before.snapshot);
}

void run_note_open(Supervisor *supervisor, const Resource *desktop)
{
    const Record *record = &desktop->record;
    Run *run = run_find(supervisor, record->run);
    if (!run)
        return;
    if (record->job) {
        Job *job = run_job(run, record->job);
        job->attempts++;
        write_job(supervisor, job, JOB_ACTIVE);
        run->obstacle.code = REFUSAL_NONE;
    }
    run->record.attempts += !record->job || !run_job_prepares(run, record->job);
    run_write(supervisor, run);
}

/* A guest that powers itself off would only do so again, and a copy that was scored has done its job. */
static bool was_lost_by_the_host(const Record *record)
{
    return record->close_cause == CLOSE_FAILURE && !strstr(record->closed_reason, GUEST_POWERED_OFF) &&
           !record->episode.ended_at_ms && record->episode.number <= 1;
}

void run_note_close(Supervisor *supervisor, Resource *desktop)
{
    Record *record = &desktop->record;
    Run *run = run_find(supervisor, record->run);
    if (!run || run->record.status != RUN_RUNNING)
        return;
    run->record.last_used_at_ms = supervisor->now_ms;
    if (!record->job)
        return;

    Job *job = run_job(run, record->job);
    Task *task = run_task_of(run, record->job);
    bool prepares = run_job_prepares(run, record->job);
    int64_t retry_micros = share_of(meter_hour_micros(supervisor, desktop), task->record.ttl * SECOND_MS, HOUR_MS);
    int64_t wait_ms = job_retry_wait_ms(&run->record, job, record->closed_at_ms - record->created_at_ms, retry_micros);
    if (was_lost_by_the_host(record) && wait_ms >= 0) {
        record->episode.is_retried = true;
        job->not_before_ms = supervisor->now_ms + wait_ms;
        write_job(supervisor, job, JOB_WAITING);
    } else if (prepares && !*task->record.snapshot) {
        char reason[REASON_SIZE];
        fail_task(supervisor, run, task, TEXT_FORMAT(reason, "its desktop closed (%s)", record->closed_reason));
    } else {
        /* A copy that never started is still one of the run's episodes. */
        if (record->episode.number == 0) {
            episode_begin(supervisor, desktop, record);
            episode_end_invalid(supervisor, desktop, INVALID_HOST, record->closed_reason);
        }
        write_job(supervisor, job, JOB_DONE);
        let_go_if_done(supervisor, run, task);
    }
}

void run_note_cost(Supervisor *supervisor, const Record *resource, const LedgerRow *row)
{
    Run *run = resource->kind == KIND_DESKTOP ? run_find(supervisor, resource->run) : NULL;
    Task *task = run ? run_task_of_desktop(supervisor, resource) : NULL;
    if (run) {
        run_add_cost(&run->record, row);
        run_write(supervisor, run);
    }
    if (task) {
        task->record.amount_micros += row->amount_micros;
        journal_write(supervisor, CHANGE_TASK, &task->record, NULL);
    }
}

void run_note_episode(Supervisor *supervisor, const Record *desktop)
{
    Run *run = run_find(supervisor, desktop->run);
    if (!run || desktop->episode.is_retried)
        return;
    score_add(desktop->episode.is_extra ? &run->record.extra : &run->record.score, &desktop->episode);
    run_write(supervisor, run);
    Task *task = run_task_of_desktop(supervisor, desktop);
    if (task) {
        score_add(desktop->episode.is_extra ? &task->record.extra : &task->record.score, &desktop->episode);
        journal_write(supervisor, CHANGE_TASK, &task->record, NULL);
    }
}

void run_note_wait(Supervisor *supervisor, const StartRequest *request)
{
    Run *run = run_find(supervisor, request->run);
    if (run && run->record.status == RUN_RUNNING)
        run->record.last_used_at_ms = supervisor->now_ms;
}

/* A close gives quota back, and the operator's switches change; anything else stays as it is. */
static bool may_pass(const Supervisor *supervisor, const Run *run, const Refusal *refusal)
{
    return refusal->code == REFUSAL_UNAVAILABLE || refusal->excess.level == LEVEL_HOST ||
           account_of(supervisor, run->workspace, NULL).used[LIMIT_MAX_LIVE_COMPUTERS] > 0;
}

void run_note_refusal(Supervisor *supervisor, const StartRequest *request, const Refusal *refusal)
{
    Run *run = run_find(supervisor, request->run);
    if (!run_drives_job(run, request->job) || run->record.status != RUN_RUNNING)
        return;
    if (refusal->code == REFUSAL_NOT_FOUND || refusal->code == REFUSAL_CONFLICT) {
        fail_task(supervisor, run, run_task_of(run, request->job), refusal->message);
        supervisor_stir(supervisor, 0);
    } else if (may_pass(supervisor, run, refusal)) {
        if (run->obstacle.code != refusal->code)
            event_write(supervisor, run->record.workspace, "queued",
                        json_pack("{so ss si so}", "key", event_text(run->record.key), "run", run->record.id, "count",
                                  1, "message", event_text(refusal->message)));
        run->obstacle = *refusal;
        run->paused_until_ms = supervisor->now_ms + PAUSE_MS;
        supervisor_stir(supervisor, run->paused_until_ms);
    } else {
        run_end(supervisor, run, RUN_FAILED, refusal->message);
    }
}
