#include "monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#include <deskd/memory.h>

enum {
    LOAD_POLL_US = 1000,
    LOAD_STALL_MS = 60000,
    PIPE_BYTES = 1 << 20,
};

int output_file_open(const Monitor *monitor, OutputFile *output, Error *error)
{
    if (output->set >= 0)
        return 0;
    output_file_close(output);
    output->monitor = monitor;
    output->fd = memfd_create("deskd-output", MFD_CLOEXEC);
    if (output->fd < 0)
        return error_from_errno(error, "cannot make a memfd");
    /* QEMU takes from a set only a descriptor with the very access mode that it wants. */
    char path[NAME_SIZE];
    output->writer = open(TEXT_FORMAT(path, "/proc/self/fd/%d", output->fd), O_WRONLY | O_CLOEXEC);
    if (output->writer < 0)
        return error_from_errno(error, "cannot reopen a memfd");

    json_auto_t *added = NULL;
    if (qmp_run(monitor, "add-fd", NULL, output->writer, &added, error) < 0)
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
        qmp_run(output->monitor, "remove-fd", json_pack("{si}", "fdset-id", output->set), -1, NULL, &ignored);
    cleanup_close(&output->fd);
    cleanup_close(&output->writer);
    *output = OUTPUT_FILE_NONE;
}

int monitor_set_running(const Monitor *monitor, bool running, Error *error)
{
    return qmp_run(monitor, running ? "cont" : "stop", NULL, -1, NULL, error);
}

int monitor_save_devices(const OutputFile *output, Error *error)
{
    /* It needs no Xen. With "live", QEMU would give up its disk. */
    json_t *arguments = json_pack("{ss sb}", "filename", output->path, "live", false);
    return qmp_run(output->monitor, "xen-save-devices-state", arguments, -1, NULL, error);
}

int monitor_status(const Monitor *monitor, char status[NAME_SIZE], Error *error)
{
    json_auto_t *state = NULL;
    int result = qmp_run(monitor, "query-status", NULL, -1, &state, error);
    const char *text = json_string_value(json_object_get(state, "status"));
    text_format(status, NAME_SIZE, "%s", text ? text : "");
    return result;
}

/* Returns the end to write to. The other is QEMU's alone, so writing fails once QEMU has ended. */
static int open_incoming(const Monitor *monitor, Error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    /* A pipe that may not grow only takes more turns. */
    fcntl(writer, F_SETPIPE_SZ, PIPE_BYTES);
    if (qmp_run(monitor, "getfd", json_pack("{ss}", "fdname", "devices"), reader, NULL, error) < 0 ||
        qmp_run(monitor, "migrate-incoming", json_pack("{ss}", "uri", "fd:devices"), -1, NULL, error) < 0)
        return -error->code;
    return take_fd(&writer);
}

/* From version 11, QEMU takes a state only from a pipe or a socket. It reads until the pipe is closed. */
static int send_state(const Monitor *monitor, int fd, Error *error)
{
    AUTO_CLOSE int writer = open_incoming(monitor, error);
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

int monitor_load_devices(const Monitor *monitor, int fd, Error *error)
{
    if (send_state(monitor, fd, error) < 0)
        return -error->code;
    /* QEMU exits if the state does not load, which ends the wait with a failed command. */
    char status[NAME_SIZE];
    int result;
    while ((result = monitor_status(monitor, status, error)) == 0 && text_equal(status, "inmigrate"))
        usleep(LOAD_POLL_US);
    return result;
}

int monitor_dump_screen(const OutputFile *output, Error *error)
{
    return qmp_run(output->monitor, "screendump", json_pack("{ss}", "filename", output->path), -1, NULL, error);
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
int monitor_disk_files(const Monitor *monitor, json_t **paths, Error *error)
{
    json_auto_t *drives = NULL;
    json_auto_t *nodes = NULL;
    json_auto_t *jobs = NULL;
    json_auto_t *concluded = json_string("concluded");
    if (qmp_run(monitor, "query-jobs", NULL, -1, &jobs, error) < 0 ||
        qmp_run(monitor, "query-blockstats", NULL, -1, &drives, error) < 0 ||
        qmp_run(monitor, "query-named-block-nodes", json_pack("{sb}", "flat", true), -1, &nodes, error) < 0)
        return -error->code;
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (!json_equal(json_object_get(json_array_get(jobs, i), "status"), concluded))
            return error_set(error, EIO, "QEMU is still merging the machine's overlays");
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

int monitor_machine_type(const Monitor *monitor, char machine_type[NAME_SIZE], Error *error)
{
    json_auto_t *type = NULL;
    int result =
        qmp_run(monitor, "qom-get", json_pack("{ss ss}", "path", "/machine", "property", "type"), -1, &type, error);
    if (result < 0)
        return result;
    const char *name = json_string_value(type);
    const char *suffix = name ? strstr(name, "-machine") : NULL;
    if (!suffix)
        return error_set(error, EIO, "QEMU did not name its machine type");
    text_format(machine_type, NAME_SIZE, "%.*s", (int)(suffix - name), name);
    return 0;
}
