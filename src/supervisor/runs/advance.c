/* What a run does next: serve its workers' claims, start its own jobs, end.
 *
 * It asks for one slot at a time and holds none while it waits: a prepared task is a snapshot, not a desktop. So any
 * number of runs share any number of slots without deadlock. */
#include "internal.h"

#include <inttypes.h>
#include <sys/param.h>

/* How many tasks, of each of the two kinds, may be prepared with copies still to start. Their snapshots take disk. */
enum {
    PREPARED_AHEAD_MAX = 8
};

static bool can_start(Supervisor *supervisor, Run *run, int64_t position)
{
    const Job *job = run_job(run, position);
    if (job->status != JOB_WAITING)
        return false;
    if (supervisor->now_ms < job->not_before_ms)
        run_look_by(supervisor, run, job->not_before_ms);
    return job->not_before_ms <= supervisor->now_ms && !run->is_requested[position];
}

/* The first copy of a prepared task that can start now, among the tasks that are claimed or those that are not; or 0.
 */
static int64_t next_copy(Supervisor *supervisor, Run *run, bool is_claimed)
{
    for (const Task *task = run->tasks; task < run->tasks + run->record.task_count; task++) {
        if (task->record.is_claimed != is_claimed || !task->capture)
            continue;
        for (int64_t copy = 1; copy <= run->record.copies; copy++)
            if (can_start(supervisor, run, run_first_job(run, task) + copy))
                return run_first_job(run, task) + copy;
    }
    return 0;
}

static int64_t next_preparation(Supervisor *supervisor, Run *run)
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

static void start_job(Supervisor *supervisor, Run *run, int64_t job, const Caller *caller, int64_t wait_ms, Reply reply)
{
    const TaskRecord *task = &run_task_of(run, job)->record;
    Purpose purpose = run_job_purpose(run, job);
    StartRequest request = {
        *caller,
        .count = 1,
        .ttl = task->ttl,
        .labels = "{}",
        .sets_network = true,
        .network = task->network,
        .wait_ms = wait_ms,
        .priority = PRIORITY_BATCH,
    };
    TEXT_COPY(request.run, run->record.id);
    TEXT_COPY(request.image, task->image);
    run->is_requested[job] = true;
    run->has_own_request |= purpose != FOR_CLIENT;

    Refusal refusal;
    if (purpose == FOR_PREPARATION && *task->state &&
        !(request.parent = source_find_state(supervisor, caller->workspace, task->state, &refusal)))
        run_listener.job_refused(supervisor, run, job, &refusal);
    else
        queue_start(supervisor, &request, (JobStart){job, purpose, task}, reply);
}

static void start_own_jobs(Supervisor *supervisor, Run *run)
{
    Caller caller = run_caller(run);
    while (run->group.is_open && !run->has_own_request) {
        if (supervisor->now_ms < run->paused_until_ms) {
            run_look_by(supervisor, run, run->paused_until_ms);
            return;
        }
        int64_t job = next_copy(supervisor, run, false);
        if (!job && !(job = next_preparation(supervisor, run)))
            return;
        start_job(supervisor, run, job, &caller, NEVER_MS, reply_to_nobody());
        run_look_by(supervisor, run, 0); /* if that has to wait, it is the claims' obstacle */
    }
}

/* Claims. One waits here until a copy is ready to start, and from then on is a start like any other. */

void supervisor_claim(Supervisor *supervisor, const Caller *caller, const char *id, int64_t wait_ms, Reply reply)
{
    Run *run = run_find(supervisor, id);
    Claim *claim = NEW(Claim);
    *claim = (Claim){.caller = *caller, .deadline_ms = supervisor->now_ms + wait_ms, .reply = reply};
    TAILQ_INSERT_TAIL(&run->claims, claim, link);
    run->record.last_used_at_ms = supervisor->now_ms;
    run_look_by(supervisor, run, 0);
}

static bool has_copies_left(const Run *run)
{
    for (int64_t job = run_job_count(run); run->group.is_open && job >= 1; job--)
        if (run_job(run, job)->status == JOB_WAITING && run_job_purpose(run, job) == FOR_CLIENT)
            return true;
    return false;
}

/* Why no copy is on its way: NULL while one is being prepared or is about to be tried again. */
static const Refusal *find_obstacle(Supervisor *supervisor, Run *run)
{
    for (const Job *job = run->jobs; job < run->jobs + run_job_count(run); job++) {
        bool awaits_retry = supervisor->now_ms < job->not_before_ms;
        if (awaits_retry)
            run_look_by(supervisor, run, job->not_before_ms);
        bool is_coming =
            awaits_retry || (job->status == JOB_ACTIVE && run_job_purpose(run, job->position) == FOR_PREPARATION);
        if (is_coming && run_task_of(run, job->position)->record.is_claimed)
            return NULL;
    }
    const Refusal *in_queue = queue_find_obstacle(supervisor, run->record.id, true);
    return in_queue ? in_queue : run->obstacle.code ? &run->obstacle : NULL;
}

static Claim take_claim(Run *run, Claim *claim)
{
    Claim taken = *claim;
    TAILQ_REMOVE(&run->claims, claim, link);
    free(claim);
    return taken;
}

/* Answers or starts one claim. Returns false if all have to wait. */
static bool serve_claim(Supervisor *supervisor, Run *run)
{
    Claim *claim = TAILQ_FIRST(&run->claims);
    Refusal refusal;
    int64_t job;
    if (!has_copies_left(run)) {
        reply_success(take_claim(run, claim).reply);
    } else if (!supervisor_takes_changes(supervisor, &refusal)) {
        reply_refusal(take_claim(run, claim).reply, &refusal, NULL);
    } else if ((job = next_copy(supervisor, run, true))) {
        Claim taken = take_claim(run, claim);
        start_job(supervisor, run, job, &taken.caller, MAX(taken.deadline_ms - supervisor->now_ms, 0), taken.reply);
    } else {
        const Refusal *obstacle = find_obstacle(supervisor, run);
        for (; obstacle && claim && supervisor->now_ms < claim->deadline_ms; claim = TAILQ_NEXT(claim, link))
            run_look_by(supervisor, run, claim->deadline_ms);
        if (!obstacle || !claim)
            return false;
        refusal = *obstacle;
        reply_refusal(take_claim(run, claim).reply, &refusal, NULL);
    }
    return true;
}

static void serve_claims(Supervisor *supervisor, Run *run)
{
    for (int served = 0; served < REPLIES_A_TURN; served++)
        if (TAILQ_EMPTY(&run->claims) || !serve_claim(supervisor, run))
            return;
    run_look_by(supervisor, run, 0);
}

bool claims_withdraw(Supervisor *supervisor, const void *context, const Refusal *why)
{
    Run *run;
    Claim *claim;
    TAILQ_FOREACH (run, supervisor->runs, link) {
        TAILQ_FOREACH (claim, &run->claims, link) {
            if (claim->reply.context == context) {
                reply_refusal(take_claim(run, claim).reply, why, NULL);
                return true;
            }
        }
    }
    return false;
}

Obstacle supervisor_run_obstacle(const Supervisor *supervisor, const RunRecord *record)
{
    const Run *run = (const Run *)record;
    Obstacle obstacle = {0};
    if (!run->group.is_open)
        return obstacle;
    const Refusal *in_queue = queue_find_obstacle(supervisor, record->id, false);
    if (in_queue || run->obstacle.code)
        return obstacle_of(in_queue ? in_queue : &run->obstacle, accounts_switches(supervisor));
    for (const Job *job = run->jobs; job < run->jobs + run_job_count(run); job++) {
        if (job->status != JOB_WAITING)
            continue;
        if (supervisor->now_ms < job->not_before_ms)
            return (Obstacle){WAITING_RETRY, "the time to try a lost desktop again"};
        if (!obstacle.cause && run_job_purpose(run, job->position) == FOR_CLIENT &&
            run_task_of(run, job->position)->capture)
            obstacle = (Obstacle){WAITING_WORKER, "a worker to claim a copy"};
    }
    return obstacle;
}

/* Ending */

static void end_if_done(Supervisor *supervisor, Run *run)
{
    for (int64_t job = run_job_count(run); job >= 1; job--)
        if (run_job(run, job)->status != JOB_DONE)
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
    FOR_EACH_LIVE (lease, supervisor, run->group.workspace)
        if (lease_record(lease)->kind == KIND_DESKTOP && text_equal(lease_record(lease)->run, run->record.id))
            return true;
    return queue_find_obstacle(supervisor, run->record.id, false);
}

static void end_if_idle(Supervisor *supervisor, Run *run)
{
    const RunRecord *record = &run->record;
    if (is_busy(supervisor, run))
        return;
    /* The wait before a retry is deskd's own. */
    int64_t idle_at_ms = record->last_used_at_ms + record->idle_timeout * SECOND_MS;
    for (int64_t job = 1; job <= run_job_count(run); job++)
        idle_at_ms = MAX(idle_at_ms, run_job(run, job)->not_before_ms);

    char reason[REASON_SIZE];
    if (supervisor->now_ms < idle_at_ms)
        run_look_by(supervisor, run, idle_at_ms);
    else if (run->obstacle.code)
        run_end(supervisor, run, RUN_FAILED, run->obstacle.message);
    else
        run_end(supervisor, run, RUN_CANCELLED, TEXT_FORMAT(reason, "lease: idle %" PRId64 " s", record->idle_timeout));
}

static void advance(Supervisor *supervisor, Run *run)
{
    static void (*const steps[])(Supervisor *, Run *) = {start_own_jobs, end_if_done, end_if_idle};
    run->due_ms = NEVER_MS;
    serve_claims(supervisor, run);
    for (size_t i = 0; i < ARRAY_LENGTH(steps) && run->group.is_open && !supervisor->stopping; i++)
        steps[i](supervisor, run);
}

void runs_advance(Supervisor *supervisor)
{
    FOR_EACH_SAFELY (Run, run, supervisor->runs, link) {
        if (run->due_ms <= supervisor->now_ms)
            advance(supervisor, run);
        timer_set(supervisor, TIMER_RUNS, run->due_ms);
        /* Once the database has its end, questions about it go there. */
        if (run->group.is_open || !TAILQ_EMPTY(&run->claims))
            continue;
        if (journal_has_committed(supervisor, run->written))
            run_free(supervisor, run);
        else
            timer_set(supervisor, TIMER_RUNS, supervisor->now_ms + SECOND_MS);
    }
}

void runs_look_again(Supervisor *supervisor)
{
    Run *run;
    TAILQ_FOREACH (run, supervisor->runs, link) {
        run->record.last_used_at_ms = supervisor->now_ms;
        run_look_by(supervisor, run, 0);
    }
}
