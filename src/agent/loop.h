/* The agent's event loop. It sleeps until a descriptor or a timer needs it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/queue.h>

/* The owner fills in `run` and `context`, and may free a source that is not watching or armed. */
typedef struct Watch {
    void (*run)(void *context);
    void *context;
    int fd;
    uint32_t events;
    bool active;
    LIST_ENTRY(Watch) link;
} Watch;

typedef struct Timer {
    void (*run)(void *context);
    void *context;
    int64_t due_at_ms;
    bool active;
    TAILQ_ENTRY(Timer) link;
} Timer;

/* Returns when nothing is watched or armed. */
void loop_run(void);

void watch_start(Watch *watch, int fd, uint32_t events);
void watch_stop(Watch *watch);

/* Timers count the time that the guest has run, so neither a pause nor setting the clock fires them. */
int64_t loop_now_ms(void);
void timer_start(Timer *timer, int64_t delay_ms);
void timer_stop(Timer *timer);
