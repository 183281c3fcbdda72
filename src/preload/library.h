/* What the parts of the library share. None of it is visible to QEMU. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Ends QEMU unless `done`, with errno as the reason. libvirt puts QEMU's last words into the error of the start. */
static inline void require(bool done, const char *action)
{
    if (done)
        return;
    fprintf(stderr, "deskd-preload.so cannot %s: %s\n", action, strerror(errno));
    _exit(EXIT_FAILURE);
}

void start_thread(void *(*run)(void *unused));

/* From now on this user may connect to QEMU's sockets, as root may. */
void trust_owner_of(int fd);

/* Makes MEMORY_SOCKET, and answers there from now on. */
void serve_memory(void);
