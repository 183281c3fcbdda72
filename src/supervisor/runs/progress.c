/* What a desktop's fate means for its job. Each change is committed with the record of the desktop that caused it. */
#include "internal.h"

#include <sys/param.h>

#include <deskd/cost.h>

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

static void release_capture_if_done(Supervisor *supervisor, const Run *run, Task *task)
{
    for (int64_t copy = run->record.copies; copy >= 1; copy--)
        if (run_job(run, run_first_job(run, task) + copy)->status != JOB_DONE)
            return;
    *task->record.snapshot = '\0';
    journal_write(supervisor, CHANGE_TASK, &task->record, NULL);
    run_release_capture(supervisor, task);
}

static void end_request(Supervisor *supervisor, Run *run, int64_t job)
{
    run->is_requested[job] = false;
    run->has_own_request &= run_job_purpose(run, job) == FOR_CLIENT;
    run_look_by(supervisor, run, 0);
}

static void on_opened(Supervisor *supervisor, void *context, const LeaseRecord *desktop)
{
    Run *run = context;
    int64_t job = desktop->desktop.job;
    if (job) {
        end_request(supervisor, run, job);
        run_job(run, job)->attempts++;
        write_job(supervisor, run_job(run, job), JOB_ACTIVE);
        run->obstacle.code = REFUSAL_NONE;
    }
    run->record.attempts += !job || run_job_purpose(run, job) != FOR_PREPARATION;
    run_write(supervisor, run);
}

static void on_running(Supervisor *supervisor, void *context, Lease *desktop)
{
    if (lease_purpose(desktop) != FOR_CLIENT)
        work_begin(supervisor, desktop);
}

/* A run is not idle while it has a desktop or a start that waits. */
static void note_activity(Supervisor *supervisor, void *context)
{
    Run *run = context;
    run->record.last_used_at_ms = supervisor->now_ms;
    run_look_by(supervisor, run, 0);
}

static bool on_closed(Supervisor *supervisor, void *context, const LeaseRecord *desktop, bool is_lost_by_host)
{
    Run *run = context;
    note_activity(supervisor, run);
    if (!desktop->desktop.job)
        return false;

    Job *job = run_job(run, desktop->desktop.job);
    Task *task = run_task_of(run, job->position);
    const Episode *episode = &desktop->desktop.episode;
    int64_t retry_micros = cost_micros(accounts_prices_at(supervisor, supervisor->now_ms), KIND_DESKTOP,
                                       &desktop->shape, task->record.ttl * SECOND_MS);
    int64_t wait_ms = job_retry_wait_ms(&run->record, job, lease_ran_ms(desktop, desktop->closed_at_ms), retry_micros);
    if (task->lacks_storage) {
        task->lacks_storage = false;
        job->attempts--;
        write_job(supervisor, job, JOB_WAITING);
        return true;
    }
    /* A copy that was scored or reset has done its job. */
    if (is_lost_by_host && !episode->ended_at_ms && episode->number <= 1 && wait_ms >= 0) {
        job->not_before_ms = supervisor->now_ms + wait_ms;
        write_job(supervisor, job, JOB_WAITING);
        return true;
    }
    char reason[REASON_SIZE];
    if (run_job_purpose(run, job->position) == FOR_PREPARATION && !task->capture) {
        fail_task(supervisor, run, task, TEXT_FORMAT(reason, "its desktop closed (%s)", desktop->closed_reason));
    } else {
        write_job(supervisor, job, JOB_DONE);
        release_capture_if_done(supervisor, run, task);
    }
    return false;
}

static Task *task_of_row(const Supervisor *supervisor, const Run *run, const LedgerRow *row)
{
    if (row->kind != KIND_CAPTURE)
        return run_task_of_desktop(run, lease_record(supervisor_find_lease(supervisor, row->resource)));
    Task *task = run->tasks;
    while (!text_equal(task->record.prepared_by, row->resource))
        task++;
    return task;
}

static void on_charged(Supervisor *supervisor, void *context, const LedgerRow *row)
{
    Run *run = context;
    run_add_cost(&run->record, row);
    run_write(supervisor, run);
    Task *task = task_of_row(supervisor, run, row);
    if (task) {
        if (row->kind == KIND_CAPTURE)
            task->record.metered_until_ms = MAX(task->record.metered_until_ms, row->end_ms);
        task->record.amount_micros += row->amount_micros;
        journal_write(supervisor, CHANGE_TASK, &task->record, NULL);
    }
}

static void on_episode_ended(Supervisor *supervisor, void *context, const LeaseRecord *desktop)
{
    Run *run = context;
    const Episode *episode = &desktop->desktop.episode;
    score_add(episode->is_extra ? &run->record.extra : &run->record.score, episode);
    run_write(supervisor, run);
    Task *task = run_task_of_desktop(run, desktop);
    if (task) {
        score_add(episode->is_extra ? &task->record.extra : &task->record.score, episode);
        journal_write(supervisor, CHANGE_TASK, &task->record, NULL);
    }
}

static bool has_captures(const Supervisor *supervisor, const Workspace *workspace)
{
    for (const Group *group = NULL; (group = group_next_open(supervisor, workspace, group));) {
        const Run *run = group->context;
        for (int64_t i = 0; i < run->record.task_count; i++)
            if (run->tasks[i].capture)
                return true;
    }
    return false;
}

/* A close gives quota back, a task's last copy storage, and the operator's switches change; anything else stays as it
 * is. */
static bool may_pass_later(const Supervisor *supervisor, const Run *run, const Refusal *refusal)
{
    AdmissionFacts facts = supervisor_admission_facts(supervisor, &(Caller){.workspace = run->group.workspace});
    return refusal->code == REFUSAL_UNAVAILABLE || refusal->excess.level == LEVEL_HOST ||
           facts.workspace.used[LIMIT_MAX_LIVE_COMPUTERS] > 0 ||
           (refusal->excess.limit == limit_rows[LIMIT_STORAGE_BYTES].name &&
            has_captures(supervisor, run->group.workspace));
}

static void on_job_refused(Supervisor *supervisor, void *context, int64_t job, const Refusal *refusal)
{
    Run *run = context;
    end_request(supervisor, run, job);
    if (run_job_purpose(run, job) == FOR_CLIENT)
        return;
    if (refusal->code == REFUSAL_NOT_FOUND || refusal->code == REFUSAL_GONE || refusal->code == REFUSAL_CONFLICT) {
        fail_task(supervisor, run, run_task_of(run, job), refusal->message);
    } else if (may_pass_later(supervisor, run, refusal)) {
        Caller caller = run_caller(run);
        if (run->obstacle.code != refusal->code)
            queue_write_event(supervisor, &caller, run->record.id, 1, refusal);
        run->obstacle = *refusal;
        run->paused_until_ms = supervisor->now_ms + PAUSE_MS;
    } else {
        run_end(supervisor, run, RUN_FAILED, refusal->message);
    }
}

static void on_halted(Supervisor *supervisor, void *run, const char *reason)
{
    run_end(supervisor, run, RUN_CANCELLED, reason);
}

const GroupListener run_listener = {
    .opened = on_opened,
    .running = on_running,
    .closed = on_closed,
    .charged = on_charged,
    .episode_ended = on_episode_ended,
    .wait_ended = note_activity,
    .job_refused = on_job_refused,
    .halted = on_halted,
};
