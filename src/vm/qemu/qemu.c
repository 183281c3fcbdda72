#include "qemu.h"

#include <errno.h>
#include <fcntl.h>
#include <libvirt/virterror.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include <deskd/memory.h>

#include "domain_xml.h"
#include "preload.h"
#include "vm/files/files.h"
#include "vm/files/room.h"

enum {
    DEADLINE_WAIT_MS = 5000,
    EXIT_TIMEOUT_MS = 10000,
    POLL_MS = 20,
};

void qemu_init(Qemu *qemu, const Driver *driver, const char *machine)
{
    *qemu = (Qemu){.driver = driver,
                   .process = PROCESS_NONE,
                   .board = BOARD_NONE,
                   .output = OUTPUT_FILE_NONE,
                   .run_lock = PTHREAD_MUTEX_INITIALIZER};
    TEXT_COPY(qemu->id, machine);
    qemu->folder = text_new("%s/%s", driver->machines_dir, machine);
    qemu->monitor.folder = qemu->folder;
}

static void disconnect(Qemu *qemu)
{
    output_file_close(&qemu->output);
    if (qemu->monitor.domain)
        virDomainFree(qemu->monitor.domain);
    if (qemu->connection)
        virConnectClose(qemu->connection);
    qemu->monitor.domain = NULL;
    qemu->connection = NULL;
}

void qemu_release(Qemu *qemu)
{
    qemu->output.set = -1; /* QEMU is not to be waited for */
    disconnect(qemu);
    process_close(&qemu->process);
    board_close(&qemu->board);
    page_set_clear(&qemu->marked);
    free(qemu->folder);
}

static int ensure_connection(Qemu *qemu, Error *error)
{
    if (qemu->connection && virConnectIsAlive(qemu->connection) == 1)
        return 0;
    disconnect(qemu);
    return driver_connect(qemu->driver, &qemu->connection, error);
}

static uid_t user_of(const Qemu *qemu)
{
    return accounts_machine_uid(&qemu->driver->accounts, qemu->id);
}

static int copy_overlay(const Qemu *qemu, const Contents *source, int to, Error *error)
{
    AUTO_CLOSE int from = file_open(source->folder, layer_role_name(LAYER_OVERLAY), error);
    return from < 0 ? from : room_copy(from, to, qemu->reserve_mib, error);
}

int qemu_make_file(const Qemu *qemu, const char *name, const Contents *source, Error *error)
{
    AUTO_CLOSE int fd = file_create(qemu->folder, name, error);
    if (fd < 0 || (source && copy_overlay(qemu, source, fd, error) < 0))
        return -error->code;
    return accounts_grant(&qemu->driver->accounts, qemu->folder, name, user_of(qemu), 0600, error);
}

static int lend_socket_folder(const Qemu *qemu, Error *error)
{
    AUTO_FREE char *folder = text_new("%s/" SOCKET_FOLDER, qemu->folder);
    if (folder_make(folder, 0700, error) < 0)
        return -error->code;
    return accounts_grant(&qemu->driver->accounts, qemu->folder, SOCKET_FOLDER, user_of(qemu), 0700, error);
}

/* Before a guest has run, which could have QEMU put a link to any other socket there. */
static int take_socket(const Qemu *qemu, const char *name, Error *error)
{
    AUTO_FREE char *made = text_new("%s/" SOCKET_FOLDER "/%s", qemu->folder, name);
    if (rename(made, socket_address(qemu->folder, name).sun_path) < 0)
        return error_from_errno(error, "cannot move %s", made);
    return accounts_grant(&qemu->driver->accounts, qemu->folder, name, geteuid(), 0600, error);
}

static int take_sockets(const Qemu *qemu, const DomainSpec *spec, Error *error)
{
    AUTO_FREE char *folder = text_new("%s/" SOCKET_FOLDER, qemu->folder);
    if ((!spec->warming &&
         (take_socket(qemu, MEMORY_SOCKET, error) < 0 || take_socket(qemu, MACHINE_QMP, error) < 0)) ||
        (hardware_has(spec->image->hardware, PART_NETWORK) && take_socket(qemu, MACHINE_NIC, error) < 0))
        return -error->code;
    return rmdir(folder) < 0 ? error_from_errno(error, "cannot remove %s", folder) : 0;
}

static int make_folder(const Qemu *qemu, const Contents *build, const Contents *source, Error *error)
{
    /* It stays ours, so that QEMU cannot put a link in place of a file that we will open. */
    if (accounts_make_folder(&qemu->driver->accounts, qemu->folder, user_of(qemu), error) < 0)
        return -error->code;
    if (!source)
        return qemu_make_file(qemu, MACHINE_CONSOLE, NULL, error);
    /* An older deskd let QEMU's group write memory files. */
    if (file_protect(qemu->base.own_memory ? source->folder : build->folder, layer_role_name(LAYER_MEMORY), error) < 0)
        return -error->code;
    if ((qemu->spare && file_create_text(qemu->folder, MACHINE_SPARE, "", 0600, error) < 0) ||
        preload_create_deadline(&qemu->driver->accounts, qemu->folder, error) < 0 ||
        base_link(qemu->base, source->folder, qemu->folder, error) < 0)
        return -error->code;
    char name[NAME_SIZE];
    return qemu_make_file(qemu, base_overlay_name(qemu->base.frozen_count, name), build, error);
}

char *qemu_overlay_name(const Qemu *qemu, unsigned level, char name[NAME_SIZE])
{
    return base_overlay_name(qemu->overlays[level], name);
}

int qemu_open_overlay(const Qemu *qemu, Error *error)
{
    char name[NAME_SIZE];
    return file_open(qemu->folder, qemu_overlay_name(qemu, qemu->base.frozen_count, name), error);
}

int qemu_fill_overlay(const Qemu *qemu, const Contents *source, Error *error)
{
    char name[NAME_SIZE];
    AUTO_FREE char *path = text_new("%s/%s", qemu->folder, qemu_overlay_name(qemu, qemu->base.frozen_count, name));
    /* Emptied, but for its first byte: ext4 flushes a file that was cut to nothing when it is closed. */
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || ftruncate(fd, 1) < 0)
        return error_from_errno(error, "cannot overwrite %s", path);
    return copy_overlay(qemu, source, fd, error);
}

typedef struct Launch {
    Qemu *qemu;
    DomainSpec spec;
} Launch;

static int create_domain(void *context, Error *error)
{
    Launch *launch = context;
    Qemu *qemu = launch->qemu;
    __attribute__((cleanup(preload_name_release))) PreloadName name = {0};
    if (preload_name(qemu->driver->preload, &name, error) < 0)
        return -error->code;
    DomainSpec spec = launch->spec;
    spec.preload = name.path;
    AUTO_FREE char *xml = domain_xml(&spec);
    qemu->monitor.domain = virDomainCreateXML(qemu->connection, xml, VIR_DOMAIN_START_PAUSED);
    if (qemu->monitor.domain)
        return spec.warming ? 0 : preload_check(qemu->driver->preload, qemu->folder, error);
    /* The loader only warns, and QEMU then fails to open its memory file. */
    if (strstr(virGetLastErrorMessage(), "cannot be preloaded"))
        return preload_error(qemu->driver->preload, error);
    return driver_error(qemu->connection, "start QEMU", error);
}

static int create_with_access(Launch *launch, Error *error)
{
    const Driver *driver = launch->qemu->driver;
    const char *folders[] = {launch->spec.folder, launch->spec.build_folder, driver->root, NULL};
    if (driver->root)
        return accounts_run_with_access(folders, &driver->accounts, create_domain, launch, error);

    for (size_t i = 0; folders[i]; i++) {
        int length = (int)accounts_find_barrier(folders[i], driver->accounts.group);
        if (length > 0)
            return error_set(error, EACCES, "QEMU's user cannot enter %.*s. Give that folder mode 0711", length,
                             folders[i]);
    }
    return create_domain(launch, error);
}

int qemu_launch(Qemu *qemu, const Contents *build, const Contents *source, bool spare, Error *error)
{
    qemu->spare = spare;
    qemu->base = source ? base_at_launch(source->manifest->base) : (Base){0};
    for (unsigned level = 0; level <= STACK_MAX; level++)
        qemu->overlays[level] = level;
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
        .spec.base = qemu->base,
        .spec.translation_cache_mib = driver->translation_cache_mib,
        .spec.warming = !source,
        .spec.resumes = qemu->resumes,
        .spec.labelled = driver->accounts.separate,
        .spec.uid = user_of(qemu),
        .spec.gid = driver->accounts.group,
    };
    if (make_folder(qemu, build, source, error) < 0 || lend_socket_folder(qemu, error) < 0 ||
        ensure_connection(qemu, error) < 0 || create_with_access(&launch, error) < 0 ||
        driver_find_process(driver, qemu->id, &qemu->process, error) < 0 || take_sockets(qemu, &launch.spec, error) < 0)
        return -error->code;
    return process_set_oom_score(&qemu->process, qemu->spare, error);
}

int qemu_assign(Qemu *qemu, const char *machine, const char *image_id, Error *error)
{
    AUTO_FREE char *marker = text_new("%s/" MACHINE_SPARE, qemu->folder);
    unlink(marker);
    if (qemu->spare && process_set_oom_score(&qemu->process, false, error) < 0)
        return -error->code;
    qemu->spare = false;
    return process_save(&qemu->process, qemu->folder, machine, image_id, error);
}

int qemu_connect_agent(const Qemu *qemu, Error *error)
{
    return socket_connect(SOCK_STREAM | SOCK_NONBLOCK, qemu->folder, MACHINE_AGENT, error);
}

bool qemu_has_link(const Qemu *qemu)
{
    return access(socket_address(qemu->folder, MACHINE_NIC).sun_path, F_OK) == 0;
}

static int find_domain(Qemu *qemu, Error *error)
{
    int result = ensure_connection(qemu, error);
    if (result < 0 || qemu->monitor.domain)
        return result;
    AUTO_FREE char *name = driver_domain_name(qemu->driver, qemu->id);
    qemu->monitor.domain = virDomainLookupByName(qemu->connection, name);
    return qemu->monitor.domain ? 0 : driver_error(qemu->connection, "find the machine's domain", error);
}

int qemu_attach(Qemu *qemu, Error *error)
{
    for (int waited_ms = 0;
         waited_ms < DEADLINE_WAIT_MS && qemu->deadline_pending && process_is_stopped(&qemu->process);
         waited_ms += POLL_MS)
        usleep(POLL_MS * 1000);
    if (process_has_ended(&qemu->process, 0))
        return error_set(error, ECANCELED, "QEMU has ended");
    if (process_is_stopped(&qemu->process))
        return error_set(error, EIO, "QEMU (pid %d) is stopped by a signal", qemu->process.pid);
    return find_domain(qemu, error);
}

int qemu_resume(Qemu *qemu, Error *error)
{
    pthread_mutex_lock(&qemu->run_lock);
    int result = qemu->frozen ? 0 : monitor_set_running(&qemu->monitor, true, error);
    pthread_mutex_unlock(&qemu->run_lock);
    return result;
}

int qemu_apply_frozen(Qemu *qemu, bool *resumed, Error *error)
{
    if (qemu_attach(qemu, error) < 0)
        return -error->code;
    char status[NAME_SIZE] = "";
    pthread_mutex_lock(&qemu->run_lock);
    int result = qemu->frozen ? monitor_set_running(&qemu->monitor, false, error)
                              : monitor_status(&qemu->monitor, status, error);
    /* A failed write is tried again. If it fails again, so does libvirt's event come again. */
    if (text_equal(status, "paused") || text_equal(status, "io-error")) {
        result = monitor_set_running(&qemu->monitor, true, error);
        *resumed = result == 0;
    }
    pthread_mutex_unlock(&qemu->run_lock);
    return result;
}

void qemu_stop_if_frozen(Qemu *qemu)
{
    Error ignored;
    Qemu second;
    qemu_init(&second, qemu->driver, qemu->id);
    if (!process_has_ended(&qemu->process, 0) && !process_is_stopped(&qemu->process) &&
        find_domain(&second, &ignored) == 0) {
        pthread_mutex_lock(&qemu->run_lock);
        if (qemu->frozen)
            monitor_set_running(&second.monitor, false, &ignored);
        pthread_mutex_unlock(&qemu->run_lock);
    }
    qemu_release(&second);
}

/* libvirt keeps a dead domain locked until init has reaped its QEMU, which can take seconds. A call that names the
 * domain meanwhile waits with the list of all domains locked, and so holds up every start. The pid file goes last. */
static void await_clearing(const Qemu *qemu)
{
    AUTO_FREE char *pid_file = driver_pid_file(qemu->driver, qemu->id);
    for (int waited_ms = 0; waited_ms < EXIT_TIMEOUT_MS && access(pid_file, F_OK) == 0; waited_ms += POLL_MS)
        usleep(POLL_MS * 1000);
}

void qemu_remove(Qemu *qemu)
{
    Error ignored;
    qemu->output.set = -1; /* there will be no QEMU to take it back from */
    process_kill(&qemu->process);
    driver_kill(qemu->driver, qemu->id);
    process_has_ended(&qemu->process, EXIT_TIMEOUT_MS);

    /* If libvirt is down, it drops the dead domain when it is back. */
    if (qemu->process.pidfd >= 0 && ensure_connection(qemu, &ignored) == 0)
        await_clearing(qemu);
    if (find_domain(qemu, &ignored) == 0 && driver_owns(qemu->driver, qemu->monitor.domain))
        virDomainDestroy(qemu->monitor.domain);
    disconnect(qemu);
    /* Only now, or libvirt logs errors about the disks that it cannot find. */
    folder_remove(qemu->folder);
    driver_forget(qemu->driver, qemu->id);
}
