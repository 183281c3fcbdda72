/* HTTP CONNECT, on a socket that has just reached the proxy. */
#pragma once

#include <deskd/network.h>

typedef enum ProxyAnswer {
    PROXY_UNFINISHED,
    PROXY_CONNECTED,
    PROXY_FAILED,
} ProxyAnswer;

/* A failure shows in the answer. `credentials` may be empty. */
void proxy_ask(int fd, Target target, const char *credentials);
/* Takes nothing from the socket until the answer is whole, and then nothing that follows it. */
ProxyAnswer proxy_read_answer(int fd, bool has_ended);
