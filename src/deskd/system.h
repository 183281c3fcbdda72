/* What the daemon asks of systemd and the kernel. */
#pragma once

#include <systemd/sd-event.h>

#include <deskd/supervisor.h>

/* Lets the event loop, but no thread or QEMU that it starts, run ahead of busy guests. */
void priority_favour_this_thread(void);

/* What systemd hears from deskd. All of it does nothing when deskd was started some other way. */
typedef struct Service {
    bool is_watched; /* whether systemd listens */
    char status[ERROR_MESSAGE_SIZE + 64];
} Service;

/* Says that deskd is ready, and feeds the watchdog from then on. */
void service_open(Service *service, sd_event *event);
/* Updates the status line. */
void service_report(Service *service, const Supervisor *supervisor);
/* The socket that systemd passed, or -1. */
int service_take_socket(void);

/* A listening socket at `path`, replacing any that is there. */
__attribute__((nonnull)) int socket_listen(const char *path, Error *error);

typedef struct SystemClock {
    Clock clock;
    Supervisor *supervisor; /* to wake; set before the loop runs */
    sd_event_source *timer;
    char boot_id[BOOT_ID_SIZE];
} SystemClock;

int system_clock_open(sd_event *event, SystemClock *clock, Error *error);
void system_clock_close(SystemClock *clock);
