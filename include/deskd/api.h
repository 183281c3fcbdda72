/* The HTTP API. It turns requests into calls on the supervisor and their outcomes into JSON, and decides nothing. */
#pragma once

#include <systemd/sd-event.h>

#include <deskd/config.h>
#include <deskd/recorder.h>
#include <deskd/session.h>
#include <deskd/store_threads.h>
#include <deskd/supervisor_accounts.h>
#include <deskd/supervisor_runs.h>

typedef struct Api Api;

typedef void (*ReloadDone)(void *caller, const Error *error);

/* All of these must outlive the Api. */
typedef struct ApiParts {
    sd_event *event;
    Supervisor *supervisor;
    Hypervisor *hypervisor;
    Buffers *buffers;
    Sessions *sessions;
    Recorder *recorder;
    StoreThreads *store;
    const char *data_dir;
    const char *images_dir;
    const char *accel_setting;
    const Rates *rates; /* read at each use, so a reload applies at once */
    /* Reads the config again on a worker, and calls `done` later. After a failure the old one holds. */
    void (*reload)(void *context, ReloadDone done, void *caller);
    void *reload_context;
} ApiParts;

int api_new(const ApiParts *parts, Api **api, Error *error);

/* Accepts connections on `fd`, a listening Unix socket, which it takes. */
int api_listen(Api *api, int fd, Error *error);
/* Also listens on TCP, if `config` says so. Refuses an address other than loopback without TLS. */
int api_listen_remote(Api *api, const RemoteConfig *config, Error *error);

/* Stops accepting. New requests on open connections, and those waiting on a guest, get 503. */
void api_stop(Api *api);
/* Whether every request has its answer. */
bool api_is_settled(const Api *api);
/* Only once it is settled. */
void api_free(Api *api);
