#include "qmp.h"

#include <errno.h>
#include <libvirt/libvirt-qemu.h>
#include <string.h>
#include <sys/socket.h>

#include <deskd/byte_queue.h>
#include <deskd/descriptors.h>
#include <deskd/memory.h>

#include "driver.h"

enum {
    ANSWER_BYTES_MAX = 1 << 20
};

static int ask_libvirt(virDomainPtr domain, const json_t *request, int fd, json_t **reply, Error *error)
{
    AUTO_FREE char *text = memory_checked(json_dumps(request, JSON_COMPACT));
    AUTO_FREE char *answer = NULL;
    if ((fd < 0 ? virDomainQemuMonitorCommand(domain, text, &answer, 0)
                : virDomainQemuMonitorCommandWithFiles(domain, text, 1, &fd, NULL, NULL, &answer, 0)) < 0)
        return driver_error(virDomainGetConnect(domain), "send QEMU a command", error);
    *reply = json_loads(answer, 0, NULL);
    return 0;
}

/* Passes over the greeting, events, and the answer to a deskd that died while it waited. NULL if there is none yet. */
static json_t *take_reply(ByteQueue *lines, const json_t *id)
{
    for (const char *end; lines->size > 0 && (end = memchr(byte_queue_front(lines), '\n', lines->size));) {
        size_t size = (size_t)(end - (const char *)byte_queue_front(lines)) + 1;
        json_auto_t *line = json_loadb((const char *)byte_queue_front(lines), size, 0, NULL);
        byte_queue_drop(lines, size);
        if (json_equal(json_object_get(line, "id"), id))
            return json_incref(line);
    }
    return NULL;
}

/* A connection serves one command, since QEMU would keep its events in memory for an idle one. */
static int ask_directly(int socket, json_t *request, int fd, json_t **reply, Error *error)
{
    static _Atomic unsigned asked;
    json_object_set_new(request, "id", json_sprintf("%x-%x", getpid(), asked++));
    AUTO_FREE char *command = memory_checked(json_dumps(request, JSON_COMPACT));
    AUTO_FREE char *text = text_new("{\"execute\":\"qmp_capabilities\"}%s", command);
    if (descriptors_send(socket, text, strlen(text), &fd, fd >= 0) < 0)
        return error_from_errno(error, "cannot send QEMU a command");

    __attribute__((cleanup(byte_queue_clear))) ByteQueue lines = {0};
    for (ssize_t total = 0, size; !(*reply = take_reply(&lines, json_object_get(request, "id"))); total += size) {
        char bytes[16 * 1024];
        size = recv(socket, bytes, sizeof(bytes), 0);
        if (size <= 0 || total > ANSWER_BYTES_MAX)
            return error_set(error, EIO, size > 0 ? "QEMU answers without end" : "QEMU has closed its monitor");
        byte_queue_append(&lines, bytes, (size_t)size);
    }
    return 0;
}

int qmp_run(const Monitor *monitor, const char *command, json_t *arguments, int fd, json_t **value, Error *error)
{
    json_auto_t *request = json_pack("{ss so*}", "execute", command, "arguments", arguments);
    json_auto_t *reply = NULL;
    AUTO_CLOSE int socket = socket_connect(SOCK_STREAM, monitor->folder, MACHINE_QMP, error);
    int result = socket == -ENOENT ? ask_libvirt(monitor->domain, request, fd, &reply, error)
                 : socket < 0      ? error_set(error, EIO, "%s", error->message)
                                   : ask_directly(socket, request, fd, &reply, error);
    if (result < 0)
        return error_set(error, error->code, "%s failed: %s", command, error->message);

    json_t *returned = json_object_get(reply, "return");
    if (!returned) {
        const char *reason = json_string_value(json_object_get(json_object_get(reply, "error"), "desc"));
        return error_set(error, EIO, "QEMU refused %s: %s", command, reason ? reason : "no reason given");
    }
    if (value)
        *value = json_incref(returned);
    return 0;
}
