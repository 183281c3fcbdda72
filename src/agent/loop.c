#include "loop.h"

#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include <deskd/timestamp.h>

static int epoll_fd = -1; /* made for the first watch */
/* A list and not a count, so that a leak checker can reach what only epoll points to. */
static LIST_HEAD(, Watch) watches;
static TAILQ_HEAD(, Timer) timers = TAILQ_HEAD_INITIALIZER(timers);

int64_t loop_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

void watch_start(Watch *watch, int fd, uint32_t events)
{
    if (watch->active && watch->events == events)
        return;
    watch_stop(watch);
    if (epoll_fd < 0)
        epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events, .data.ptr = watch}) < 0)
        err(EXIT_FAILURE, "cannot watch a descriptor");
    watch->fd = fd;
    watch->events = events;
    watch->active = true;
    LIST_INSERT_HEAD(&watches, watch, link);
}

void watch_stop(Watch *watch)
{
    if (!watch->active)
        return;
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->active = false;
    LIST_REMOVE(watch, link);
}

void timer_start(Timer *timer, int64_t delay_ms)
{
    timer_stop(timer);
    timer->due_at_ms = loop_now_ms() + MIN(delay_ms, NEVER_MS / 2);
    timer->active = true;
    TAILQ_INSERT_TAIL(&timers, timer, link);
}

void timer_stop(Timer *timer)
{
    if (timer->active)
        TAILQ_REMOVE(&timers, timer, link);
    timer->active = false;
}

static Timer *earliest_timer(void)
{
    Timer *earliest = NULL;
    Timer *timer;
    TAILQ_FOREACH (timer, &timers, link)
        if (!earliest || timer->due_at_ms < earliest->due_at_ms)
            earliest = timer;
    return earliest;
}

void loop_run(void)
{
    while (!LIST_EMPTY(&watches) || !TAILQ_EMPTY(&timers)) {
        Timer *timer = earliest_timer();
        int64_t wait_ms = timer ? timer->due_at_ms - loop_now_ms() : -1;
        if (timer && wait_ms <= 0) {
            timer_stop(timer);
            timer->run(timer->context);
            continue;
        }

        /* One event at a time, so that a handler may free any source. The kernel takes ready ones in turn. */
        struct epoll_event event;
        if (epoll_wait(epoll_fd, &event, 1, (int)MIN(wait_ms, INT_MAX)) == 1) {
            const Watch *watch = event.data.ptr;
            watch->run(watch->context);
        }
    }
}
