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

/* Serves until SIGTERM or SIGINT. SIGHUP reloads the config. With `pause_all_seconds`, pauses every desktop instead. */
int daemon_run(const Places *places, int64_t pause_all_seconds, Error *error);
