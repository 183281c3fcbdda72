/* The gateway's own board and loop, with sockets on the loopback. Connecting to any other address fails the test. */
#pragma once

#include <deskd/gateway.h>

#include "support.h"

/* With all the bytes it wants. */
extern Board *board;
void open_board(void);

/* Runs the loop until nothing is left to do at once. */
void settle(void);
/* Runs the loop until `fd` can be read, or has ended. */
void await_readable(int fd);
/* The same, and returns the text that came, which lasts until the next call. */
const char *await_text(int fd);
void send_text(int fd, const char *text);

/* At 127.0.0.1. */
int listen_on_any_port(uint16_t *port);
int await_client(int listener);
/* Only the first never blocks. */
void connect_pair(int *gateways, int *peers);
