#include "link.h"

#include <errno.h>
#include <semaphore.h>
#include <time.h>

#include <deskd/hypervisor.h>
#include <deskd/log.h>
#include <deskd/memory.h>

enum {
    RETRY_US = 500 * 1000,
    FIRST_WAIT_S = 20,
};

struct Link {
    sd_event *event;
    const Driver *driver;
    LinkHandlers handlers;
    void *context;
    Workers *worker;
    sd_event_source *retry;
    sem_t first_attempt;
    bool up;
    bool complained;
    bool stopped;

    /* The worker's. */
    virConnectPtr connection;
    int subscription;
};

typedef struct Survey {
    Link *link;
    IdList *machines; /* NULL if it failed */
    Error error;
} Survey;

typedef struct Ending {
    Link *link;
    char machine[ID_SIZE];
    const Error *cause;
} Ending;

static void report_ending(void *job)
{
    AUTO_FREE Ending *ending = job;
    if (!ending->link->stopped)
        ending->link->handlers.ending(ending->link->context, ending->machine, ending->cause);
}

static const Error *cause_of(int event, int detail)
{
    static const Error powered_off = {ESHUTDOWN, GUEST_POWERED_OFF};
    static const Error told_to_quit = {ECANCELED, "QEMU was told to quit by something other than deskd"};
    if (event == VIR_DOMAIN_EVENT_SHUTDOWN && detail == VIR_DOMAIN_EVENT_SHUTDOWN_GUEST)
        return &powered_off;
    return event == VIR_DOMAIN_EVENT_SHUTDOWN && detail == VIR_DOMAIN_EVENT_SHUTDOWN_HOST ? &told_to_quit : NULL;
}

/* On libvirt's thread. */
static int on_lifecycle(virConnectPtr connection, virDomainPtr domain, int event, int detail, void *context)
{
    Ending ending = {.link = context, .cause = cause_of(event, detail)};
    const char *machine = driver_machine_of(ending.link->driver, domain);
    if (machine && ending.cause) {
        TEXT_COPY(ending.machine, machine);
        workers_post(ending.link->worker, report_ending, memory_duplicate(&ending, sizeof(ending)));
    }
    return 0;
}

static void report_closed(void *job)
{
    Link *link = job;
    link->up = false;
    link_survey(link);
}

/* On whichever thread noticed. */
static void on_closed(virConnectPtr connection, int reason, void *context)
{
    Link *link = context;
    workers_post(link->worker, report_closed, link);
}

static void disconnect(void *job)
{
    Link *link = job;
    if (!link->connection)
        return;
    virConnectUnregisterCloseCallback(link->connection, on_closed);
    if (link->subscription >= 0)
        virConnectDomainEventDeregisterAny(link->connection, link->subscription);
    virConnectClose(link->connection);
    link->connection = NULL;
}

static int ensure_connection(Link *link, Error *error)
{
    if (link->connection && virConnectIsAlive(link->connection) == 1)
        return 0;
    disconnect(link);
    if (driver_connect(link->driver, &link->connection, error) < 0)
        return -error->code;
    link->subscription = virConnectDomainEventRegisterAny(link->connection, NULL, VIR_DOMAIN_EVENT_ID_LIFECYCLE,
                                                          VIR_DOMAIN_EVENT_CALLBACK(on_lifecycle), link, NULL);
    if (link->subscription >= 0 && virConnectRegisterCloseCallback(link->connection, on_closed, link, NULL) == 0)
        return 0;
    int result = driver_error(link->connection, "subscribe to libvirt's events", error);
    disconnect(link);
    return result;
}

static void survey_domains(void *job)
{
    Survey *survey = job;
    Link *link = survey->link;
    if (ensure_connection(link, &survey->error) < 0)
        return;
    AUTO_FREE virDomainPtr *domains = NULL;
    int count = virConnectListAllDomains(link->connection, &domains, VIR_CONNECT_LIST_DOMAINS_TRANSIENT);
    if (count < 0) {
        driver_error(link->connection, "list libvirt's domains", &survey->error);
        return;
    }
    IdList *machines = memory_zeroed(1, sizeof(IdList) + (size_t)count * ID_SIZE);
    for (int i = 0; i < count; i++) {
        const char *machine = driver_machine_of(link->driver, domains[i]);
        if (machine && driver_owns(link->driver, domains[i]))
            text_format(machines->ids[machines->count++], ID_SIZE, "%s", machine);
        virDomainFree(domains[i]);
    }
    survey->machines = machines;
}

static int on_retry(sd_event_source *source, uint64_t now_us, void *context)
{
    link_survey(context);
    return 0;
}

static void report_survey(void *job)
{
    AUTO_FREE Survey *survey = job;
    AUTO_FREE IdList *machines = survey->machines;
    Link *link = survey->link;
    if (link->stopped)
        return;
    link->up = machines != NULL;
    link->retry = sd_event_source_disable_unref(link->retry);
    if (link->up && link->complained)
        log_message(LOG_INFO, "connected to libvirt");
    if (!link->up && !link->complained)
        log_message(LOG_WARNING, "%s; trying again until it is back", survey->error.message);
    link->complained = !link->up;

    if (link->up)
        link->handlers.surveyed(link->context, machines);
    else
        sd_event_add_time_relative(link->event, &link->retry, CLOCK_MONOTONIC, RETRY_US, 0, on_retry, link);
}

void link_survey(Link *link)
{
    if (!link->stopped)
        workers_submit(link->worker, survey_domains, report_survey,
                       memory_duplicate(&(Survey){.link = link}, sizeof(Survey)));
}

static void note_first_attempt(void *job)
{
    Link *link = job;
    sem_post(&link->first_attempt);
}

/* virConnectOpen has no deadline, and leases must end even if libvirtd hangs. */
static bool await_first_attempt(Link *link)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += FIRST_WAIT_S;
    workers_submit(link->worker, note_first_attempt, NULL, link);
    while (sem_clockwait(&link->first_attempt, CLOCK_MONOTONIC, &deadline) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

int link_new(sd_event *event, const Driver *driver, const LinkHandlers *handlers, void *context, Link **link,
             Error *error)
{
    Workers *worker;
    int result = workers_new(event, "libvirt", 1, &worker, error);
    if (result < 0)
        return result;
    Link *self = NEW(Link);
    *self = (Link){.event = event, .driver = driver, .handlers = *handlers, .context = context, .worker = worker};
    sem_init(&self->first_attempt, 0, 0);
    link_survey(self);
    if (await_first_attempt(self)) {
        workers_drain(worker);
    } else {
        log_message(LOG_WARNING, "libvirt has not answered in %d s; going on without it until it does", FIRST_WAIT_S);
        self->complained = true;
    }
    *link = self;
    return 0;
}

bool link_is_up(const Link *link)
{
    return link->up;
}

void link_stop(Link *link)
{
    if (!link)
        return;
    link->stopped = true;
    link->up = false;
    link->retry = sd_event_source_disable_unref(link->retry);
    workers_submit(link->worker, disconnect, NULL, link);
    workers_drain(link->worker);
}

void link_free(Link *link)
{
    if (!link)
        return;
    workers_free(link->worker);
    sem_destroy(&link->first_attempt);
    free(link);
}
