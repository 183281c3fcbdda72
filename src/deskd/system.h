/* What the daemon asks of systemd and the kernel. */
#pragma once

#include <systemd/sd-event.h>

#include <deskd/supervisor.h>

/* Lets the event loop, but no thread or QEMU that it starts, run ahead of busy guests. */
void priority_favour_this_thread(void);

/* Updates the status line that systemd shows. */
void service_report(const Supervisor *supervisor);

/* A listening socket at `path`, replacing any that is there. */
__attribute__((nonnull)) int socket_listen(const char *path, Error *error);

typedef struct SystemClock {
    Clock clock;
    Supervisor *supervisor; /* to wake; set before the loop runs */
    sd_event_source *timer; /* for the holder to free */
    char boot_id[BOOT_ID_SIZE];
} SystemClock;

int system_clock_open(sd_event *event, SystemClock *clock, Error *error);
