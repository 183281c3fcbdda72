/* Carries one QMP command to a QEMU. It blocks, and is safe on any thread.
 *
 * A desktop's QEMU has a socket for deskd alone. libvirt would queue the command behind other calls and rewrite its
 * status file for it, which on a busy disk keeps a guest paused for seconds. */
#pragma once

#include <jansson.h>
#include <libvirt/libvirt.h>

#include <deskd/error.h>

#define MACHINE_QMP "qmp" /* in the machine's folder; QEMU makes it in SOCKET_FOLDER */

typedef struct Monitor {
    const char *folder;  /* the machine's; borrowed */
    virDomainPtr domain; /* carries the commands of a QEMU without that socket, such as one that warms an image */
} Monitor;

/* Takes `arguments`, which may be NULL. Passes `fd` along unless it is -1. `value` may be NULL. */
int qmp_run(const Monitor *monitor, const char *command, json_t *arguments, int fd, json_t **value, Error *error);
