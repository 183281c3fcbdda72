/* What a run does next.
 *
 * It asks for one slot at a time and holds none while it waits: a prepared task is a snapshot, not a desktop. So any
 * number of runs share any number of slots without deadlock. */
#include "run.h"

#include <inttypes.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "start.h"

/* How many tasks, of each of the two kinds, may be prepared with copies still to start. Their snapshots take disk. */
enum {
    PREPARED_AHEAD_MAX = 8
};

const Ticket *run_find_ticket(const Supervisor *supervisor, const Run *run, int64_t job)
{
    const Ticket *ticket;
    TAILQ_FOREACH (ticket, &supervisor->queue, link) {
        const StartRequest *request = &ticket->request;
        if (request->job && text_equal(request->run, run->record.id) &&
            (job ? request->job == job : run_drives_job(run, request->job)))
            break;
    }
    return ticket;
}

static bool can_start(Supervisor *supervisor, const Run *run, int64_t position)
{
    const Job *job = run_job(run, position);
    if (job->status != JOB_WAITING)
        return false;
    if (supervisor->now_ms < job->not_before_ms)
        supervisor_stir(supervisor, job->not_before_ms);
    return job->not_before_ms <= supervisor->now_ms && !run_find_ticket(supervisor, run, position);
}

int64_t run_next_copy(Supervisor *supervisor, const Run *run, bool is_claimed)
{
    for (const Task *task = run->tasks; task < run->tasks + run->record.task_count; task++) {
        if (task->record.is_claimed != is_claimed || !*task->record.snapshot)
            continue;
        for (int64_t copy = 1; copy <= run->record.copies; copy++)
            if (can_start(supervisor, run, run_first_job(run, task) + copy))
                return run_first_job(run, task) + copy;
    }
    return 0;
}

static int64_t next_preparation(Supervisor *supervisor, const Run *run)
{
    int ahead[2] = {0, 0};
    for (const Task *task = run->tasks; task < run->tasks + run->record.task_count; task++) {
        int64_t first = run_first_job(run, task);
        const Job *last_copy = run_job(run, first + run->record.copies);
        if (ahead[task->record.is_claimed] < PREPARED_AHEAD_MAX && can_start(supervisor, run, first))
            return first;
        ahead[task->record.is_claimed] += last_copy->status == JOB_WAITING;
    }
    return 0;
}

StartRequest run_start_request(const Run *run, int64_t job)
{
    StartRequest request = {
        .caller.workspace = run->workspace,
        .count = 1,
        .ttl = run_task_of(run, job)->record.ttl,
        .labels = "{}",
        .wait_ms = NEVER_MS,
        .priority = PRIORITY_BATCH,
        .job = job,
    };
    TEXT_COPY(request.caller.key, run->record.key);
    TEXT_COPY(request.run, run->record.id);
    return request;
}

static void start_jobs(Supervisor *supervisor, Run *run)
{
    while (run->record.status == RUN_RUNNING && !run_find_ticket(supervisor, run, 0)) {
        if (supervisor->now_ms < run->paused_until_ms) {
            supervisor_stir(supervisor, run->paused_until_ms);
            return;
        }
        int64_t job = run_next_copy(supervisor, run, false);
        if (!job && !(job = next_preparation(supervisor, run)))
            return;
        StartRequest request = run_start_request(run, job);
        supervisor_start(supervisor, &request, reply_to_nobody());
    }
}

static void end_if_done(Supervisor *supervisor, Run *run)
{
    for (int64_t position = 1; position <= run_job_count(run); position++)
        if (run_job(run, position)->status != JOB_DONE)
            return;
    for (int64_t i = 0; i < run->record.task_count; i++) {
        if (!*run->tasks[i].record.failure) {
            run_end(supervisor, run, RUN_FINISHED, "");
            return;
        }
    }
    char reason[REASON_SIZE];
    if (run->record.task_count > 0)
        run_end(supervisor, run, RUN_FAILED,
                TEXT_FORMAT(reason, "no task could be prepared. Task \"%s\": %s", run->tasks->record.name,
                            run->tasks->record.failure));
}

static bool is_busy(const Supervisor *supervisor, const Run *run)
{
    FOR_EACH_LIVE (resource, supervisor)
        if (resource->record.kind == KIND_DESKTOP && text_equal(resource->record.run, run->record.id))
            return true;
    const Ticket *ticket;
    TAILQ_FOREACH (ticket, &supervisor->queue, link)
        if (text_equal(ticket->request.run, run->record.id))
            return true;
    return false;
}

static void end_if_idle(Supervisor *supervisor, Run *run)
{
    const RunRecord *record = &run->record;
    if (is_busy(supervisor, run))
        return;
    /* The wait before a retry is deskd's own. */
    int64_t idle_at_ms = record->last_used_at_ms + record->idle_timeout * SECOND_MS;
    for (int64_t position = 1; position <= run_job_count(run); position++)
        idle_at_ms = MAX(idle_at_ms, run_job(run, position)->not_before_ms);

    char reason[REASON_SIZE];
    if (supervisor->now_ms < idle_at_ms)
        supervisor_stir(supervisor, idle_at_ms);
    else if (run->obstacle.code)
        run_end(supervisor, run, RUN_FAILED, run->obstacle.message);
    else
        run_end(supervisor, run, RUN_CANCELLED, TEXT_FORMAT(reason, "lease: idle %" PRId64 " s", record->idle_timeout));
}

void runs_advance(Supervisor *supervisor)
{
    FOR_EACH_LIVE (resource, supervisor)
        if (resource->record.status == STATUS_READY && !resource->is_worked &&
            run_drives(supervisor, &resource->record))
            work_begin(supervisor, resource);

    Run *run;
    TAILQ_FOREACH (run, &supervisor->runs, link) {
        static void (*const steps[])(Supervisor *, Run *) = {start_jobs, end_if_done, end_if_idle};
        claims_serve(supervisor, run);
        for (size_t i = 0; i < ARRAY_LENGTH(steps) && run->record.status == RUN_RUNNING && !supervisor->stopping; i++)
            steps[i](supervisor, run);
    }
}
