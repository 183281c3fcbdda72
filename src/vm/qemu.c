#include "qemu.h"

#include <errno.h>
#include <libvirt/libvirt-qemu.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <deskd/memory.h>

#include "domain_xml.h"
#include "files.h"
#include "reach.h"

enum {
    EXIT_TIMEOUT_MS = 10000,
    CLEARING_POLL_MS = 20,
};

void qemu_init(Qemu *qemu, const Driver *driver, const char *machine)
{
    *qemu = (Qemu){.driver = driver, .process = PROCESS_NONE};
    TEXT_COPY(qemu->id, machine);
    qemu->folder = text_new("%s/%s", driver->machines_dir, machine);
}

static void disconnect(Qemu *qemu)
{
    if (qemu->domain)
        virDomainFree(qemu->domain);
    if (qemu->connection)
        virConnectClose(qemu->connection);
    qemu->domain = NULL;
    qemu->connection = NULL;
}

void qemu_release(Qemu *qemu)
{
    disconnect(qemu);
    process_close(&qemu->process);
    free(qemu->folder);
}

static int ensure_connection(Qemu *qemu, Error *error)
{
    if (qemu->connection && virConnectIsAlive(qemu->connection) == 1)
        return 0;
    disconnect(qemu);
    return driver_connect(qemu->driver, &qemu->connection, error);
}

int qemu_prepare(Qemu *qemu, const Contents *source, Error *error)
{
    /* The folder stays ours, so that QEMU cannot put a link in place of a file that we will open. */
    if (folder_make(qemu->folder, 0711, error) < 0)
        return -error->code;
    const char *name = source ? MACHINE_OVERLAY : MACHINE_CONSOLE;
    AUTO_CLOSE int to = file_create(qemu->folder, name, error);
    if (to < 0)
        return to;
    if (source) {
        AUTO_CLOSE int from = file_open(source->folder, manifest_layer(source->manifest, LAYER_OVERLAY)->file, error);
        if (from < 0 || file_copy(from, to, error) < 0)
            return -error->code;
    }
    const Accounts *accounts = &qemu->driver->accounts;
    return accounts_grant(accounts, qemu->folder, name, accounts_machine_uid(accounts, qemu->id), 0600, error);
}

typedef struct Launch {
    Qemu *qemu;
    DomainSpec spec;
} Launch;

static int create_domain(void *context, Error *error)
{
    Launch *launch = context;
    Qemu *qemu = launch->qemu;
    AUTO_FREE char *xml = domain_xml(&launch->spec);
    qemu->domain = virDomainCreateXML(qemu->connection, xml, VIR_DOMAIN_START_PAUSED);
    return qemu->domain ? 0 : driver_error(qemu->connection, "start QEMU", error);
}

static int create_within_reach(Launch *launch, Error *error)
{
    const Driver *driver = launch->qemu->driver;
    const char *folders[] = {launch->spec.folder, launch->spec.build_folder, driver->root, NULL};
    if (driver->root)
        return reach_run(folders, &driver->accounts, create_domain, launch, error);

    for (size_t i = 0; folders[i]; i++) {
        int length = (int)reach_find_barrier(folders[i], driver->accounts.group);
        if (length > 0)
            return error_set(error, EACCES, "QEMU's user cannot enter %.*s. Give that folder mode 0711", length,
                             folders[i]);
    }
    return create_domain(launch, error);
}

static int find_process(const Driver *driver, const char *machine, Process *process, Error *error)
{
    AUTO_FREE char *pid_file = driver_pid_file(driver, machine);
    AUTO_FREE char *name = driver_domain_name(driver, machine);
    return process_find(pid_file, name, process, error);
}

int qemu_launch(Qemu *qemu, const Contents *build, bool warming, Error *error)
{
    const Driver *driver = qemu->driver;
    AUTO_FREE char *name = driver_domain_name(driver, qemu->id);
    AUTO_FREE char *build_folder = realpath(build->folder, NULL);
    if (!build_folder)
        return error_from_errno(error, "cannot find %s", build->folder);
    Launch launch = {
        .qemu = qemu,
        .spec.name = name,
        .spec.instance = driver->instance,
        .spec.folder = qemu->folder,
        .spec.build_folder = build_folder,
        .spec.image = build->manifest,
        .spec.warming = warming,
        .spec.labelled = driver->accounts.separate,
        .spec.uid = accounts_machine_uid(&driver->accounts, qemu->id),
        .spec.gid = driver->accounts.group,
    };
    if (ensure_connection(qemu, error) < 0 || create_within_reach(&launch, error) < 0 ||
        find_process(driver, qemu->id, &qemu->process, error) < 0)
        return -error->code;
    return process_make_expendable(&qemu->process, error);
}

int qemu_connect_agent(const Qemu *qemu, Error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    TEXT_FORMAT(address.sun_path, "%s/" MACHINE_AGENT, qemu->folder);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return error_from_errno(error, "cannot connect to %s", address.sun_path);
    return take_fd(&fd);
}

static int find_domain(Qemu *qemu, Error *error)
{
    int result = ensure_connection(qemu, error);
    if (result < 0 || qemu->domain)
        return result;
    AUTO_FREE char *name = driver_domain_name(qemu->driver, qemu->id);
    qemu->domain = virDomainLookupByName(qemu->connection, name);
    return qemu->domain ? 0 : driver_error(qemu->connection, "find the machine's domain", error);
}

int qemu_attach(Qemu *qemu, Error *error)
{
    if (process_has_ended(&qemu->process, 0))
        return error_set(error, ECANCELED, "QEMU has ended");
    if (process_is_stopped(&qemu->process))
        return error_set(error, EIO, "QEMU (pid %d) is stopped by a signal", qemu->process.pid);
    return find_domain(qemu, error);
}

int qemu_pause(Qemu *qemu, Error *error)
{
    return virDomainSuspend(qemu->domain) < 0 ? driver_error(qemu->connection, "pause the machine", error) : 0;
}

int qemu_resume(Qemu *qemu, Error *error)
{
    return virDomainResume(qemu->domain) < 0 ? driver_error(qemu->connection, "resume the machine", error) : 0;
}

bool qemu_is_paused(Qemu *qemu)
{
    /* libvirt answers from memory, which is stale until it has taken the domain back. A command waits for that. */
    AUTO_FREE char *answer = NULL;
    virDomainQemuMonitorCommand(qemu->domain, "{\"execute\": \"query-status\"}", &answer, 0);
    int state;
    return virDomainGetState(qemu->domain, &state, NULL, 0) == 0 && state == VIR_DOMAIN_PAUSED;
}

void qemu_kill_by_name(const Driver *driver, const char *machine)
{
    Process process;
    Error ignored;
    find_process(driver, machine, &process, &ignored);
    process_kill(&process);
    process_close(&process);
}

/* libvirt keeps a dead domain locked until init has reaped its QEMU, which can take seconds. A call that names the
 * domain meanwhile waits with the list of all domains locked, and so holds up every start. The pid file goes last. */
static void await_clearing(const Qemu *qemu)
{
    AUTO_FREE char *pid_file = driver_pid_file(qemu->driver, qemu->id);
    for (int waited_ms = 0; waited_ms < EXIT_TIMEOUT_MS && access(pid_file, F_OK) == 0; waited_ms += CLEARING_POLL_MS)
        usleep(CLEARING_POLL_MS * 1000);
}

void qemu_remove(Qemu *qemu)
{
    Error ignored;
    process_kill(&qemu->process);
    qemu_kill_by_name(qemu->driver, qemu->id);
    folder_remove(qemu->folder);
    process_has_ended(&qemu->process, EXIT_TIMEOUT_MS);

    /* If libvirt is down, it drops the dead domain when it is back. */
    if (qemu->process.pidfd >= 0 && ensure_connection(qemu, &ignored) == 0)
        await_clearing(qemu);
    if (find_domain(qemu, &ignored) == 0 && driver_owns(qemu->driver, qemu->domain))
        virDomainDestroy(qemu->domain);
    disconnect(qemu);
    driver_forget(qemu->driver, qemu->id);
}
