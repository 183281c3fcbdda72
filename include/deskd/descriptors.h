/* Messages on a unix socket that carry descriptors. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

enum {
    DESCRIPTORS_MAX = 4
};

/* Never waits. Returns as sendmsg does. */
ssize_t descriptors_send(int socket, const void *bytes, size_t size, const int *fds, size_t count);
/* Returns as recvmsg does. Those of `fds` for which none came are -1. */
ssize_t descriptors_receive(int socket, void *bytes, size_t size, int *fds, size_t count);
