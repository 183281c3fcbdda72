/* Workers' claims. One waits here until a copy is ready to start, and from then on is a start like any other. */
#include "run.h"

#include <sys/param.h>

#include <deskd/memory.h>

#include "start.h"

void supervisor_claim(Supervisor *supervisor, const Caller *caller, const char *id, int64_t wait_ms, Reply reply)
{
    Run *run = run_find(supervisor, id);
    PendingClaim *claim = NEW(PendingClaim);
    *claim = (PendingClaim){.caller = *caller, .wait_ms = wait_ms, .since_ms = supervisor->now_ms, .reply = reply};
    TAILQ_INSERT_TAIL(&run->claims, claim, link);
    run->record.last_used_at_ms = supervisor->now_ms;
    supervisor_stir(supervisor, 0);
}

static bool has_copies_left(const Run *run)
{
    for (int64_t job = 1; run->record.status == RUN_RUNNING && job <= run_job_count(run); job++)
        if (!run_drives_job(run, job) && run_job(run, job)->status == JOB_WAITING)
            return true;
    return false;
}

/* Why no copy is on its way: NULL while one is being prepared or is about to be tried again. */
static const Refusal *find_obstacle(const Supervisor *supervisor, const Run *run)
{
    for (int64_t job = 1; job <= run_job_count(run); job++) {
        const Job *state = run_job(run, job);
        bool is_coming =
            supervisor->now_ms < state->not_before_ms || (run_job_prepares(run, job) && state->status == JOB_ACTIVE);
        if (is_coming && run_task_of(run, job)->record.is_claimed)
            return NULL;
    }
    const Ticket *ticket;
    TAILQ_FOREACH (ticket, &supervisor->queue, link)
        if (ticket->request.job && text_equal(ticket->request.run, run->record.id))
            return &ticket->refusal;
    return run->obstacle.code ? &run->obstacle : NULL;
}

static Reply take_out(Run *run, PendingClaim *claim)
{
    Reply reply = claim->reply;
    TAILQ_REMOVE(&run->claims, claim, link);
    free(claim);
    return reply;
}

static void serve(Supervisor *supervisor, Run *run, PendingClaim *claim)
{
    int64_t left_ms = claim->since_ms + claim->wait_ms - supervisor->now_ms;
    Refusal refusal;
    if (!has_copies_left(run)) {
        Reply reply = take_out(run, claim);
        reply.done(reply.context, &(Outcome){0});
        return;
    }
    if (!supervisor_takes_changes(supervisor, &refusal)) {
        reply_refusal(take_out(run, claim), &refusal, NULL);
        return;
    }

    int64_t job = run_next_copy(supervisor, run, true);
    const Refusal *obstacle = job ? NULL : find_obstacle(supervisor, run);
    if (job) {
        StartRequest request = run_start_request(run, job);
        request.caller = claim->caller;
        request.wait_ms = MAX(left_ms, 0);
        supervisor_start(supervisor, &request, take_out(run, claim));
    } else if (obstacle && left_ms <= 0) {
        reply_refusal(take_out(run, claim), obstacle, NULL);
    } else if (left_ms > 0) {
        supervisor_stir(supervisor, supervisor->now_ms + left_ms);
    }
}

void claims_serve(Supervisor *supervisor, Run *run)
{
    for (PendingClaim *claim = TAILQ_FIRST(&run->claims), *next; claim; claim = next) {
        next = TAILQ_NEXT(claim, link);
        serve(supervisor, run, claim);
    }
}

void claims_withdraw(Supervisor *supervisor, const void *context, const Refusal *refusal)
{
    Run *run;
    PendingClaim *claim;
    TAILQ_FOREACH (run, &supervisor->runs, link) {
        TAILQ_FOREACH (claim, &run->claims, link) {
            if (claim->reply.context == context) {
                reply_refusal(take_out(run, claim), refusal, NULL);
                return;
            }
        }
    }
}
