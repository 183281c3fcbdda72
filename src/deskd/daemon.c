#include "daemon.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/sendfile.h>
#include <systemd/sd-daemon.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/workers.h>

#include "system.h"

#define ACCEPTED_CONFIG "accepted.conf"

enum {
    /* How long a stop waits for starts and saves in progress. Past it, the next start-up rolls them back. */
    STOP_GRACE_USEC = 20 * 1000 * 1000,
    /* How long it then waits for threads, which may be in calls to a libvirtd that hangs. */
    CLOSE_GRACE_S = 30,
};

typedef struct Daemon {
    const Places *places;
    Config config;
    int64_t pause_all_seconds; /* 0 if it serves */
    int lock_fd;
    int passed_socket; /* from deskd.socket, or -1 */
    sd_event *event;
    Store *store;
    StoreThreads *store_threads;
    Hypervisor *hypervisor;
    SystemClock clock;
    Buffers *buffers;
    Sessions *sessions;
    Workers *config_reader;
    Supervisor *supervisor;
    Recorder *recorder;
    Api *api;
    bool stopping;
} Daemon;

static int load_config(const Places *places, Config *config, Error *error)
{
    *config = config_initial(places->data_dir);
    int result = config_read(places->config, config, error);
    return result == -ENOENT && !places->config_required ? 0 : result;
}

/* A mistake in the config does not stop a running daemon, and must not cost its desktops at the next shutdown. */
static void remember_config(const Places *places)
{
    AUTO_FREE char *path = text_new("%s/" ACCEPTED_CONFIG, places->data_dir);
    AUTO_FREE char *draft = text_new("%s.new", path);
    AUTO_CLOSE int from = open(places->config, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int to = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (to < 0 || (from >= 0 && sendfile(to, from, NULL, INT32_MAX) < 0) || rename(draft, path) < 0)
        log_message(LOG_WARNING, "cannot write %s: %s", path, strerror(errno));
}

static int load_first_config(Daemon *daemon, Error *error)
{
    const Places *places = daemon->places;
    int result = load_config(places, &daemon->config, error);
    if (result == 0 || !daemon->pause_all_seconds)
        return result;
    AUTO_FREE char *path = text_new("%s/" ACCEPTED_CONFIG, places->data_dir);
    log_message(LOG_ERR, "%s. Using %s instead.", error->message, path);
    return config_read_copy(path, places->config, &daemon->config, error);
}

typedef struct Reload {
    Daemon *daemon;
    ReloadDone done; /* may be NULL */
    void *caller;
    Config config;
    Error error;
    bool has_failed;
} Reload;

static void read_config(void *job)
{
    Reload *reload = job;
    reload->has_failed = load_config(reload->daemon->places, &reload->config, &reload->error) < 0;
    if (!reload->has_failed)
        remember_config(reload->daemon->places);
}

static void apply_config(Daemon *daemon, const Config *config)
{
    if (config->accel != daemon->config.accel || config->spares != daemon->config.spares ||
        config->translation_cache_mib != daemon->config.translation_cache_mib ||
        !text_equal(config->images_dir, daemon->config.images_dir))
        log_message(LOG_WARNING, "accel, images_dir, spares and translation_cache_mib change only with a restart");
    if (memcmp(&config->remote, &daemon->config.remote, sizeof(config->remote)) != 0)
        log_message(LOG_WARNING, "the settings under [api] change only with a restart");
    daemon->config.rates = config->rates;
    daemon->hypervisor->set_network_settings(daemon->hypervisor, &config->network);
    supervisor_set_caps(daemon->supervisor, &config->caps);
    log_message(LOG_INFO, "reloaded %s", daemon->places->config);
}

static void on_config_read(void *job)
{
    AUTO_FREE Reload *reload = job;
    if (reload->has_failed)
        log_message(LOG_ERR, "%s. The old config holds.", reload->error.message);
    else if (!reload->daemon->stopping)
        apply_config(reload->daemon, &reload->config);
    if (reload->done)
        reload->done(reload->caller, reload->has_failed ? &reload->error : NULL);
}

static void start_reload(void *context, ReloadDone done, void *caller)
{
    Reload *reload = NEW(Reload);
    *reload = (Reload){.daemon = context, .done = done, .caller = caller};
    workers_submit(reload->daemon->config_reader, read_config, on_config_read, reload);
}

static int on_reload_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata)
{
    if (!((Daemon *)userdata)->stopping)
        start_reload(userdata, NULL, NULL);
    return 0;
}

static int lock_data_dir(Daemon *daemon, Error *error)
{
    const char *data_dir = daemon->places->data_dir;
    AUTO_FREE char *path = text_new("%s/deskd.lock", data_dir);
    daemon->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (daemon->lock_fd < 0)
        return error_from_errno(error, "cannot open %s", path);
    /* A POSIX lock, since one from flock() would live on in a child caught between fork and exec. */
    if (lockf(daemon->lock_fd, F_TLOCK, 0) < 0)
        return error_set(error, EBUSY, "another deskd is using %s", data_dir);
    return 0;
}

static int on_grace_over(sd_event_source *source, uint64_t usec, void *userdata)
{
    const Daemon *daemon = userdata;
    const Error *unrecorded = supervisor_commit_failure(daemon->supervisor);
    if (unrecorded) {
        log_message(LOG_ERR, "%s. Stopping without the closes and seconds since the last commit.", unrecorded->message);
        _exit(EXIT_FAILURE);
    }
    log_message(LOG_WARNING, "stopping with work in progress; the next start will roll it back");
    _exit(EXIT_SUCCESS);
}

static int on_stop_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata)
{
    Daemon *daemon = userdata;
    if (daemon->stopping)
        return 0;
    daemon->stopping = true;
    log_message(LOG_INFO, "stopping; desktops keep running");
    sd_notify(false, "STOPPING=1");
    api_stop(daemon->api);
    supervisor_stop(daemon->supervisor);
    return sd_event_add_time_relative(daemon->event, NULL, CLOCK_MONOTONIC, STOP_GRACE_USEC, 0, on_grace_over, daemon);
}

static int open_event_loop(Daemon *daemon, Error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    int result = sd_event_new(&daemon->event);
    if (result >= 0)
        result = sd_event_add_signal(daemon->event, NULL, SIGTERM, on_stop_signal, daemon);
    if (result >= 0)
        result = sd_event_add_signal(daemon->event, NULL, SIGINT, on_stop_signal, daemon);
    if (result >= 0)
        result = sd_event_add_signal(daemon->event, NULL, SIGHUP, on_reload_signal, daemon);
    return result < 0 ? error_set(error, -result, "cannot set up the event loop: %s", strerror(-result)) : 0;
}

static bool holds_anything(const char *data_dir, const char *name)
{
    AUTO_FREE char *path = text_new("%s/%s", data_dir, name);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = entry->d_name[0] != '.';
    closedir(folder);
    return found;
}

/* A new database would hide the loss of the old one: every saved state would be set aside and every desktop ended. */
static int check_database_is_not_lost(const char *database, const char *data_dir, Error *error)
{
    if (!(holds_anything(data_dir, "snapshots") || holds_anything(data_dir, "machines")) || !store_is_new(database))
        return 0;
    return error_set(error, ENOENT,
                     "%s is missing or empty, but there are saved states or desktops beside it. Restore it from a "
                     "backup, or to start afresh remove the folders snapshots and machines.",
                     database);
}

static int open_machines_and_store(Daemon *daemon, Error *error)
{
    AUTO_FREE char *database = text_new("%s/deskd.db", daemon->places->data_dir);
    VmOptions options = {
        .embedded = daemon->places->embedded,
        .data_dir = daemon->places->data_dir,
        .images_dir = daemon->config.images_dir,
        .accel = daemon->config.accel,
        .spares = daemon->pause_all_seconds ? 0 : daemon->config.spares,
        .translation_cache_mib = daemon->config.translation_cache_mib,
    };
    if (check_database_is_not_lost(database, options.data_dir, error) < 0 || vm_prepare_process(&options, error) < 0 ||
        store_open(database, &daemon->store, error) < 0 ||
        store_threads_new(daemon->event, daemon->store, database, &daemon->store_threads, error) < 0)
        return -error->code;
    options.instance = store_instance(daemon->store);
    if (vm_open(daemon->event, &options, &daemon->hypervisor, error) < 0)
        return -error->code;
    daemon->hypervisor->set_network_settings(daemon->hypervisor, &daemon->config.network);
    return 0;
}

static int open_supervisor(Daemon *daemon, Error *error)
{
    daemon->buffers = buffers_new(daemon->event, &daemon->config.rates.buffers);
    daemon->sessions = sessions_new(daemon->event, daemon->hypervisor, daemon->buffers);
    SupervisorParts parts = {
        .shell = sessions_shell(daemon->sessions),
        .clock = &daemon->clock.clock,
        .hypervisor = daemon->hypervisor,
        .committer = store_threads_committer(daemon->store_threads),
        .caps = daemon->config.caps,
    };
    if (system_clock_open(daemon->event, &daemon->clock, error) < 0 ||
        supervisor_new(&parts, daemon->store, &daemon->supervisor, error) < 0)
        return -error->code;
    daemon->clock.supervisor = daemon->supervisor;
    return 0;
}

static int open_api(Daemon *daemon, Error *error)
{
    AUTO_FREE char *recordings = text_new("%s/" RECORDINGS_FILE, daemon->places->data_dir);
    if (recorder_new(daemon->event, daemon->supervisor, daemon->hypervisor, recordings, &daemon->recorder, error) < 0)
        return -error->code;
    ApiParts parts = {
        .event = daemon->event,
        .supervisor = daemon->supervisor,
        .hypervisor = daemon->hypervisor,
        .buffers = daemon->buffers,
        .sessions = daemon->sessions,
        .recorder = daemon->recorder,
        .store = daemon->store_threads,
        .data_dir = daemon->places->data_dir,
        .images_dir = daemon->config.images_dir,
        .accel_setting = accel_settings[daemon->config.accel],
        .rates = &daemon->config.rates,
        .reload = start_reload,
        .reload_context = daemon,
    };
    if (workers_new(daemon->event, "config", 1, &daemon->config_reader, error) < 0 ||
        api_new(&parts, &daemon->api, error) < 0 || api_listen_remote(daemon->api, &daemon->config.remote, error) < 0)
        return -error->code;
    int fd = daemon->passed_socket >= 0 ? daemon->passed_socket : socket_listen(daemon->places->socket, error);
    return fd < 0 ? fd : api_listen(daemon->api, fd, error);
}

static void run_one_turn(const Daemon *daemon)
{
    int result = sd_event_run(daemon->event, UINT64_MAX);
    if (result < 0) {
        log_message(LOG_ERR, "the event loop failed: %s", strerror(-result));
        _exit(EXIT_FAILURE);
    }
}

/* This is a run of its own, so that no client can wake a desktop again, and a deskd that had failed or was stopped
 * before the shutdown loses none. */
static void pause_all(Daemon *daemon)
{
    log_message(LOG_INFO, "pausing every desktop");
    daemon->stopping = true;
    supervisor_shut_down(daemon->supervisor, daemon->pause_all_seconds * SECOND_MS);
    uint64_t usec = (uint64_t)daemon->pause_all_seconds * 1000 * 1000 + STOP_GRACE_USEC;
    sd_event_add_time_relative(daemon->event, NULL, CLOCK_MONOTONIC, usec, 0, on_grace_over, daemon);
    while (!supervisor_is_settled(daemon->supervisor))
        run_one_turn(daemon);
}

static void serve(Daemon *daemon)
{
    remember_config(daemon->places);
    log_message(LOG_INFO, "deskd %s is listening on %s", DESKD_VERSION, daemon->places->socket);
    priority_favour_this_thread();
    sd_event_set_watchdog(daemon->event, true);
    sd_notify(false, "READY=1");
    bool systemd_listens = getenv("NOTIFY_SOCKET") != NULL;
    while (!daemon->stopping || !supervisor_is_settled(daemon->supervisor) || !api_is_settled(daemon->api) ||
           !recorder_is_settled(daemon->recorder)) {
        if (systemd_listens)
            service_report(daemon->supervisor);
        run_one_turn(daemon);
    }
    if (daemon->passed_socket < 0)
        unlink(daemon->places->socket);
}

static void daemon_clear(Daemon *daemon)
{
    if (daemon->config_reader)
        workers_free(daemon->config_reader);
    api_free(daemon->api);
    recorder_free(daemon->recorder);
    supervisor_free(daemon->supervisor);
    sd_event_source_disable_unref(daemon->clock.timer);
    if (daemon->hypervisor)
        vm_close(daemon->hypervisor);
    sessions_free(daemon->sessions);
    buffers_free(daemon->buffers);
    store_threads_free(daemon->store_threads);
    store_close(daemon->store);
    sd_event_unref(daemon->event);
    cleanup_close(&daemon->lock_fd);
}

static void on_close_overdue(int signal_number)
{
    _exit(EXIT_SUCCESS);
}

int daemon_run(const Places *places, int64_t pause_all_seconds, Error *error)
{
    __attribute__((cleanup(daemon_clear)))
    Daemon daemon = {.places = places, .pause_all_seconds = pause_all_seconds, .lock_fd = -1};
    daemon.passed_socket = sd_listen_fds(true) > 0 ? SD_LISTEN_FDS_START : -1;
    if (load_first_config(&daemon, error) < 0 || lock_data_dir(&daemon, error) < 0 ||
        open_event_loop(&daemon, error) < 0 || open_machines_and_store(&daemon, error) < 0 ||
        open_supervisor(&daemon, error) < 0 || (!pause_all_seconds && open_api(&daemon, error) < 0))
        return -error->code;
    if (pause_all_seconds)
        pause_all(&daemon);
    else
        serve(&daemon);
    /* All is committed, and the next start sweeps up what is left. */
    signal(SIGALRM, on_close_overdue);
    alarm(CLOSE_GRACE_S);
    return 0;
}
