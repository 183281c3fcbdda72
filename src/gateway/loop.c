#include "loop.h"

#include <sys/time.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

enum {
    PACE_MS = 50,
    STUCK_SECONDS = 5,
};

static sd_event *get_event(void)
{
    static sd_event *event;
    if (!event)
        sd_event_default(&event);
    return memory_checked(event);
}

Watch *loop_watch(int fd, uint32_t events, sd_event_io_handler_t on_ready, void *context)
{
    Watch *watch = NULL;
    sd_event_add_io(get_event(), &watch, fd, events, on_ready, context);
    return memory_checked(watch);
}

void loop_set_timer(Watch **timer, int64_t in_ms, sd_event_time_handler_t on_time, void *context)
{
    loop_forget(timer);
    sd_event_add_time_relative(get_event(), timer, CLOCK_MONOTONIC, (uint64_t)in_ms * 1000, 1000, on_time, context);
    memory_checked(*timer);
}

void loop_forget(Watch **watch)
{
    *watch = sd_event_source_disable_unref(*watch);
}

/* The kernel does the guest's TCP within the gateway's system calls, so that time is counted too. */
static void keep_pace(void)
{
    static int64_t checked_at_ms;
    static int64_t worked_ms;
    int64_t elapsed_ms = clock_ms(CLOCK_MONOTONIC) - checked_at_ms;
    if (elapsed_ms < PACE_MS)
        return;
    int64_t before_ms = worked_ms;
    worked_ms = clock_ms(CLOCK_PROCESS_CPUTIME_ID);
    int64_t rest_ms = 2 * (worked_ms - before_ms) - elapsed_ms;
    if (rest_ms > 0)
        usleep((useconds_t)rest_ms * 1000);
    checked_at_ms = clock_ms(CLOCK_MONOTONIC);
    /* SIGPROF ends a gateway that works for so long without coming back here. */
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = STUCK_SECONDS}, NULL);
}

void loop_run(void)
{
    while (sd_event_run(get_event(), UINT64_MAX) >= 0)
        keep_pace();
    abort();
}
