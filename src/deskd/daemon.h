/* The daemon: its parts, put together in order and taken apart in reverse. */
#pragma once

#include <deskd/api.h>
#include <deskd/config.h>

/* Where this daemon keeps things. All are absolute. */
typedef struct Places {
    bool embedded; /* --root */
    char data_dir[PATH_MAX];
    char socket[PATH_MAX];
    char config[PATH_MAX];
    bool config_required;
} Places;

/* Serves until SIGTERM or SIGINT. SIGHUP reloads the config. */
int daemon_run(const Places *places, Error *error);

/* priority.c: lets the event loop, but no thread or QEMU that it starts, run ahead of busy guests. */
void priority_favour_this_thread(void);

/* service.c */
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

/* socket.c: a listening socket at `path`, replacing any that is there. */
__attribute__((nonnull)) int socket_listen(const char *path, Error *error);

/* system_clock.c */
typedef struct SystemClock {
    Clock clock;
    Supervisor *supervisor; /* to wake; set before the loop runs */
    sd_event_source *timer;
    char boot_id[BOOT_ID_SIZE];
} SystemClock;

int system_clock_open(sd_event *event, SystemClock *clock, Error *error);
void system_clock_close(SystemClock *clock);
