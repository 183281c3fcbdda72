/* Opening and closing the Hypervisor, and keeping its machines in step with libvirt and the files. */
#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#include <deskd/log.h>
#include <deskd/memory.h>

#include "machine.h"
#include "spares.h"

enum {
    CHORE_THREADS = 8
};

static bool host_available(Hypervisor *self)
{
    return link_is_up(host_of(self)->link);
}

static int64_t meminfo_mib(const char *meminfo, const char *label)
{
    const char *line = strstr(meminfo, label);
    return line ? strtoll(line + strlen(label), NULL, 10) / 1024 : 0;
}

HostRoom host_memory(void)
{
    char meminfo[256] = "";
    AUTO_CLOSE int fd = open("/proc/meminfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, meminfo, sizeof(meminfo) - 1) < 0)
        log_message(LOG_WARNING, "cannot read /proc/meminfo: %s", strerror(errno));
    return (HostRoom){
        .memory_total_mib = meminfo_mib(meminfo, "MemTotal:"),
        .memory_available_mib = meminfo_mib(meminfo, "MemAvailable:"),
    };
}

static void host_room(Hypervisor *self, HostRoom *room)
{
    Host *host = host_of(self);
    struct statvfs disk = {0};
    statvfs(host->snapshots_dir, &disk);
    *room = host_memory();
    room->memory_available_mib += spares_memory_mib(host->spares);
    room->disk_available_mib = (int64_t)((disk.f_bavail * disk.f_frsize) >> 20);
}

static int host_find_image(Hypervisor *self, const char *name, Image *image, Error *error)
{
    return catalog_find(host_of(self)->catalog, name, image, error);
}

static int host_list_images(Hypervisor *self, Image **images, size_t *count, Error *error)
{
    return catalog_list(host_of(self)->catalog, images, count, error);
}

static void host_sync_images(Hypervisor *self, HypervisorDone done, void *context)
{
    catalog_sync(host_of(self)->catalog, done, context);
}

static void host_remove_image(Hypervisor *self, const char *name, HypervisorDone done, void *context)
{
    catalog_remove(host_of(self)->catalog, name, done, context);
}

static void on_deleted(void *context, const Error *error)
{
    *(Error *)context = error ? *error : (Error){0};
}

static int host_delete_image(Hypervisor *self, const char *name, Error *error)
{
    host_remove_image(self, name, on_deleted, error);
    catalog_drain(host_of(self)->catalog);
    return -error->code;
}

static void on_build_dropped(void *context, const char *id)
{
    const Host *host = context;
    Source build = {0};
    TEXT_COPY(build.image_id, id);
    spares_forget(host->spares, &build);
}

static void host_kill(Hypervisor *self, const char *id)
{
    Machine *machine = machine_find(host_of(self), id);
    if (machine)
        machine_end(machine, &(Error){ECANCELED, "the machine was killed"});
}

static Guest *host_guest(Hypervisor *self, const char *id)
{
    const Machine *machine = machine_find(host_of(self), id);
    return machine && machine->status == MACHINE_RUNNING ? machine->guest : NULL;
}

static int take_back(Machine *machine, Error *error)
{
    Host *host = machine->host;
    Assignment assignment;
    if (process_recall(machine->qemu.folder, &machine->qemu.process, &assignment, error) < 0 ||
        machine_watch(machine, error) < 0)
        return -error->code;
    if (machine_reconnect(machine, error) < 0)
        log_message(LOG_WARNING, "%s; trying again while its QEMU runs", error->message);
    if (catalog_acquire_now(host->catalog, assignment.image_id, &machine->build, error) < 0)
        log_message(LOG_WARNING, "%s runs on, but cannot be captured: %s", machine->qemu.id, error->message);
    machine->status = MACHINE_RUNNING;
    machine_wake(machine);
    return 0;
}

/* The folder is named after the machine unless that began as a spare. */
static void find_qemu(const Host *host, const char *machine, char qemu[ID_SIZE])
{
    text_format(qemu, ID_SIZE, "%s", machine);
    AUTO_FREE IdList *folders = folder_list_ids(host->driver->machines_dir, ID_MACHINE);
    for (size_t i = 0; i < folders->count; i++) {
        AUTO_FREE char *folder = text_new("%s/%s", host->driver->machines_dir, folders->ids[i]);
        Process process;
        Assignment assignment;
        Error ignored;
        process_recall(folder, &process, &assignment, &ignored);
        process_close(&process);
        if (machine[0] && text_equal(assignment.machine, machine))
            text_format(qemu, ID_SIZE, "%s", folders->ids[i]);
    }
}

static bool host_adopt_machine(Hypervisor *self, const char *id, bool resume)
{
    char qemu[ID_SIZE];
    find_qemu(host_of(self), id, qemu);
    Machine *machine = NULL;
    Error error;
    if (machine_new(host_of(self), qemu, &machine, &error) == 0) {
        TEXT_COPY(machine->id, id);
        machine->stays_paused = !resume;
        if (take_back(machine, &error) == 0)
            return true;
    }
    log_message(LOG_INFO, "cannot take back %s: %s", id, error.message);
    if (machine)
        machine_end(machine, &error);
    return false;
}

static bool host_adopt(Hypervisor *self, const char *id)
{
    return host_adopt_machine(self, id, true);
}

static void remove_strays(Host *host, const IdList *ids)
{
    for (size_t i = 0; i < ids->count; i++) {
        Machine *stray;
        Error ignored;
        Assignment assignment;
        if (machine_new(host, ids->ids[i], &stray, &ignored) < 0)
            continue;
        log_message(LOG_INFO, "removing %s, which belongs to no desktop", ids->ids[i]);
        process_recall(stray->qemu.folder, &stray->qemu.process, &assignment, &ignored);
        machine_end(stray, &(Error){ECANCELED, "the machine was a stray"});
    }
}

static void host_sweep(Hypervisor *self, const char *const *snapshots, size_t count)
{
    Host *host = host_of(self);
    AUTO_FREE IdList *folders = folder_list_ids(host->driver->machines_dir, ID_MACHINE);
    remove_strays(host, folders);
    if (host_sweep_snapshots(host, snapshots, count))
        catalog_start_collecting(host->catalog, host->data_dir);
    host->swept = true;
    link_survey(host->link);
}

static void on_surveyed(void *context, const IdList *machines)
{
    Host *host = context;
    if (host->swept) {
        remove_strays(host, machines);
        /* A libvirtd that has restarted cannot know what became of a QEMU that waits for its state. */
        spares_renew(host->spares);
        spares_open(host->spares);
    }
    Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link)
        machine_wake(machine);
}

static void on_ending(void *context, const char *id, const Error *cause)
{
    Machine *machine = machine_find(context, id);
    if (machine)
        machine_lose(machine, cause);
}

static int set_up(Host *host, const VmOptions *options, Error *error)
{
    static const LinkHandlers handlers = {.surveyed = on_surveyed, .ending = on_ending};
    if (folder_make(host->snapshots_dir, 0700, error) < 0 ||
        workers_new(host->event, "vm-files", CHORE_THREADS, &host->chores, error) < 0 ||
        catalog_new(host->event, host->chores, host->images_dir, on_build_dropped, host, &host->catalog, error) < 0 ||
        driver_new(options, &host->driver, error) < 0)
        return -error->code;
    host->hypervisor.accel = host->driver->platform.accel;
    return link_new(host->event, host->driver, &handlers, host, &host->link, error);
}

int vm_open(sd_event *event, const VmOptions *options, Hypervisor **hypervisor, Error *error)
{
    Host *host = NEW(Host);
    host->hypervisor = (Hypervisor){
        .available = host_available,
        .room = host_room,
        .sync_images = host_sync_images,
        .find_image = host_find_image,
        .list_images = host_list_images,
        .remove_image = host_remove_image,
        .delete_image = host_delete_image,
        .start = host_start,
        .capture = host_capture,
        .kill = host_kill,
        .discard = host_discard,
        .adopt = host_adopt,
        .adopt_machine = host_adopt_machine,
        .sweep = host_sweep,
        .guest = host_guest,
        .screenshot = host_screenshot,
    };
    host->event = event;
    host->spares = spares_new(host, (size_t)options->spares);
    host->data_dir = text_new("%s", options->data_dir);
    host->images_dir = text_new("%s", options->images_dir);
    host->snapshots_dir = text_new("%s/snapshots", options->data_dir);
    TAILQ_INIT(&host->machines);
    TAILQ_INIT(&host->snapshots);
    int result = set_up(host, options, error);
    if (result < 0) {
        vm_close(&host->hypervisor);
        return result;
    }
    *hypervisor = &host->hypervisor;
    return 0;
}

/* Callbacks may ask for more work, so this goes round until only running machines with nothing to do are left. */
static void finish_work(Host *host)
{
    for (bool busy = host->catalog != NULL; busy;) {
        Machine *machine;
        TAILQ_FOREACH (machine, &host->machines, link)
            workers_drain(machine->worker);
        catalog_drain(host->catalog);
        workers_drain(host->chores);
        busy = false;
        TAILQ_FOREACH (machine, &host->machines, link)
            busy = busy || machine->status != MACHINE_RUNNING || machine->references > 1;
    }
}

void vm_close(Hypervisor *hypervisor)
{
    if (!hypervisor)
        return;
    Host *host = host_of(hypervisor);
    host->closing = true;
    link_stop(host->link);
    /* A start cannot finish without the event loop, and spares are not kept. */
    Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link)
        if (machine->status == MACHINE_STARTING)
            machine_end(machine, &(Error){ECANCELED, "deskd is stopping"});
    finish_work(host);

    TAILQ_FOREACH (machine, &host->machines, link) {
        Guest *guest = machine->guest;
        machine->guest = NULL;
        if (guest)
            guest_free(guest);
    }
    finish_work(host);

    while ((machine = TAILQ_FIRST(&host->machines)))
        machine_free(machine);
    host_forget_snapshots(host);
    catalog_free(host->catalog);
    workers_free(host->chores);
    spares_free(host->spares);
    driver_free(host->driver);
    link_free(host->link);
    free(host->snapshots_dir);
    free(host->images_dir);
    free(host->data_dir);
    free(host);
}
