#include "driver.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <libvirt/virterror.h>
#include <libxml/uri.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <deskd/log.h>
#include <deskd/memory.h>

#include "domain_xml.h"
#include "moved.h"
#include "preload.h"

#define ROOT_FOLDER "/lv"
#define MACHINES_FOLDER "/machines"
#define SYSTEM_NAME_PREFIX "deskd-"

/* The longest sockets under data_dir. */
#define MONITOR_SOCKET ROOT_FOLDER "/lib/qemu/domain-9999999-m-123456789abc/monitor.sock"
#define AGENT_SOCKET MACHINES_FOLDER "/m-123456789abc/" MACHINE_AGENT

/* Without these the embedded driver needs virtlogd, or writes AppArmor profiles, cgroups and mounts elsewhere. */
static const char embedded_config[] = "stdio_handler = \"file\"\n"
                                      "security_driver = \"none\"\n"
                                      "cgroup_controllers = []\n"
                                      "namespaces = []\n"
                                      "remember_owner = 0\n"
                                      "max_core = 0\n";

static void ignore_error(void *context, virErrorPtr error)
{
}

int vm_prepare_process(const VmOptions *options, Error *error)
{
    AUTO_FREE char *data_dir = realpath(options->data_dir, NULL);
    const char *path = data_dir ? data_dir : options->data_dir;
    size_t room =
        sizeof((struct sockaddr_un){0}.sun_path) - (options->embedded ? sizeof(MONITOR_SOCKET) : sizeof(AGENT_SOCKET));
    if (strlen(path) > room)
        return error_set(error, ENAMETOOLONG,
                         "the path %s has %zu bytes, and the sockets under it leave room for %zu. Choose a shorter one",
                         path, strlen(path), room);

    signal(SIGPIPE, SIG_IGN);
    /* Failures are reported by whoever meets them, and the embedded driver would warn of every domain's options. */
    setenv("LIBVIRT_LOG_OUTPUTS", "4:file:/dev/null", false);
    if (virInitialize() < 0 || virEventRegisterDefaultImpl() < 0)
        return error_set(error, EIO, "cannot initialise libvirt: %s", virGetLastErrorMessage());
    virSetErrorFunc(NULL, ignore_error);
    return 0;
}

static void *run_events(void *argument)
{
    const Driver *driver = argument;
    pthread_setname_np(pthread_self(), "libvirt-events");
    while (driver->running)
        virEventRunDefaultImpl();
    return NULL;
}

static int start_events(Driver *driver, Error *error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    driver->running = true;
    int code = pthread_create(&driver->event_thread, NULL, run_events, driver);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code == 0)
        return 0;
    driver->running = false;
    return error_set(error, code, "cannot start libvirt's event thread: %s", strerror(code));
}

static void wake_events(int timer, void *context)
{
}

static void stop_events(Driver *driver)
{
    driver->running = false;
    int timer = virEventAddTimeout(0, wake_events, NULL, NULL);
    pthread_join(driver->event_thread, NULL);
    virEventRemoveTimeout(timer);
}

static int lay_out_root(const Driver *driver, Error *error)
{
    /* libvirt would make these under the umask, and QEMU has to pass through them. */
    static const char *const folders[] = {"", "/etc", "/lib", "/lib/qemu"};
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        AUTO_FREE char *path = text_new("%s%s", driver->root, folders[i]);
        if (folder_make(path, 0711, error) < 0)
            return -error->code;
    }

    AUTO_FREE char *path = text_new("%s/etc/qemu.conf", driver->root);
    AUTO_FREE char *config =
        text_new("%s%s", embedded_config,
                 driver->accounts.separate ? "user = \"" QEMU_ACCOUNT "\"\ngroup = \"" QEMU_ACCOUNT "\"\n" : "");
    unlink(path);
    return file_create_text(driver->root, "etc/qemu.conf", config, 0600, error);
}

/* The system's domains are listed among other people's. The embedded driver's names must be short, for its sockets. */
static const char *name_prefix(const Driver *driver)
{
    return driver->root ? "" : SYSTEM_NAME_PREFIX;
}

static char *log_folder(const Driver *driver)
{
    return driver->root ? text_new("%s/log/qemu", driver->root) : text_new("/var/log/libvirt/qemu");
}

/* A machine leaves its log behind if deskd died while removing it, or libvirtd was down. */
static void forget_ended_domains(const Driver *driver)
{
    AUTO_FREE char *path = log_folder(driver);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        AUTO_FREE char *name = text_new("%.*s", (int)strcspn(entry->d_name, "."), entry->d_name);
        const char *machine = name + strlen(name_prefix(driver));
        if (strstr(name, name_prefix(driver)) != name || !id_is(ID_MACHINE, machine))
            continue;
        Process process;
        Error ignored;
        if (driver_find_process(driver, machine, &process, &ignored) == 0)
            process_close(&process);
        else
            driver_forget(driver, machine);
    }
    closedir(folder);
}

/* libvirt's names are such as ID.xml and domain-7-ID. */
static bool find_machine(const char *name, char machine[ID_SIZE])
{
    const char *start = strstr(name, "m-");
    return start && id_is(ID_MACHINE, text_format(machine, ID_SIZE, "%.*s", (int)strcspn(start, "."), start));
}

/* Where the machine's QEMU has its files. Kills it if they are deleted, since no daemon could then take it back. */
static Home find_home(const Driver *driver, const char *machine, Assignment *assignment, bool *is_newer)
{
    AUTO_FREE char *folder = text_new("%s/%s", driver->machines_dir, machine);
    Process process;
    Error error;
    int result = process_load(folder, &process, assignment, &error);
    *is_newer = result == -ENOEXEC;
    if (result < 0)
        driver_find_process(driver, machine, &process, &error);
    Home home = process_find_home(&process, folder);
    if (home == HOME_DELETED)
        process_kill(&process);
    process_close(&process);
    return home == HOME_UNKNOWN && result == 0 ? HOME_HERE : home;
}

/* Removes each machine's folder that is only a copy, so that nothing later can lead to the original's QEMU. One whose
 * launch had hardly begun may be a copy too, and goes as well: if it is ours, its domain has our mark and is swept. */
static void disown_copies(Driver *driver)
{
    AUTO_FREE IdList *folders = folder_list_ids(driver->machines_dir, ID_MACHINE);
    driver->disowned = memory_zeroed(1, sizeof(IdList) + folders->count * ID_SIZE);
    for (size_t i = 0; i < folders->count; i++) {
        Assignment assignment;
        bool is_newer;
        Home home = find_home(driver, folders->ids[i], &assignment, &is_newer);
        if (home == HOME_HERE || (home == HOME_UNKNOWN && (is_newer || *assignment.machine)))
            continue;
        if (home != HOME_UNKNOWN) {
            log_message(LOG_WARNING, "this data folder is a copy: %s %s", folders->ids[i],
                        home == HOME_DELETED ? "is killed, since the original is deleted"
                                             : "runs in the original, and is left alone");
            TEXT_COPY(driver->disowned->ids[driver->disowned->count], assignment.machine);
            driver->disowned->count++;
        }
        AUTO_FREE char *folder = text_new("%s/%s", driver->machines_dir, folders->ids[i]);
        folder_remove(folder);
    }
}

/* The embedded driver dies with deskd. If that happens between its noting a domain and its learning QEMU's pid, the
 * next one has a domain that it neither reconnects to nor destroys: each try waits 30 s for the start to finish. So
 * before it opens, this kills each QEMU that no desktop was given, and removes libvirt's files on it. Those on a QEMU
 * that has ended or is another folder's go too, or libvirt would act on the pid and the paths in them. */
static void remove_unassigned(const Driver *driver)
{
    AUTO_FREE char *run = text_new("%s/run/qemu", driver->root);
    AUTO_FREE char *lib = text_new("%s/lib/qemu", driver->root);
    FTS *tree = fts_open((char *[]){run, lib, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        char machine[ID_SIZE];
        if (entry->fts_info == FTS_DP || !find_machine(entry->fts_name, machine))
            continue;
        Assignment assignment;
        bool is_newer;
        Home home = find_home(driver, machine, &assignment, &is_newer);
        if (is_newer || (home == HOME_HERE && *assignment.machine))
            continue;
        if (home != HOME_ELSEWHERE)
            driver_kill(driver, machine);
        fts_set(tree, entry, FTS_SKIP);
        if (entry->fts_info == FTS_D)
            folder_remove(entry->fts_path);
        else
            unlink(entry->fts_path);
    }
    if (tree)
        fts_close(tree);
}

static void follow_move(const Driver *driver, const char *data_dir)
{
    AUTO_FREE IdList *machines = folder_list_ids(driver->machines_dir, ID_MACHINE);
    for (size_t i = 0; i < machines->count; i++) {
        AUTO_FREE char *folder = text_new("%s/%s", driver->machines_dir, machines->ids[i]);
        moved_correct_paths(data_dir, driver->root, folder);
    }
}

/* A copy of the folder has the same database, so its inode goes into the mark too. A move keeps that. The device's
 * number may change with a reboot, which no domain outlives. */
static int make_mark(Driver *driver, const char *instance, const char *data_dir, Error *error)
{
    struct stat folder;
    if (stat(data_dir, &folder) < 0)
        return error_from_errno(error, "cannot inspect %s", data_dir);
    AUTO_FREE char *identity = text_new("%s %ju %ju", instance, (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino);
    char fingerprint[FINGERPRINT_SIZE];
    id_fingerprint(identity, fingerprint);
    TEXT_FORMAT(driver->instance, "%c-%.12s", ID_INSTANCE, fingerprint);
    return 0;
}

static int open_embedded(void *context, Error *error)
{
    Driver *driver = context;
    AUTO_FREE char *root = memory_checked(xmlURIEscapeStr((const xmlChar *)driver->root, (const xmlChar *)"/"));
    AUTO_FREE char *uri = text_new("qemu:///embed?root=%s", root);
    driver->embedded = virConnectOpen(uri);
    /* Asking makes libvirt probe QEMU now, and not during the first start. */
    AUTO_FREE char *capabilities = NULL;
    if (driver->embedded)
        capabilities = virConnectGetDomainCapabilities(driver->embedded, DOMAIN_EMULATOR, "x86_64", NULL, "qemu", 0);
    if (!capabilities)
        return error_set(error, EIO, "cannot start libvirt's QEMU driver in %s: %s", driver->root,
                         virGetLastErrorMessage());
    return 0;
}

static int set_up(Driver *driver, const VmOptions *options, Error *error)
{
    driver->translation_cache_mib = options->translation_cache_mib;
    AUTO_FREE char *data_dir = realpath(options->data_dir, NULL);
    if (!data_dir)
        return error_from_errno(error, "cannot find %s", options->data_dir);
    driver->machines_dir = text_new("%s" MACHINES_FOLDER, data_dir);
    if (make_mark(driver, options->instance, data_dir, error) < 0 ||
        platform_detect(options->accel, &driver->platform, error) < 0 ||
        accounts_detect(options->embedded, platform_uses_kvm(&driver->platform), &driver->accounts, error) < 0 ||
        folder_make(driver->machines_dir, 0711, error) < 0 || start_events(driver, error) < 0)
        return -error->code;
    driver->root = options->embedded ? driver_embedded_root(data_dir) : NULL;
    disown_copies(driver);
    if (options->embedded) {
        remove_unassigned(driver);
        follow_move(driver, data_dir);
    }
    forget_ended_domains(driver);
    if ((options->embedded && lay_out_root(driver, error) < 0) ||
        preload_provide(driver->root, &driver->preload, error) < 0)
        return -error->code;
    if (!options->embedded)
        return 0;

    const char *folders[] = {driver->root, driver->machines_dir, NULL};
    return accounts_run_with_access(folders, &driver->accounts, open_embedded, driver, error);
}

int driver_new(const VmOptions *options, Driver **driver, Error *error)
{
    Driver *self = NEW(Driver);
    int result = set_up(self, options, error);
    if (result < 0) {
        driver_free(self);
        return result;
    }
    *driver = self;
    return 0;
}

void driver_free(Driver *driver)
{
    if (!driver)
        return;
    if (driver->embedded)
        virConnectClose(driver->embedded);
    if (driver->running)
        stop_events(driver);
    free(driver->disowned);
    free(driver->machines_dir);
    free(driver->preload);
    free(driver->root);
    free(driver);
}

int driver_connect(const Driver *driver, virConnectPtr *connection, Error *error)
{
    if (driver->embedded) {
        virConnectRef(driver->embedded);
        *connection = driver->embedded;
        return 0;
    }
    *connection = virConnectOpen("qemu:///system");
    if (!*connection)
        return error_set(error, ENOTCONN, "cannot reach libvirt: %s", virGetLastErrorMessage());
    /* A libvirtd that hangs for half a minute counts as gone, which ends the calls that wait for it. */
    virConnectSetKeepAlive(*connection, 5, 5);
    return 0;
}

int driver_error(virConnectPtr connection, const char *action, Error *error)
{
    int kind = virGetLastErrorCode();
    error_set(error, EIO, "cannot %s: %s", action, virGetLastErrorMessage());
    if (virConnectIsAlive(connection) != 1)
        error->code = ENOTCONN;
    else if (kind == VIR_ERR_CONFIG_UNSUPPORTED)
        error->code = ENOEXEC;
    else if (strstr(error->message, strerror(ENOSPC))) /* libvirtd and QEMU pass on only the text */
        error->code = ENOSPC;
    return -error->code;
}

int driver_check_machine_type(const Driver *driver, const char *machine_type, Error *error)
{
    virConnectPtr connection;
    if (driver_connect(driver, &connection, error) < 0)
        return -error->code;
    AUTO_FREE char *capabilities = virConnectGetDomainCapabilities(
        connection, DOMAIN_EMULATOR, "x86_64", machine_type, platform_uses_kvm(&driver->platform) ? "kvm" : "qemu", 0);
    int result = 0;
    if (!capabilities && virGetLastErrorCode() == VIR_ERR_INVALID_ARG)
        result = error_set(error, ENOEXEC, "it was made on QEMU's machine type %s, which this host's QEMU lacks",
                           machine_type);
    else if (!capabilities)
        result = driver_error(connection, "ask for QEMU's machine types", error);
    virConnectClose(connection);
    return result;
}

char *driver_embedded_root(const char *data_dir)
{
    return text_new("%s" ROOT_FOLDER, data_dir);
}

char *driver_domain_name(const Driver *driver, const char *machine)
{
    return text_new("%s%s", name_prefix(driver), machine);
}

char *driver_pid_file(const Driver *driver, const char *machine)
{
    if (driver->root)
        return text_new("%s/run/qemu/%s.pid", driver->root, machine);
    return text_new("/run/libvirt/qemu/" SYSTEM_NAME_PREFIX "%s.pid", machine);
}

int driver_find_process(const Driver *driver, const char *machine, Process *process, Error *error)
{
    AUTO_FREE char *pid_file = driver_pid_file(driver, machine);
    AUTO_FREE char *name = driver_domain_name(driver, machine);
    return process_find(pid_file, name, process, error);
}

void driver_kill(const Driver *driver, const char *machine)
{
    Process process;
    Error ignored;
    driver_find_process(driver, machine, &process, &ignored);
    process_kill(&process);
    process_close(&process);
}

const char *driver_machine_of(const Driver *driver, virDomainPtr domain)
{
    const char *name = virDomainGetName(domain);
    size_t length = strlen(name_prefix(driver));
    bool fits = name && strncmp(name, name_prefix(driver), length) == 0 && id_is(ID_MACHINE, name + length);
    return fits ? name + length : NULL;
}

bool driver_owns(const Driver *driver, virDomainPtr domain)
{
    AUTO_FREE char *element = virDomainGetMetadata(domain, VIR_DOMAIN_METADATA_ELEMENT, DOMAIN_METADATA_URI, 0);
    AUTO_FREE char *content = text_new(">%s<", driver->instance);
    return element && strstr(element, content);
}

void driver_forget(const Driver *driver, const char *machine)
{
    AUTO_FREE char *folder = log_folder(driver);
    AUTO_FREE char *log = text_new("%s/%s%s.log", folder, name_prefix(driver), machine);
    unlink(log);
    if (driver->root)
        return;
    AUTO_FREE char *profile =
        text_new("/etc/apparmor.d/libvirt/libvirt-" DOMAIN_UUID_PREFIX "%s", strchr(machine, '-') + 1);
    unlink(profile);
    /* libvirtd removes this one itself, unless it missed the machine's end. */
    AUTO_FREE char *rules = text_new("%s.files", profile);
    unlink(rules);
}
