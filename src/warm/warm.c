#include "warm.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "steer.h"
#include "vm/files/images.h"
#include "vm/files/room.h"
#include "vm/qemu/domain_xml.h"
#include "vm/qemu/gateway.h"

enum {
    BOOT_TIMEOUT_MS = 10 * MINUTE_MS,
    CONSOLE_TAIL_BYTES = 4096,
    FULL_BELOW_BYTES = 1 << 20,
    HOLE_BYTES = 256 * 1024,
};

static const struct {
    const char *name;
    LayerRole role;
} staged_files[] = {{"disk.raw", LAYER_DISK}, {"vmlinuz", LAYER_KERNEL}, {"initrd", LAYER_INITRD}};

typedef struct Warming {
    WarmRequest *request;
    char data_dir[32]; /* of the temporary driver: short, for its sockets */
    char machine[ID_SIZE];
    char *build_folder;
} Warming;

static void clean_up(const Warming *warming)
{
    AUTO_FREE char *root = driver_embedded_root(warming->data_dir);
    driver_kill(&(Driver){.root = root}, warming->machine);
    folder_remove(warming->data_dir);

    const WarmRequest *request = warming->request;
    if (!images_is_named(request->images_dir, request->manifest.image.id))
        folder_remove(warming->build_folder);
}

/* QEMU would outlive us, so a child cleans up when its pipe closes, however we end. Returns our end of the pipe. */
static int start_cleaner(const Warming *warming, pid_t *cleaner, Error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    *cleaner = fork();
    if (*cleaner != 0)
        return *cleaner < 0 ? error_from_errno(error, "cannot fork") : take_fd(&writer);

    setsid();
    close(take_fd(&writer));
    char byte;
    while (read(reader, &byte, 1) > 0)
        continue;
    clean_up(warming);
    _exit(EXIT_SUCCESS);
}

/* Links, so that the staging folder is still whole after a failure. */
static int link_staged_files(const Warming *warming, Error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(staged_files); i++) {
        if (!manifest_needs(&warming->request->manifest, staged_files[i].role))
            continue;
        AUTO_FREE char *from = text_new("%s/%s", warming->request->staging, staged_files[i].name);
        AUTO_FREE char *to = text_new("%s/%s", warming->build_folder, layer_role_name(staged_files[i].role));
        struct stat status;
        if (lstat(from, &status) < 0)
            return error_from_errno(error, "cannot find %s", from);
        if (!S_ISREG(status.st_mode) || status.st_size == 0)
            return error_set(error, EINVAL, "%s must be a regular file with something in it", from);
        if (link(from, to) < 0)
            return error_from_errno(error, "cannot move %s into %s", from, warming->request->images_dir);
    }
    return 0;
}

static void unlink_staged_files(const Warming *warming)
{
    for (size_t i = 0; i < ARRAY_LENGTH(staged_files); i++) {
        AUTO_FREE char *path = text_new("%s/%s", warming->request->staging, staged_files[i].name);
        unlink(path);
    }
}

static int copy_firmware(const Warming *warming, Error *error)
{
    static const struct {
        Part firmware;
        LayerRole role;
        const char *path;
        const char *package;
    } files[] = {
        {PART_OWN_SEABIOS, LAYER_FIRMWARE, DOMAIN_HOST_SEABIOS, "seabios"},
        {PART_OWN_SEABIOS, LAYER_BOOT_ROM, "/usr/share/qemu/linuxboot_dma.bin", "qemu-system-x86"},
        {PART_OWN_SEABIOS, LAYER_VIDEO_ROM, "/usr/share/seabios/vgabios-virtio.bin", "seabios"},
        {PART_OWN_OVMF, LAYER_FIRMWARE, "/usr/share/ovmf/OVMF.fd", "ovmf"},
    };
    const Manifest *manifest = &warming->request->manifest;
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        if (!hardware_has(manifest->hardware, files[i].firmware) || !manifest_needs(manifest, files[i].role))
            continue;
        AUTO_CLOSE int fd = open(files[i].path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return error_set(error, errno, "cannot open %s: %s. Install %s", files[i].path, strerror(errno),
                             files[i].package);
        if (layer_copy(fd, warming->build_folder, files[i].role, 0, error) < 0)
            return -error->code;
    }
    return 0;
}

static int create_memory(const Warming *warming, Error *error)
{
    AUTO_CLOSE int fd = file_create(warming->build_folder, layer_role_name(LAYER_MEMORY), error);
    if (fd < 0)
        return fd;
    if (ftruncate(fd, warming->request->manifest.image.shape.memory_mib << 20) < 0)
        return error_from_errno(error, "cannot size the memory file");
    return 0;
}

/* A quarter of what the guest touched while booting is zeros, which every large capture would copy. */
static int dig_holes(const Warming *warming, Error *error)
{
    static const char zeros[HOLE_BYTES];
    static char bytes[HOLE_BYTES];
    AUTO_FREE char *path = text_new("%s/%s", warming->build_folder, layer_role_name(LAYER_MEMORY));
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(error, "cannot open %s", path);
    for (int64_t offset = 0; file_next_data(fd, &offset) > 0; offset += HOLE_BYTES) {
        offset -= offset % HOLE_BYTES;
        if (file_read_at(fd, bytes, HOLE_BYTES, offset) < 0)
            return error_from_errno(error, "cannot read %s", path);
        /* Where the filesystem cannot, the zeros stay. */
        if (memcmp(bytes, zeros, HOLE_BYTES) == 0)
            fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, HOLE_BYTES);
    }
    return 0;
}

/* The empty overlay that each machine gets a copy of. It names no backing file: the domain does. */
static int create_overlay(const Warming *warming, Error *error)
{
    /* An absolute path, which qemu-img cannot take for an option or a protocol. */
    AUTO_FREE char *folder = memory_checked(realpath(warming->build_folder, NULL));
    AUTO_FREE char *overlay = text_new("%s/%s", folder, layer_role_name(LAYER_OVERLAY));
    AUTO_FREE char *disk = text_new("%s/%s", warming->build_folder, layer_role_name(LAYER_DISK));
    struct stat status;
    if (stat(disk, &status) < 0)
        return error_from_errno(error, "cannot inspect %s", disk);
    AUTO_FREE char *size = text_new("%" PRId64, status.st_size);
    const char *argv[] = {"qemu-img", "create", "-q", "-f", "qcow2", overlay, size, NULL};
    pid_t child;
    int code = posix_spawnp(&child, argv[0], NULL, NULL, (char *const *)argv, environ);
    if (code != 0)
        return error_set(error, code, "cannot run qemu-img: %s. Install qemu-utils", strerror(code));
    int outcome;
    if (waitpid(child, &outcome, 0) < 0 || outcome != 0)
        return error_set(error, EIO, "qemu-img could not create %s", overlay);
    return 0;
}

static void show_console(const Qemu *qemu)
{
    Error ignored;
    AUTO_CLOSE int fd = file_open(qemu->folder, MACHINE_CONSOLE, &ignored);
    if (fd < 0)
        return;
    char tail[CONSOLE_TAIL_BYTES];
    off_t end = lseek(fd, 0, SEEK_END);
    ssize_t size = pread(fd, tail, sizeof(tail), MAX(0, end - CONSOLE_TAIL_BYTES));
    fputs(size > 0 ? "The guest's console ends with:\n" : "The guest wrote nothing to its console, ttyS0.", stderr);
    /* The guest may not drive the user's terminal. */
    for (ssize_t i = 0; i < size; i++)
        if (isprint((unsigned char)tail[i]) || tail[i] == '\n')
            fputc(tail[i], stderr);
    fputc('\n', stderr);
}

static int save_devices(Qemu *qemu, const char *folder, Error *error)
{
    if (output_file_open(&qemu->monitor, &qemu->output, error) < 0 || monitor_save_devices(&qemu->output, error) < 0)
        return -error->code;
    return layer_copy(qemu->output.fd, folder, LAYER_DEVICES, 0, error);
}

static int load_devices(const Qemu *qemu, const char *folder, Error *error)
{
    AUTO_CLOSE int fd = file_open(folder, layer_role_name(LAYER_DEVICES), error);
    return fd < 0 ? fd : monitor_load_devices(&qemu->monitor, fd, error);
}

/* Without a gateway, what the guest tries only waits. */
static void start_gateway(Qemu *qemu, bool online)
{
    Error ignored;
    if (!qemu_has_link(qemu) || board_new(&qemu->board, &ignored) < 0)
        return;
    if (online) {
        static const Network everything = {"0.0.0.0/0 ::/0 *"};
        board_set_network(&qemu->board, &everything);
        board_set_settings(&qemu->board, &(NetworkSettings){.private = {"0.0.0.0/0 ::/0"}});
        board_allow_bytes(&qemu->board, INT64_MAX);
    }
    qemu->board.board->released = true;
    cleanup_close(&(int){gateway_start(qemu, &ignored)});
}

/* If the desktop does not come up, the end of its console goes to stderr. */
static int boot_and_capture(Qemu *qemu, const char *folder, WarmRequest *request, Error *error)
{
    Manifest *manifest = &request->manifest;
    if (qemu_launch(qemu, &(Contents){folder, manifest}, NULL, false, error) < 0 ||
        monitor_machine_type(&qemu->monitor, manifest->platform.machine_type, error) < 0 ||
        (qemu->resumes && load_devices(qemu, request->resumed, error) < 0))
        return -error->code;

    start_gateway(qemu, request->online);
    Booting *booting = NULL;
    int result = booting_begin(qemu, &booting, error);
    if (result == 0 && request->steered)
        result = steer(booting, manifest->image.id, error);
    if (result == 0)
        result = booting_await_desktop(booting, BOOT_TIMEOUT_MS, error);
    /* With the channel still connected, as every copy will find it. */
    if (result == 0 && (result = monitor_set_running(&qemu->monitor, false, error)) == 0)
        result = save_devices(qemu, folder, error);
    else if ((result != -EINTR || request->steered) && hardware_boot(manifest->hardware) == BOOT_KERNEL)
        show_console(qemu);
    /* QEMU dies if the file of the guest's memory cannot grow. */
    if (result < 0 && result != -EINTR && room_free_bytes(folder) < FULL_BELOW_BYTES)
        result = error_set(error, ENOSPC, "the disk under %s is full. Make room there, and build again", folder);
    booting_free(booting);
    return result;
}

/* Lets QEMU's group read the files that QEMU opens itself. Only `writer` can write the memory and the disk. */
static int grant_files(const Warming *warming, const Accounts *accounts, uid_t writer, Error *error)
{
    static const LayerRole roles[] = {LAYER_MEMORY,   LAYER_DISK,     LAYER_KERNEL,   LAYER_INITRD,
                                      LAYER_FIRMWARE, LAYER_BOOT_ROM, LAYER_VIDEO_ROM};
    int result = 0;
    for (size_t i = 0; result == 0 && i < ARRAY_LENGTH(roles); i++) {
        uid_t owner = roles[i] == LAYER_MEMORY || roles[i] == LAYER_DISK ? writer : geteuid();
        if (manifest_needs(&warming->request->manifest, roles[i]))
            result = accounts_grant(accounts, warming->build_folder, layer_role_name(roles[i]), owner, 0640, error);
    }
    return result;
}

Hardware warm_hardware(const WarmRequest *request, const Platform *platform)
{
    return hardware_with_boot(hardware_newest(platform), request->boot) & ~request->left_out;
}

static int prepare_to_resume(const Warming *warming, Error *error)
{
    const WarmRequest *request = warming->request;
    Manifest *manifest = &warming->request->manifest;
    Manifest earlier;
    if (manifest_read(request->resumed, MANIFEST_IMAGE, &earlier, error) < 0)
        return -error->code;
    manifest->platform = earlier.platform;
    manifest->hardware = earlier.hardware;
    manifest->image.shape = earlier.image.shape;
    TEXT_COPY(manifest->kernel_arguments, earlier.kernel_arguments);
    for (const Layer *layer = earlier.layers; layer < earlier.layers + earlier.layer_count; layer++) {
        if (layer->role == LAYER_DEVICES)
            continue;
        AUTO_CLOSE int fd = file_open(request->resumed, layer->file, error);
        if (fd < 0 || layer_copy(fd, warming->build_folder, layer->role, 0, error) < 0)
            return -error->code;
    }
    return 0;
}

static int prepare_to_boot(const Warming *warming, const Driver *driver, Error *error)
{
    Manifest *manifest = &warming->request->manifest;
    manifest->platform = driver->platform;
    manifest->hardware = warm_hardware(warming->request, &driver->platform);
    if (link_staged_files(warming, error) < 0 || copy_firmware(warming, error) < 0 ||
        create_memory(warming, error) < 0 || create_overlay(warming, error) < 0)
        return -error->code;
    /* QEMU translates a program's code anew at each new address, which doubles the time of a short command. */
    if (!platform_uses_kvm(&driver->platform) && warming->request->boot == BOOT_KERNEL) {
        AUTO_FREE char *arguments = text_new("norandmaps %s", manifest->kernel_arguments);
        TEXT_COPY(manifest->kernel_arguments, arguments);
    }
    return 0;
}

static int run_machine(const Warming *warming, const Driver *driver, Error *error)
{
    bool resumes = warming->request->resumed;
    if ((resumes ? prepare_to_resume(warming, error) : prepare_to_boot(warming, driver, error)) < 0)
        return -error->code;
    Qemu qemu;
    qemu_init(&qemu, driver, warming->machine);
    qemu.resumes = resumes;
    int result =
        grant_files(warming, &driver->accounts, accounts_machine_uid(&driver->accounts, warming->machine), error);
    if (result == 0)
        result = boot_and_capture(&qemu, warming->build_folder, warming->request, error);
    qemu_remove(&qemu);
    qemu_release(&qemu);
    Error later;
    if (grant_files(warming, &driver->accounts, geteuid(), result < 0 ? &later : error) < 0)
        return -error->code;
    return result;
}

static int run_driver(const Warming *warming, Error *error)
{
    char instance[ID_SIZE];
    id_new(ID_INSTANCE, instance);
    VmOptions options = {
        .embedded = true,
        .data_dir = warming->data_dir,
        .images_dir = warming->request->images_dir,
        .instance = instance,
        .accel = warming->request->accel,
    };
    Driver *driver;
    if (folder_make(warming->data_dir, 0711, error) < 0 || vm_prepare_process(&options, error) < 0 ||
        driver_new(&options, &driver, error) < 0)
        return -error->code;
    int result = run_machine(warming, driver, error);
    driver_free(driver);
    return result;
}

static int build(const Warming *warming, Error *error)
{
    WarmRequest *request = warming->request;
    Image *image = &request->manifest.image;
    AUTO_CLOSE int lock = images_begin(request->images_dir, image->id, error);
    if (lock < 0 || run_driver(warming, error) < 0 || dig_holes(warming, error) < 0)
        return -error->code;

    image->created_at_ms = clock_ms(CLOCK_REALTIME);
    if (manifest_seal(warming->build_folder, &request->manifest, true, error) < 0 ||
        images_publish(request->images_dir, image_key(image->name, image->workspace).text, image->id, error) < 0)
        return -error->code;
    unlink_staged_files(warming);
    return 0;
}

int warm_image(WarmRequest *request, Error *error)
{
    booting_block_signals();
    Warming warming = {.request = request, .data_dir = "/tmp/deskd-warm.XXXXXX"};
    if (!mkdtemp(warming.data_dir))
        return error_from_errno(error, "cannot make a folder in /tmp");
    id_new(ID_MACHINE, warming.machine);
    id_new(ID_IMAGE, request->manifest.image.id);
    AUTO_FREE char *build_folder = images_build_folder(request->images_dir, request->manifest.image.id);
    warming.build_folder = build_folder;

    pid_t cleaner = -1;
    int cleaner_pipe = start_cleaner(&warming, &cleaner, error);
    if (cleaner_pipe < 0) {
        clean_up(&warming);
        return cleaner_pipe;
    }
    int result = build(&warming, error);
    close(cleaner_pipe);
    waitpid(cleaner, NULL, 0);
    return result;
}
