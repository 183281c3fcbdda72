#include "monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <libvirt/libvirt-qemu.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#include <deskd/memory.h>

#include "driver.h"

enum {
    LOAD_POLL_US = 1000,
    LOAD_STALL_MS = 60000,
    PIPE_BYTES = 1 << 20,
};

/* Takes `arguments`. Passes `fd` along unless it is -1. `value` may be NULL. */
static int run(virDomainPtr domain, const char *command, json_t *arguments, int fd, json_t **value, Error *error)
{
    json_auto_t *request = json_pack("{ss so*}", "execute", command, "arguments", arguments);
    AUTO_FREE char *text = memory_checked(json_dumps(request, JSON_COMPACT));
    AUTO_FREE char *answer = NULL;
    virConnectPtr connection = virDomainGetConnect(domain);
    int result = fd < 0 ? virDomainQemuMonitorCommand(domain, text, &answer, 0)
                        : virDomainQemuMonitorCommandWithFiles(domain, text, 1, &fd, NULL, NULL, &answer, 0);
    if (result < 0) {
        char action[NAME_SIZE];
        return driver_error(connection, TEXT_FORMAT(action, "send QEMU %s", command), error);
    }

    json_auto_t *reply = json_loads(answer, 0, NULL);
    json_t *returned = json_object_get(reply, "return");
    if (!returned) {
        const char *reason = json_string_value(json_object_get(json_object_get(reply, "error"), "desc"));
        return error_set(error, EIO, "QEMU refused %s: %s", command, reason ? reason : "no reason given");
    }
    if (value)
        *value = json_incref(returned);
    return 0;
}

int output_file_open(virDomainPtr domain, OutputFile *output, Error *error)
{
    if (output->set >= 0)
        return 0;
    output_file_close(output);
    output->domain = domain;
    output->fd = memfd_create("deskd-output", MFD_CLOEXEC);
    if (output->fd < 0)
        return error_from_errno(error, "cannot make a memfd");
    /* QEMU takes from a set only a descriptor with the very access mode that it wants. */
    char path[NAME_SIZE];
    output->writer = open(TEXT_FORMAT(path, "/proc/self/fd/%d", output->fd), O_WRONLY | O_CLOEXEC);
    if (output->writer < 0)
        return error_from_errno(error, "cannot reopen a memfd");

    json_auto_t *added = NULL;
    if (run(domain, "add-fd", NULL, output->writer, &added, error) < 0)
        return -error->code;
    output->set = (int)json_integer_value(json_object_get(added, "fdset-id"));
    TEXT_FORMAT(output->path, "/dev/fdset/%d", output->set);
    return 0;
}

void output_file_empty(const OutputFile *output)
{
    if (output->writer >= 0 && ftruncate(output->writer, 0) == 0)
        lseek(output->writer, 0, SEEK_SET);
}

void output_file_close(OutputFile *output)
{
    Error ignored;
    if (output->set >= 0)
        run(output->domain, "remove-fd", json_pack("{si}", "fdset-id", output->set), -1, NULL, &ignored);
    cleanup_close(&output->fd);
    cleanup_close(&output->writer);
    *output = OUTPUT_FILE_NONE;
}

int monitor_set_running(virDomainPtr domain, bool running, Error *error)
{
    return run(domain, running ? "cont" : "stop", NULL, -1, NULL, error);
}

int monitor_save_devices(const OutputFile *output, Error *error)
{
    /* It needs no Xen. With "live", QEMU would give up its disk. */
    json_t *arguments = json_pack("{ss sb}", "filename", output->path, "live", false);
    return run(output->domain, "xen-save-devices-state", arguments, -1, NULL, error);
}

int monitor_status(virDomainPtr domain, char status[NAME_SIZE], Error *error)
{
    json_auto_t *state = NULL;
    int result = run(domain, "query-status", NULL, -1, &state, error);
    const char *text = json_string_value(json_object_get(state, "status"));
    text_format(status, NAME_SIZE, "%s", text ? text : "");
    return result;
}

/* Returns the end to write to. The other is QEMU's alone, so writing fails once QEMU has ended. */
static int open_incoming(virDomainPtr domain, Error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    /* A pipe that may not grow only takes more turns. */
    fcntl(writer, F_SETPIPE_SZ, PIPE_BYTES);
    if (run(domain, "getfd", json_pack("{ss}", "fdname", "devices"), reader, NULL, error) < 0 ||
        run(domain, "migrate-incoming", json_pack("{ss}", "uri", "fd:devices"), -1, NULL, error) < 0)
        return -error->code;
    return take_fd(&writer);
}

/* From version 11, QEMU takes a state only from a pipe or a socket. It reads until the pipe is closed. */
static int send_state(virDomainPtr domain, int fd, Error *error)
{
    AUTO_CLOSE int writer = open_incoming(domain, error);
    if (writer < 0)
        return writer;
    for (off64_t offset = 0;;) {
        ssize_t sent = splice(fd, &offset, writer, NULL, PIPE_BYTES, SPLICE_F_NONBLOCK);
        /* If QEMU has stopped reading, its status says why. */
        if (sent == 0 || (sent < 0 && errno == EPIPE))
            return 0;
        if (sent < 0 && errno != EAGAIN)
            return error_from_errno(error, "cannot send QEMU its device state");
        if (sent < 0 && poll(&(struct pollfd){.fd = writer, .events = POLLOUT}, 1, LOAD_STALL_MS) == 0)
            return error_set(error, ETIMEDOUT, "QEMU read none of its device state for %d s", LOAD_STALL_MS / 1000);
    }
}

int monitor_load_devices(virDomainPtr domain, int fd, Error *error)
{
    if (send_state(domain, fd, error) < 0)
        return -error->code;
    /* QEMU exits if the state does not load, which ends the wait with a failed command. */
    char status[NAME_SIZE];
    int result;
    while ((result = monitor_status(domain, status, error)) == 0 && text_equal(status, "inmigrate"))
        usleep(LOAD_POLL_US);
    return result;
}

int monitor_dump_screen(const OutputFile *output, Error *error)
{
    return run(output->domain, "screendump", json_pack("{ss}", "filename", output->path), -1, NULL, error);
}

static json_t *find_file(const json_t *nodes, const json_t *layer)
{
    const json_t *name = json_object_get(json_object_get(layer, "parent"), "node-name");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (json_equal(json_object_get(json_array_get(nodes, i), "node-name"), name))
            return json_object_get(json_array_get(nodes, i), "file");
    return json_null();
}

/* query-block has the chain too, but cuts its names short once it is long. */
int monitor_disk_files(virDomainPtr domain, json_t **paths, Error *error)
{
    json_auto_t *drives = NULL;
    json_auto_t *nodes = NULL;
    if (run(domain, "query-blockstats", NULL, -1, &drives, error) < 0 ||
        run(domain, "query-named-block-nodes", json_pack("{sb}", "flat", true), -1, &nodes, error) < 0)
        return -error->code;
    *paths = json_array();
    for (size_t i = 0; i < json_array_size(drives) && json_array_size(*paths) == 0; i++) {
        const json_t *layer = json_array_get(drives, i);
        /* The other drive is the firmware, which has no backing. */
        for (bool is_disk = json_object_get(layer, "backing"); is_disk && layer;
             layer = json_object_get(layer, "backing"))
            json_array_insert(*paths, 0, find_file(nodes, layer));
    }
    return 0;
}

int monitor_machine_type(virDomainPtr domain, char machine_type[NAME_SIZE], Error *error)
{
    json_auto_t *type = NULL;
    int result = run(domain, "qom-get", json_pack("{ss ss}", "path", "/machine", "property", "type"), -1, &type, error);
    if (result < 0)
        return result;
    const char *name = json_string_value(type);
    const char *suffix = name ? strstr(name, "-machine") : NULL;
    if (!suffix)
        return error_set(error, EIO, "QEMU did not name its machine type");
    text_format(machine_type, NAME_SIZE, "%.*s", (int)(suffix - name), name);
    return 0;
}
