/* What the parts of the library share. None of it is visible to QEMU. */
#pragma once

#include <stdbool.h>

/* Ends QEMU unless `done`, with errno as the reason. libvirt puts QEMU's last words into the error of the start. */
void require(bool done, const char *action);
void start_thread(void *(*run)(void *unused));

/* Makes MEMORY_SOCKET, and answers there from now on. */
void serve_memory(void);
