#include "core.h"

#include <sys/param.h>

int64_t clock_present_ms(const Supervisor *supervisor)
{
    return logical_clock_ms(&supervisor->logical_clock);
}

int64_t deadline_in_ms(const Supervisor *supervisor, int64_t at_ms)
{
    return logical_clock_wait_ns(&supervisor->logical_clock, &supervisor->reading, at_ms) / 1000000 + 2 * SECOND_MS;
}

void timer_set(Supervisor *supervisor, Timer timer, int64_t at_ms)
{
    if (supervisor->due_ms[timer] <= at_ms)
        return;
    supervisor->due_ms[timer] = at_ms;
    supervisor->clock->set_timer(supervisor->clock, 0);
}

void timer_run_if_due(Supervisor *supervisor, Timer timer)
{
    if (supervisor->now_ms < supervisor->due_ms[timer])
        return;
    supervisor->due_ms[timer] = NEVER_MS;
    supervisor->timer_work[timer](supervisor);
}

void write_use_soon(Supervisor *supervisor)
{
    timer_set(supervisor, TIMER_USE, supervisor->now_ms + (supervisor->stopping ? 0 : SECOND_MS));
}

void supervisor_catch_up(Supervisor *supervisor)
{
    supervisor->clock->read(supervisor->clock, &supervisor->reading);
    logical_clock_advance(&supervisor->logical_clock, &supervisor->reading);
    /* Each review is made as of when it was due, so that nothing is charged past its deadline. */
    while (supervisor->due_ms[TIMER_REVIEWS] <= clock_present_ms(supervisor)) {
        supervisor->now_ms = MAX(supervisor->now_ms, supervisor->due_ms[TIMER_REVIEWS]);
        timer_run_if_due(supervisor, TIMER_REVIEWS);
    }
    supervisor->now_ms = clock_present_ms(supervisor);
}

void supervisor_on_timer(Supervisor *supervisor)
{
    supervisor_catch_up(supervisor);
    for (Timer timer = 0; timer < TIMER_COUNT; timer++)
        timer_run_if_due(supervisor, timer);

    int64_t at_ms = NEVER_MS;
    for (Timer timer = 0; timer < TIMER_COUNT; timer++)
        at_ms = MIN(at_ms, supervisor->due_ms[timer]);
    supervisor->clock->set_timer(
        supervisor->clock,
        at_ms == NEVER_MS ? -1 : logical_clock_wait_ns(&supervisor->logical_clock, &supervisor->reading, at_ms));
}

int64_t supervisor_now_ms(const Supervisor *supervisor)
{
    return supervisor->now_ms;
}

void reply_success(Reply reply)
{
    reply.done(reply.context, &(Outcome){0});
}

void reply_refusal(Reply reply, const Refusal *refusal, const LeaseRecord *about)
{
    reply.done(reply.context, &(Outcome){refusal, &about, refusal->code == REFUSAL_GONE && about});
}

static void ignore(void *context, const Outcome *outcome)
{
}

Reply reply_to_nobody(void)
{
    return (Reply){.done = ignore};
}
