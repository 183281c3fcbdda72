#include "connection.h"

#include <errno.h>
#include <semaphore.h>
#include <time.h>

#include <deskd/log.h>
#include <deskd/memory.h>

enum {
    RETRY_US = 500 * 1000,
    FIRST_WAIT_S = 20,
};

struct Connection {
    sd_event *event;
    const Driver *driver;
    ConnectionHandlers handlers;
    void *context;
    Workers *worker;
    sd_event_source *retry;
    sem_t first_attempt;
    bool up;
    bool failure_logged;
    bool stopped;

    /* The worker's. */
    virConnectPtr libvirt;
    int subscriptions[2];
};

typedef struct Listing {
    Connection *connection;
    IdList *machines; /* NULL if it failed */
    Error error;
} Listing;

typedef struct Event {
    Connection *connection;
    char machine[ID_SIZE];
    const Error *ending; /* NULL if a write failed */
} Event;

static void report_event(void *job)
{
    AUTO_FREE Event *event = job;
    const Connection *connection = event->connection;
    if (connection->stopped)
        return;
    if (event->ending)
        connection->handlers.ending(connection->context, event->machine, event->ending);
    else
        connection->handlers.write_failed(connection->context, event->machine);
}

static void post_event(Connection *connection, virDomainPtr domain, const Error *ending)
{
    Event event = {.connection = connection, .ending = ending};
    const char *machine = driver_machine_of(connection->driver, domain);
    if (!machine)
        return;
    TEXT_COPY(event.machine, machine);
    workers_post(connection->worker, report_event, memory_duplicate(&event, sizeof(event)));
}

static const Error *cause_of(int event, int detail)
{
    static const Error powered_off = {ESHUTDOWN, "the guest powered off"};
    static const Error told_to_quit = {ECANCELED, "QEMU was told to quit by something other than deskd"};
    if (event == VIR_DOMAIN_EVENT_SHUTDOWN && detail == VIR_DOMAIN_EVENT_SHUTDOWN_GUEST)
        return &powered_off;
    return event == VIR_DOMAIN_EVENT_SHUTDOWN && detail == VIR_DOMAIN_EVENT_SHUTDOWN_HOST ? &told_to_quit : NULL;
}

/* These two run on libvirt's thread. */
static int on_lifecycle(virConnectPtr libvirt, virDomainPtr domain, int event, int detail, void *context)
{
    const Error *cause = cause_of(event, detail);
    if (cause)
        post_event(context, domain, cause);
    return 0;
}

static void on_io_error(virConnectPtr libvirt, virDomainPtr domain, const char *path, const char *device, int action,
                        void *context)
{
    if (action == VIR_DOMAIN_EVENT_IO_ERROR_PAUSE)
        post_event(context, domain, NULL);
}

static void report_closed(void *job)
{
    Connection *connection = job;
    connection->up = false;
    connection_list_machines(connection);
}

/* On whichever thread noticed. */
static void on_closed(virConnectPtr libvirt, int reason, void *context)
{
    Connection *connection = context;
    workers_post(connection->worker, report_closed, connection);
}

static void disconnect(void *job)
{
    Connection *connection = job;
    if (!connection->libvirt)
        return;
    virConnectUnregisterCloseCallback(connection->libvirt, on_closed);
    for (size_t i = 0; i < ARRAY_LENGTH(connection->subscriptions); i++)
        if (connection->subscriptions[i] >= 0)
            virConnectDomainEventDeregisterAny(connection->libvirt, connection->subscriptions[i]);
    virConnectClose(connection->libvirt);
    connection->libvirt = NULL;
}

static int ensure_connection(Connection *connection, Error *error)
{
    if (connection->libvirt && virConnectIsAlive(connection->libvirt) == 1)
        return 0;
    disconnect(connection);
    if (driver_connect(connection->driver, &connection->libvirt, error) < 0)
        return -error->code;
    connection->subscriptions[0] =
        virConnectDomainEventRegisterAny(connection->libvirt, NULL, VIR_DOMAIN_EVENT_ID_LIFECYCLE,
                                         VIR_DOMAIN_EVENT_CALLBACK(on_lifecycle), connection, NULL);
    connection->subscriptions[1] =
        virConnectDomainEventRegisterAny(connection->libvirt, NULL, VIR_DOMAIN_EVENT_ID_IO_ERROR,
                                         VIR_DOMAIN_EVENT_CALLBACK(on_io_error), connection, NULL);
    if (connection->subscriptions[0] >= 0 && connection->subscriptions[1] >= 0 &&
        virConnectRegisterCloseCallback(connection->libvirt, on_closed, connection, NULL) == 0)
        return 0;
    int result = driver_error(connection->libvirt, "subscribe to libvirt's events", error);
    disconnect(connection);
    return result;
}

static void list_domains(void *job)
{
    Listing *listing = job;
    Connection *connection = listing->connection;
    if (ensure_connection(connection, &listing->error) < 0)
        return;
    AUTO_FREE virDomainPtr *domains = NULL;
    int count = virConnectListAllDomains(connection->libvirt, &domains, VIR_CONNECT_LIST_DOMAINS_TRANSIENT);
    if (count < 0) {
        driver_error(connection->libvirt, "list libvirt's domains", &listing->error);
        return;
    }
    IdList *machines = memory_zeroed(1, sizeof(IdList) + (size_t)count * ID_SIZE);
    for (int i = 0; i < count; i++) {
        const char *machine = driver_machine_of(connection->driver, domains[i]);
        if (machine && driver_owns(connection->driver, domains[i]))
            text_format(machines->ids[machines->count++], ID_SIZE, "%s", machine);
        virDomainFree(domains[i]);
    }
    listing->machines = machines;
}

static int on_retry(sd_event_source *source, uint64_t now_us, void *context)
{
    connection_list_machines(context);
    return 0;
}

static void report_listing(void *job)
{
    AUTO_FREE Listing *listing = job;
    AUTO_FREE IdList *machines = listing->machines;
    Connection *connection = listing->connection;
    if (connection->stopped)
        return;
    connection->up = machines != NULL;
    connection->retry = sd_event_source_disable_unref(connection->retry);
    if (connection->up && connection->failure_logged)
        log_message(LOG_INFO, "connected to libvirt");
    if (!connection->up && !connection->failure_logged)
        log_message(LOG_WARNING, "%s; trying again until it is back", listing->error.message);
    connection->failure_logged = !connection->up;

    if (connection->up)
        connection->handlers.listed(connection->context, machines);
    else
        sd_event_add_time_relative(connection->event, &connection->retry, CLOCK_MONOTONIC, RETRY_US, 0, on_retry,
                                   connection);
}

void connection_list_machines(Connection *connection)
{
    if (!connection->stopped)
        workers_submit(connection->worker, list_domains, report_listing,
                       memory_duplicate(&(Listing){.connection = connection}, sizeof(Listing)));
}

static void note_first_attempt(void *job)
{
    Connection *connection = job;
    sem_post(&connection->first_attempt);
}

/* virConnectOpen has no deadline, and leases must end even if libvirtd hangs. */
static bool await_first_attempt(Connection *connection)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += FIRST_WAIT_S;
    workers_submit(connection->worker, note_first_attempt, NULL, connection);
    while (sem_clockwait(&connection->first_attempt, CLOCK_MONOTONIC, &deadline) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

int connection_new(sd_event *event, const Driver *driver, const ConnectionHandlers *handlers, void *context,
                   Connection **connection, Error *error)
{
    Workers *worker;
    int result = workers_new(event, "libvirt", 1, &worker, error);
    if (result < 0)
        return result;
    Connection *self = NEW(Connection);
    *self = (Connection){.event = event, .driver = driver, .handlers = *handlers, .context = context, .worker = worker};
    sem_init(&self->first_attempt, 0, 0);
    connection_list_machines(self);
    if (await_first_attempt(self)) {
        workers_drain(worker);
    } else {
        log_message(LOG_WARNING, "libvirt has not answered in %d s; going on without it until it does", FIRST_WAIT_S);
        self->failure_logged = true;
    }
    *connection = self;
    return 0;
}

bool connection_is_up(const Connection *connection)
{
    return connection->up;
}

void connection_stop(Connection *connection)
{
    if (!connection)
        return;
    connection->stopped = true;
    connection->up = false;
    connection->retry = sd_event_source_disable_unref(connection->retry);
    workers_submit(connection->worker, disconnect, NULL, connection);
    workers_drain(connection->worker);
}

void connection_free(Connection *connection)
{
    if (!connection)
        return;
    workers_free(connection->worker);
    sem_destroy(&connection->first_attempt);
    free(connection);
}
